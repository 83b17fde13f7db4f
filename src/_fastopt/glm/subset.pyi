from typing import Any

import numpy as np
from numpy.typing import NDArray

def subset(source: Any, columns: NDArray[np.intp]) -> Any: ...
