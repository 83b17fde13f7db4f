"""Linear least squares: the x of least norm among those that minimise Σ wᵢ(aᵢᵀx − bᵢ)²."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import require_finite
from _fastopt.linalg.broadcast import Array, Broadcast
from _fastopt.linalg.fits import fit
from fastopt.chunks import is_dask
from fastopt.linalg.chunked import fit_chunks
from fastopt.linalg.lstsq_checks import checked_arrays, checked_rcond, refuse
from fastopt.stored import Stored

__all__ = ["LstsqResult", "lstsq"]


class LstsqResult(Stored):
    """The result of `lstsq`. It also indexes and unpacks as NumPy's ``(x, residuals, rank, s)``.

    Attributes
    ----------
    x : ndarray
        The solution, shaped (..., n) for a vector b and otherwise (..., n, k).
    rank : int or ndarray
        The numerical rank on unit-norm columns, for each problem of a stack.
    rss : float or ndarray
        The weighted sum of squared residuals of each right-hand side, at any shape and rank.
    passes : int or None
        How many times Dask data were read.

    Examples
    --------
    >>> x, residuals, rank, s = fastopt.lstsq([[3.0], [4.0]], [3.0, 4.0])
    >>> x, rank, s
    (array([1.]), 1, array([5.]))
    """

    passes: int | None = None

    def __init__(self, x: Array, rank: Any, rss: Any, rows: int, core: Array) -> None:
        self.x = x
        self.rank = rank
        self.rss = rss
        self._rows = rows
        self._core = core  # has the singular values of the weighted matrix, and is ours alone

    @cached_property
    def singular_values(self) -> Array:
        """Those of the weighted matrix in the caller's units, computed when first read."""
        values = np.linalg.svd(self._core, compute_uv=False).astype(self.x.dtype, copy=False)
        if isinstance(self.rank, int) or values.shape[:-1] == self.rank.shape:
            return values
        return np.broadcast_to(values, (*np.shape(self.rank), values.shape[-1])).copy()

    @property
    def residuals(self) -> Array:
        """`rss` as NumPy gives it: empty for one matrix unless it is tall and of full rank."""
        if isinstance(self.rank, np.ndarray) or self.rank == len(self.x) < self._rows:
            return np.array(self.rss, copy=None, ndmin=1)
        return np.empty(0, self.x.dtype)

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int | slice) -> Any:
        names = ("x", "residuals", "rank", "singular_values")[index]
        if isinstance(names, str):
            return getattr(self, names)
        return tuple(getattr(self, name) for name in names)

    def __iter__(self) -> Iterator[Any]:
        yield self.x
        yield self.residuals
        yield self.rank
        yield self.singular_values

    def __repr__(self) -> str:
        return f"LstsqResult(x={self.x!r}, rank={self.rank!r}, rss={self.rss!r})"


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None, *, weights: ArrayLike | None = None
) -> LstsqResult:
    """Solve a linear least-squares problem of any shape and rank.

    The rank is decided with each column scaled to unit norm, so it does not depend on units. Of the
    solutions, x is the one of least norm in the caller's units. An ill-conditioned problem is
    refined with residuals in twice the working precision.

    Parameters
    ----------
    a : array_like, (..., m, n)
        A matrix or a stack of them. A tall array or memory map is read in blocks, without a copy.
        One matrix may also be a Dask array or frame.
    b : array_like, (m,) or (..., m, k)
        Right-hand sides, broadcast against the stack.
    rcond : float, optional
        Singular values on unit-norm columns below this share of the largest count as zero. The
        default is what rounding can explain: 4ε(√m + √n) in float64, and about 1e-6 in float32.
    weights : array_like, (..., m), optional
        Non-negative multipliers of the squared residuals.

    Returns
    -------
    LstsqResult
        With `x`, `rank` and `rss`. It is float32 if a and b both are.

    Raises
    ------
    ValueError
        If an entry is not finite, a weight is negative, or the shapes do not agree.
    numpy.linalg.LinAlgError
        If the solution overflows.

    Examples
    --------
    >>> fit = fastopt.lstsq([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> fit.x, fit.rank, float(fit.rss)
    (array([0.5, 2.5]), 2, 1.5)
    """
    if rcond is not None:
        rcond = checked_rcond(rcond)
    if is_dask(a) or is_dask(b) or is_dask(weights):
        (x, rss, rank, core), rows, passes = fit_chunks(a, b, weights, rcond)
        result = LstsqResult(x, rank, rss if x.ndim == 2 else rss[0], rows, core)
        result.passes = passes
        return result

    a, b, weights = checked_arrays(a, b, weights)
    single = a.itemsize == b.itemsize == 4
    if a.ndim == 2 and b.ndim <= 2 and a.size and b.size and (weights is None or weights.ndim == 1):
        x, rss, rank, core = fit(a, b, weights, rcond, single) or refuse(a, b)
        return LstsqResult(x, rank, rss if b.ndim == 2 else rss[0], len(a), core)
    return fit_stack(a, b, weights, rcond, single)


def fit_stack(
    a: Array, b: Array, weights: Array | None, rcond: float | None, single: bool
) -> LstsqResult:
    m, n = a.shape[-2:]
    batch = a.shape[:-2]
    if weights is not None:
        try:
            batch = np.broadcast_shapes(batch, weights.shape[:-1])
        except ValueError:
            raise ValueError(
                f"The stacks of a, {a.shape}, and weights, {weights.shape}, do not broadcast."
            ) from None
        weights = np.broadcast_to(weights, (*batch, m)).reshape(math.prod(batch), m)
    layout = Broadcast(batch, b)
    items = np.broadcast_to(a, (*batch, m, n)).reshape(math.prod(batch), m, n)

    if items.size and layout.b.size:
        x, rss, rank, cores = fit(items, layout.b, weights, rcond, single) or refuse(a, b)
    else:
        require_finite(b, "b")
        x = np.zeros((len(items), n, layout.b.shape[2]), np.result_type(a, b))
        rss = weighted_copy(layout.b, weights)
        rss = np.einsum("imk,imk->ik", rss, rss).astype(x.dtype)
        rank, cores = np.zeros(len(items), np.intp), None
        if items.size:
            zeros = np.zeros((len(items), m, 1))
            rank = (fit(items, zeros, weights, rcond, single) or refuse(a, b))[2]
    if cores is None:
        cores = weighted_copy(items, weights)

    x = layout.unfold(x)
    rss = layout.unfold(rss[:, None]).squeeze(-1 if b.ndim == 1 else -2)[()]
    shape = x.shape[: -min(b.ndim, 2)]
    rank = np.broadcast_to(rank.reshape(batch), shape).copy() if shape else int(rank[0])
    return LstsqResult(x, rank, rss, m, cores.reshape(batch + cores.shape[1:]))


def weighted_copy(items: Array, weights: Array | None) -> Array:
    return items.copy("K") if weights is None else items * np.sqrt(weights)[:, :, None]
