from typing import Any

import numpy as np
from numpy.typing import NDArray

class Systems:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    def solve(self, b: object, transpose: bool, errors: str) -> NDArray[Any]: ...
    def invert(self, errors: str) -> NDArray[Any]: ...

def decompose_systems(a: object, form: str, transpose: bool, errors: str) -> Systems: ...
