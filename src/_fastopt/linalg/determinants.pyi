from typing import Any

from numpy.typing import NDArray

def stack_slogdet(a: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
