from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _fastopt.optimize.method import Method, Rule, Search
from _fastopt.optimize.objective import Objective
from _fastopt.optimize.state import State

class Driver:
    state: State
    method: Method
    search: Search
    rule: Rule
    maxiter: int
    maxfun: int
    gtol: float
    ftol: float
    xtol: float
    ftol_floor: float
    observer: Callable[[State], bool] | None
    natives: tuple[Any, ...]
    needs_gil: bool
    def __init__(
        self,
        objective: Objective,
        method: Method,
        search: Search,
        rule: Rule,
        lower: Any = ...,
        upper: Any = ...,
    ) -> None: ...
    def run(self, x0: NDArray[np.float64]) -> int: ...
    def resume(self, saved: dict[str, Any]) -> int: ...
    def save(self) -> dict[str, Any]: ...
    def fields(self) -> dict[str, Any]: ...
