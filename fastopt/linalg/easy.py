"""Matrices that are easy to solve with as they stand."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real, require_finite
from _fastopt.errors import SingularMatrixError
from _fastopt.linalg.broadcast import Array, locate
from _fastopt.linalg.call import as_square, parse_errors
from _fastopt.linalg.condition import triangle_rconds
from _fastopt.linalg.solve import solve_systems
from _fastopt.linalg.structure import zero_triangles
from fastopt.linalg.factor import Determinant, Factor, determinant_of


def flat(array: Array, axes: int) -> Array:
    """The stack with one batch axis, before the last `axes`."""
    return array.reshape(math.prod(array.shape[:-axes]), *array.shape[-axes:])


def checked_copy(array: Array, name: str, axes: int, errors: str) -> Array:
    """A copy in C order whose entries are finite, or else whose failed items are NaN."""
    parse_errors(errors)
    array = array.copy()
    if errors == "nan":
        array[~np.isfinite(array).all(tuple(range(-axes, 0)))] = np.nan
    else:
        require_finite(array, name)
    return array


def first_of(name: str, failed: Array) -> str:
    return locate(name, failed.shape, int(failed.argmax()))


class Diagonal(Factor):
    """The diagonal matrix with entries `d`, of shape (..., n).

    Examples
    --------
    >>> fastopt.Diagonal([2, 4]).solve([2, 8])
    array([1., 2.])
    """

    _exact = True

    def __init__(self, d: ArrayLike, *, errors: str = "raise") -> None:
        d = as_real(d, "d")
        if d.ndim == 0:
            raise ValueError("d must be a vector or a stack of vectors, not a scalar.")
        self._d = checked_copy(d, "d", 1, errors)
        self.shape, self.dtype, self.errors = (*d.shape, d.shape[-1]), d.dtype, errors

    def _solve(self, b: Array, transpose: bool) -> Array:
        if self.errors != "nan" and not self._d.all():
            raise SingularMatrixError(
                f"The matrix is singular: {first_of('d', self._d == 0)} is 0."
            )
        return b / flat(self._d, 1)[..., None]

    def to_array(self) -> Array:
        return self._d[..., None] * np.eye(self.shape[-1], dtype=self.dtype) + 0

    def slogdet(self) -> Determinant:
        return determinant_of(self._d)

    def rcond(self) -> Any:
        sizes = np.abs(self._d) if self.shape[-1] else np.ones((*self.shape[:-2], 1))
        largest = sizes.max(-1)
        return sizes.min(-1) / np.where(largest == 0, 1, largest)


class Permutation(Factor):
    """The matrix with a one at ``[i, p[i]]`` for each i, where `p` has shape (..., n).

    Examples
    --------
    >>> fastopt.Permutation([2, 0, 1]).solve([30, 10, 20])
    array([10., 20., 30.])
    """

    _exact = True

    # Zeros and ones are exact in any precision, so a solve or a product keeps its partner's.
    dtype = np.dtype(np.float32)

    def __init__(self, p: ArrayLike, *, errors: str = "raise") -> None:
        parse_errors(errors)
        p = as_real(p, "p")
        if p.ndim == 0:
            raise ValueError("p must be a vector or a stack of vectors, not a scalar.")
        n = p.shape[-1]
        wrong = (np.sort(p) != np.arange(n)).any(-1)
        if wrong.any():
            raise ValueError(f"{first_of('p', wrong)} must hold each of 0 to {n - 1} once.")
        self._p = p.astype(np.intp)
        self.shape, self.errors = (*p.shape, n), errors

    def _solve(self, b: Array, transpose: bool) -> Array:
        rows = flat(self._p if transpose else np.argsort(self._p), 1)
        return b[np.arange(len(b))[:, None], rows]

    def to_array(self) -> Array:
        return np.eye(self.shape[-1])[self._p]

    def inv(self) -> Array:
        return self.to_array().swapaxes(-1, -2)

    def slogdet(self) -> Determinant:
        # Following p by doubling strides labels each index with the least one of its cycle.
        n, jump = self.shape[-1], self._p
        least = np.broadcast_to(np.arange(n), jump.shape)
        for _ in range(n.bit_length()):
            least = np.minimum(least, np.take_along_axis(least, jump, -1))
            jump = np.take_along_axis(jump, jump, -1)
        sign = (-1.0) ** (least != np.arange(n)).sum(-1)
        return Determinant(sign, np.zeros_like(sign)[()])

    def rcond(self) -> Any:
        return np.ones(self.shape[:-2])[()]

    def __repr__(self) -> str:
        return f"Permutation(shape={self.shape})"


class Orthogonal(Factor):
    """A square matrix `q` whose inverse is its transpose. The claim is checked in O(n²).

    Examples
    --------
    >>> fastopt.Orthogonal([[0.6, -0.8], [0.8, 0.6]]).solve([-1, 2])
    array([1., 2.])
    """

    _exact = True

    def __init__(self, q: ArrayLike, *, errors: str = "raise") -> None:
        q = checked_copy(as_square(q, "q"), "q", 2, errors)
        n = q.shape[-1]
        probes = np.sin(np.arange(1.0, 2 * n + 1) ** 2).reshape(n, 2).astype(q.dtype)
        with np.errstate(all="ignore"):
            gap = np.abs(q.swapaxes(-1, -2) @ (q @ probes) - probes).max((-2, -1), initial=0)
        wrong = ~(gap <= np.finfo(q.dtype).eps ** 0.75 * (1 + n**0.5))
        if wrong.any() and errors != "nan":
            raise ValueError(
                f"{first_of('q', wrong)} is not orthogonal: q.T @ q differs from the identity by "
                f"about {gap[wrong].flat[0]:.1g}. Use LU or solve for a general matrix."
            )
        q[wrong] = np.nan
        self._q = q
        self.shape, self.dtype, self.errors = q.shape, q.dtype, errors

    def _solve(self, b: Array, transpose: bool) -> Array:
        q = flat(self._q, 2)
        return (q if transpose else q.swapaxes(-1, -2)) @ b

    def to_array(self) -> Array:
        return self._q.copy()

    def inv(self) -> Array:
        return self._q.swapaxes(-1, -2).copy()

    def slogdet(self) -> Determinant:
        with np.errstate(invalid="ignore"):
            sign, logarithm = np.linalg.slogdet(self._q)
        return Determinant(sign + 0 * logarithm, np.abs(0 * logarithm))


class Triangular(Factor):
    """A triangular matrix, or a stack of them.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    lower : bool, optional
        Read only the lower, or only the upper, triangle. By default the other must be zero.
    errors : {"raise", "nan", "ignore"}

    Examples
    --------
    >>> fastopt.Triangular([[2, 0], [1, 4]]).solve([4, 8], transpose=True)
    array([1., 2.])
    """

    def __init__(self, a: ArrayLike, *, lower: bool | None = None, errors: str = "raise") -> None:
        a = as_square(a, "a")
        a = checked_copy(
            a if lower is None else np.tril(a) if lower else np.triu(a), "a", 2, errors
        )
        self._lower, upper = zero_triangles(flat(a, 2))
        wrong = ~(self._lower | upper).reshape(a.shape[:-2])
        if wrong.any():
            if errors != "nan":
                raise ValueError(
                    f"{first_of('a', wrong)} is not triangular. To read one triangle alone, pass "
                    "lower=True or lower=False."
                )
            a[wrong] = np.nan
        self._a = a
        self._form = "lower" if self._lower.all() else "upper" if upper.all() else "triangular"
        self.shape, self.dtype, self.errors = a.shape, a.dtype, errors

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        form = self._form
        if transpose and form != "triangular":
            form = "upper" if form == "lower" else "lower"
        return solve_systems(self._a, b, form, self.errors, transpose)

    def to_array(self) -> Array:
        return self._a.copy()

    def slogdet(self) -> Determinant:
        return determinant_of(self._a.diagonal(0, -2, -1))

    def rcond(self) -> Any:
        lower = np.ravel(self._lower).astype(np.uint8)
        return triangle_rconds(flat(self._a, 2), lower, False).reshape(self.shape[:-2])[()]
