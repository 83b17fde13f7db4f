from typing import Any

from numpy.typing import NDArray

def triangle_rconds(t: NDArray[Any], lower: NDArray[Any], cholesky: bool) -> NDArray[Any]: ...
