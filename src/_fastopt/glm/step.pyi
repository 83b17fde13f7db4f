import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.model import Model

MOST_INFLATION: float

class Step: ...

class NewtonStep(Step):
    def __init__(
        self, model: Model, ridge: ArrayLike | None = None, free: ArrayLike | None = None
    ) -> None: ...
    def root(self) -> tuple[NDArray[np.float64], float]: ...

class CorrectedStep(NewtonStep):
    sample: Model
