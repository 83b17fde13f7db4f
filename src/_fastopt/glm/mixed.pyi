from typing import Any

import numpy as np
from numpy.typing import NDArray

from _fastopt.glm.compress import Compressed
from _fastopt.glm.design import Design

class MixedDesign(Design):
    def __init__(
        self,
        matrix: Any,
        intercept: bool,
        places: NDArray[np.intp],
        compressed: Compressed,
        like: Any = None,
    ) -> None: ...
    def select(self, columns: NDArray[np.intp]) -> MixedDesign: ...
