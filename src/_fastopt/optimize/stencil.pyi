from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def central_difference(
    function: Callable[[NDArray[np.float64]], Any],
    x: NDArray[np.float64],
    centre: Any,
    i: int,
    step: float,
    order: int,
) -> tuple[float, Any, float, float]: ...
def distance(first: Any, second: Any) -> float: ...
