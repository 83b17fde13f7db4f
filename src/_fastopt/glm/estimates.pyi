import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.design import Design

def to_caller(
    design: Design, beta: ArrayLike, root: ArrayLike | None, dispersion: float
) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]: ...
def in_range(design: Design, beta: ArrayLike) -> bool: ...
