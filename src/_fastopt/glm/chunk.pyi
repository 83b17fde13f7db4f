from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.glm.design import Design

class Chunk:
    design: Design
    y: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    offset: NDArray[np.float64] | None
    groups: NDArray[np.intp] | None
    count: int
    total: float
    mean: float
    lowest: float
    highest: float
    whole: bool
    def __init__(
        self,
        design: Design,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None: ...
    @property
    def sample(self) -> Chunk: ...
    def reduce(
        self, function: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any: ...
    def with_design(self, design: Design) -> Chunk: ...
    def grouped(self, groups: ArrayLike | None) -> Chunk: ...
