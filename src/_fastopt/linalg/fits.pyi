from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

def noise_level(m: float, n: float, single: bool) -> float: ...
def fit(
    a: Array,
    b: Array,
    weights: Array | None,
    rcond: float | None,
    single: bool,
    noise: float | None = None,
    remote: Callable[[int, Array, Array | None], Array] | None = None,
) -> tuple[Array, Array, Any, Any] | None: ...
def compress(a: Array, b: Array, weights: Array | None) -> Array | None: ...
def twofold_gradient(
    a: Array, b: Array, weights: Array | None, column: int, point: Array, factors: Array | None
) -> Array: ...
def add_gradients(first: Array, second: Array) -> Array: ...
