from typing import Any

from numpy.typing import NDArray

def fit_many(
    arrays: list[Any],
    family: Any,
    intercept: bool,
    l2: float,
    tol: float | None,
    maxiter: int | None,
    results: tuple[NDArray[Any], ...],
    start: int,
    stop: int,
) -> None: ...
