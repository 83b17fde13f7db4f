from typing import Any

from numpy.typing import NDArray

def factor_cholesky(a: object, lower: bool | None, errors: str) -> NDArray[Any]: ...
