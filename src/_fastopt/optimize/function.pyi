from typing import Any

import numpy as np
from numpy.typing import NDArray

from _fastopt.optimize.objective import Objective

class Function(Objective):
    def __init__(
        self, n: int, fun: Any, jac: Any, hess: Any, args: tuple[Any, ...], joint: bool
    ) -> None: ...
    def value_at(self, x: NDArray[np.float64]) -> float: ...
    def gradient_at(self, x: NDArray[np.float64]) -> NDArray[np.float64]: ...
