import numpy as np
from numpy.typing import NDArray

from _fastopt.glm.design import Design

def moments(design: Design) -> NDArray[np.float64]: ...
