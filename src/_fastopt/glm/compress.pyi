from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Part:
    rows: int
    width: int
    ordered: bool
    counts: NDArray[np.intp]
    largest: NDArray[np.float64]
    def __init__(
        self,
        width: int,
        indices: NDArray[np.intc],
        starts: NDArray[np.intp] | None = None,
        values: NDArray[np.float64] | None = None,
    ) -> None: ...

class Compressed: ...

def compress(
    rows: int, columns: int, parts: Sequence[Part], firsts: Sequence[int], like: Any = None
) -> tuple[Compressed, NDArray[np.intp], NDArray[np.float64]]: ...
