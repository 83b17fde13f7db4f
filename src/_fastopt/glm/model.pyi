from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.chunk import Chunk

class Want(IntEnum):
    GRADIENT = 0
    ROUGH = 1
    OBSERVED = 2
    EXPECTED = 3
    WEIGHTS = 4

class Model:
    columns: int
    predictors: int
    size: int
    deviance: float
    pearson: float
    passes: int
    hessian_cost: float
    last_gradient: NDArray[np.float64]
    total_curvature: float
    unit: float
    def __new__(cls, chunk: Chunk, family: Any) -> Self: ...
    def start(self) -> NDArray[np.float64]: ...
    def at(self, beta: ArrayLike, want: int = ...) -> tuple[float, NDArray[np.float64], Any]: ...

class LocalModel(Model): ...
