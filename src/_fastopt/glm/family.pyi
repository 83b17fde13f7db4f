from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.chunk import Chunk

def constant_deviance(code: tuple[Any, ...], chunk: Chunk) -> float: ...
def saturated_loglike(code: tuple[Any, ...], chunk: Chunk) -> float: ...
def means(
    code: tuple[Any, ...], eta: ArrayLike, overwrite: bool = False
) -> NDArray[np.float64]: ...
def terms(
    code: tuple[Any, ...], eta: ArrayLike, y: ArrayLike, weights: ArrayLike | None, expected: bool
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]: ...
