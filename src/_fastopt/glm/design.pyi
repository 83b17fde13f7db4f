import numpy as np
from numpy.typing import ArrayLike, NDArray

class Design:
    rows: int
    columns: int
    intercept: bool
    sparse: bool
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    def times(self, beta: ArrayLike, squares: bool = False) -> NDArray[np.float64]: ...
    def take(self, start: int, stop: int) -> NDArray[np.float64]: ...
