"""Matrices that are easy to solve with as they stand."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real
from _fastopt.errors import SingularMatrixError
from _fastopt.linalg.broadcast import Array, locate
from _fastopt.linalg.call import as_square, parse_errors
from _fastopt.linalg.easy import check_orthogonal, solve_easy
from fastopt.linalg.factor import Determinant, Factor, checked_copy, determinant_of
from fastopt.linalg.pivoted import LU


def first_of(name: str, failed: Array) -> str:
    return locate(name, failed.shape, int(failed.argmax()))


class Diagonal(Factor):
    """The diagonal matrix with entries `d`, of shape (..., n).

    Examples
    --------
    >>> fastopt.Diagonal([2, 4]).solve([2, 8])
    array([1., 2.])
    """

    def __init__(self, d: ArrayLike, *, errors: str = "raise") -> None:
        d = as_real(d, "d")
        if d.ndim == 0:
            raise ValueError("d must be a vector or a stack of vectors, not a scalar.")
        self._d = checked_copy(d, "d", 1, errors)
        self.shape, self.dtype, self.errors = (*d.shape, d.shape[-1]), d.dtype, errors

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        try:
            return solve_easy(self._d, "diagonal", b, False, self.errors)
        except np.linalg.LinAlgError:
            if self._d.all():
                raise
        raise SingularMatrixError(f"The matrix is singular: {first_of('d', self._d == 0)} is 0.")

    def to_array(self) -> Array:
        return self._d[..., None] * np.eye(self.shape[-1], dtype=self.dtype) + 0

    def slogdet(self) -> Determinant:
        return determinant_of(self._d)

    def rcond(self) -> Any:
        sizes = np.abs(self._d) if self.shape[-1] else np.ones((*self.shape[:-2], 1))
        largest = sizes.max(-1)
        return sizes.min(-1) / np.where(largest == 0, 1, largest)

    def _restore(self, state: dict[str, Any]) -> None:
        Diagonal.__init__(self, state["_d"], errors=state["errors"])


class Permutation(Factor):
    """The matrix with a one at ``[i, p[i]]`` for each i, where `p` has shape (..., n).

    Examples
    --------
    >>> fastopt.Permutation([2, 0, 1]).solve([30, 10, 20])
    array([10., 20., 30.])
    """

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
        self._p = p.astype(np.intp, "C")
        self.shape, self.errors = (*p.shape, n), errors

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        return solve_easy(self._p, "permutation", b, transpose, self.errors)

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

    def _restore(self, state: dict[str, Any]) -> None:
        Permutation.__init__(self, state["_p"], errors=state["errors"])

    def __repr__(self) -> str:
        return f"Permutation(shape={self.shape})"


class Orthogonal(Factor):
    """A square matrix `q` whose inverse is its transpose. The claim is checked in O(n²).

    Examples
    --------
    >>> fastopt.Orthogonal([[0.6, -0.8], [0.8, 0.6]]).solve([-1, 2])
    array([1., 2.])
    """

    def __init__(self, q: ArrayLike, *, errors: str = "raise") -> None:
        self._q = q = as_square(q, "q").copy()
        check_orthogonal(q, errors)
        self.shape, self.dtype, self.errors = q.shape, q.dtype, errors

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        return solve_easy(self._q, "orthogonal", b, transpose, self.errors)

    def to_array(self) -> Array:
        return self._q.copy()

    def inv(self) -> Array:
        return self._q.swapaxes(-1, -2).copy()

    def slogdet(self) -> Determinant:
        sign = LU(self._q, errors=self.errors).slogdet().sign
        return Determinant(sign, sign - sign)

    def _restore(self, state: dict[str, Any]) -> None:
        self._q = q = as_square(state["_q"], "q").copy()
        self.shape, self.dtype, self.errors = q.shape, q.dtype, state["errors"]
