from typing import Self

import numpy as np
from numpy.typing import NDArray

from _fastopt.glm.model import Model
from _fastopt.glm.step import Step

class ProximalStep(Step):
    def __init__(self, model: Model, spares: int) -> None: ...
    def value(self, model: Model, beta: NDArray[np.float64]) -> float: ...
    def aim(self, l1: float, l2: float, tol: float | None = None) -> Self: ...
