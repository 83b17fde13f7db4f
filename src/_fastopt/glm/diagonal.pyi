import numpy as np
from numpy.typing import NDArray

from _fastopt.glm.design import Design

def mean_squares(design: Design) -> NDArray[np.float64]: ...
