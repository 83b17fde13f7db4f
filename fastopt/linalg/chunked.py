"""Least squares on Dask collections, by merging the R factor of each chunk's [A B].

The merged factor is a small problem with the same solutions, which the client solves as it would
any other. If that needs refining, each step asks the chunks for their gradients.
"""

from typing import Any, NamedTuple

import numpy as np

from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.fits import add_gradients, compress, fit, noise_level, twofold_gradient
from fastopt.chunks import Chunks
from fastopt.linalg.lstsq_checks import checked_arrays, refuse


class Summary(NamedTuple):
    a: Array
    b: Array
    rows: int
    a_is_single: bool
    b_is_single: bool


def fit_chunks(a: Any, b: Any, weights: Any, rcond: float | None) -> tuple[Any, int, int]:
    """Return what `fit` does, then the numbers of rows and of passes."""
    for name, value, allowed in (("a", a, (2,)), ("b", b, (1, 2)), ("weights", weights, (1,))):
        if getattr(value, "ndim", allowed[0]) not in allowed:
            expected = " or ".join(f"{ndim}-D" for ndim in allowed)
            raise ValueError(f"With Dask, {name} must be {expected}, not {value.ndim}-D.")

    chunks = Chunks(a=a, b=b, weights=weights)
    total = chunks.reduce(summarise_chunk, merge)
    if total is None:
        raise ValueError("a or b is empty, so there is nothing to fit.")

    def gradient(column: int, x: Array, scales: Array | None) -> Any:
        return chunks.reduce(chunk_gradient, add_gradients, column, x, scales)

    n = total.a.shape[1]
    noise = noise_level(total.rows, n, total.a_is_single)
    single = total.a_is_single and total.b_is_single
    solution = fit(total.a, total.b, None, rcond, single, noise, gradient)
    return solution or refuse(total.a, total.b), total.rows, chunks.passes


def summarise_chunk(a: Any, b: Any, weights: Any) -> Summary | None:
    labels = getattr(a, "columns", None)
    a, b, weights = checked_arrays(a, b, weights)
    if not (a.size and b.size):
        return None
    try:
        return Summary(*compressed(a, b, weights), len(a), a.itemsize == 4, b.itemsize == 4)
    except ValueError:
        if labels is None or np.isfinite(a).all():
            raise
    row, column = np.argwhere(~np.isfinite(a))[0]
    raise ValueError(f"Column {labels[column]!r} of a is {a[row, column]} in row {row}.")


def merge(top: Summary, bottom: Summary) -> Summary:
    a = np.concatenate((top.a, bottom.a))
    b = np.concatenate((top.b, bottom.b))
    return Summary(
        *compressed(a, b, None),
        top.rows + bottom.rows,
        top.a_is_single and bottom.a_is_single,
        top.b_is_single and bottom.b_is_single,
    )


def compressed(a: Array, b: Array, weights: Array | None) -> tuple[Array, Array]:
    both = compress(a, b, weights)
    if both is None or not np.isfinite(both).all():
        refuse(a, b)
    # With no more rows than columns there is no residual, and a row for it would change the shape.
    m, n = a.shape
    return both[:m, :n], both[:m, n:] if b.ndim == 2 else both[:m, n]


def chunk_gradient(
    a: Any, b: Any, weights: Any, column: int, x: Array, scales: Array | None
) -> Array | None:
    a, b, weights = checked_arrays(a, b, weights)
    return twofold_gradient(a, b, weights, column, x, scales) if len(a) else None
