import numpy as np
from numpy.typing import NDArray

from _fastopt.glm.compress import Compressed
from _fastopt.glm.design import Design

class MixedDesign(Design):
    def __init__(self, dense: Design, places: NDArray[np.intp], compressed: Compressed) -> None: ...
