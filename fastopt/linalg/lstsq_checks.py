"""What `lstsq` refuses, in arrays and in Dask's chunks alike."""

import math
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from _fastopt.arrays import as_double, as_real, require_finite
from _fastopt.linalg.broadcast import Array, require_rows


def checked_rcond(rcond: float) -> float:
    if not isinstance(rcond, Real):
        raise TypeError(f"rcond must be a number or None, not {rcond!r}.")
    if math.isnan(rcond):
        raise ValueError("rcond is NaN. Give a number from 0 to 1, or None.")
    # As in NumPy, a negative number asks for the machine's precision.
    return float(rcond) if rcond >= 0 else float(np.finfo(float).eps)


def checked_arrays(a: Any, b: Any, weights: Any) -> tuple[Array, Array, Array | None]:
    """Check all but the entries of a and b, which the fit's own pass does."""
    a = as_real(a, "a")
    b = as_real(b, "b")
    if a.ndim < 2:
        raise ValueError(
            f"a must be a matrix or a stack of them, but has shape {a.shape}. "
            "Use a[:, None] for a single column."
        )
    rows = a.shape[-2]
    require_rows(b, rows)
    if weights is None:
        return a, b, None

    weights = as_double(weights, "weights")
    if weights.shape[-1:] != (rows,):
        raise ValueError(
            f"a has {rows} rows, so weights must have shape (..., {rows}), not {weights.shape}."
        )
    require_finite(weights, "weights")
    if weights.size and weights.min() < 0:
        index = np.unravel_index(np.argmax(weights < 0), weights.shape)
        place = ", ".join(map(str, index))
        raise ValueError(f"weights[{place}] is {weights[index]}, but must not be negative.")
    return a, b, weights


def refuse(a: Array, b: Array) -> NoReturn:
    """Say why a fit was not finite."""
    require_finite(a, "a")
    require_finite(b, "b")
    raise np.linalg.LinAlgError("The least-squares solution overflows. Rescale a or b.")
