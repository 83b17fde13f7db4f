from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.model import Model
from _fastopt.glm.step import Step

TOLERANCE: float
ITERATIONS: int

class Irls:
    model: Model
    step: Any
    informs: bool
    checks_rank: bool
    watches: bool
    nit: int
    last_step: NDArray[np.float64]
    def __init__(self, model: Model, step: Step) -> None: ...
    def run(
        self,
        beta: NDArray[np.float64],
        tol: float | None = None,
        maxiter: int | None = None,
        callback: Callable[[int, NDArray[np.float64], float], object] | None = None,
        cold: bool = False,
    ) -> int: ...
    def inform(self, beta: ArrayLike) -> float: ...
