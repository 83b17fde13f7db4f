import numpy as np
from numpy.typing import ArrayLike, NDArray

def product(left: ArrayLike, right: ArrayLike) -> NDArray[np.float64]: ...
