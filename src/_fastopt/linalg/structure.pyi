from typing import Any

from numpy.typing import NDArray

def zero_triangles(a: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
