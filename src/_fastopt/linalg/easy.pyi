from typing import Any

from numpy.typing import NDArray

def solve_easy(
    held: NDArray[Any], form: str, b: object, transpose: bool, errors: str
) -> NDArray[Any]: ...
def check_orthogonal(q: NDArray[Any], errors: str) -> None: ...
