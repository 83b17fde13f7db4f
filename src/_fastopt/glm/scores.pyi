from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.design import Design

def row_scores(
    chunk: Chunk, code: tuple[Any, ...], beta: ArrayLike
) -> tuple[float, NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def cluster_sums(
    design: Design, factors: NDArray[np.float64], groups: NDArray[np.intp], clusters: int
) -> NDArray[np.float64]: ...
