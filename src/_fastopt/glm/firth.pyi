from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.model import Model
from _fastopt.glm.step import NewtonStep

class Adjustment:
    def __init__(self, chunk: Chunk, family: object) -> None: ...
    def at(self, beta: ArrayLike, root: ArrayLike) -> NDArray[np.float64]: ...

class FirthModel(Model):
    def __init__(
        self,
        chunk: Chunk,
        family: object,
        model: Model,
        step: NewtonStep,
        remote: Callable[..., ArrayLike],
    ) -> None: ...
