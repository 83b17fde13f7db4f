"""A = QR, with orthonormal columns in Q and R upper triangular."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real, require_finite
from _fastopt.errors import SingularMatrixError
from _fastopt.linalg.broadcast import Array, locate
from _fastopt.linalg.call import parse_errors
from _fastopt.linalg.qr import Reflectors
from fastopt.linalg.factor import Determinant, Factor, determinant_of
from fastopt.linalg.least_squares import lstsq
from fastopt.linalg.pivoted import LU

__all__ = ["QR"]

# A stack of matrices up to this size is solved in less time than it is factored.
SMALL = 32


class QR(Factor):
    """The factorisation ``a == Q @ R`` of a matrix of any shape, or of each one of a stack.

    `solve` gives the least-squares solution for a tall matrix and the one of least norm for a wide
    matrix. The factors of a rank-deficient matrix exist: solving with them is what raises.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
    errors : {"raise", "nan", "ignore"}
        As for `solve`.

    Examples
    --------
    >>> f = fastopt.QR([[3, 1], [4, 3]])
    >>> f.R
    array([[-5., -3.],
           [ 0.,  1.]])
    >>> f.solve([5, 10])
    array([1., 2.])
    """

    def __init__(self, a: ArrayLike, *, errors: str = "raise") -> None:
        parse_errors(errors)
        a = as_real(a, "a")
        if a.ndim < 2:
            raise ValueError(f"a must be a matrix or a stack of them, but has shape {a.shape}.")
        self.shape, self.dtype, self.errors = a.shape, a.dtype, errors
        self._items = a.copy("K").reshape(math.prod(a.shape[:-2]), *a.shape[-2:])
        self._is_small_stack = len(self._items) > 1 and max(a.shape[-2:]) <= SMALL
        if self._is_small_stack and np.abs(self._items).max(initial=0) < 1e30:
            return
        if not np.isfinite(self._reflectors.r).all() and errors != "nan":
            require_finite(a, "a")
            raise np.linalg.LinAlgError("R overflows, as the norm of a column does. Rescale a.")

    @cached_property
    def _reflectors(self) -> Reflectors:
        return Reflectors(self._items)

    @cached_property
    def Q(self) -> Array:
        """The orthonormal columns, of shape (..., m, min(m, n))."""
        return self._shown(self._reflectors.q())

    @cached_property
    def R(self) -> Array:
        """The upper triangular factor, of shape (..., min(m, n), n)."""
        return self._shown(self._reflectors.r.copy())

    def to_array(self) -> Array:
        return self._items.reshape(self.shape).copy()

    def slogdet(self) -> tuple[Any, Any]:
        if self.shape[-2] != self.shape[-1]:
            raise np.linalg.LinAlgError(f"A matrix of shape {self.shape[-2:]} has no determinant.")
        if not self._uses_factors:
            return self._lu.slogdet()
        parts = determinant_of(self._reflectors.r.diagonal(0, 1, 2), self._reflectors.signs())
        return Determinant(*(part.reshape(self.shape[:-2])[()] for part in parts))

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        if self.shape[-2] == self.shape[-1] and not self._uses_factors:
            return self._solve_by_lu(b, transpose)
        return super().solve(b, transpose=transpose)

    def _shown(self, items: Array) -> Array:
        if self.errors == "nan":
            items[~np.isfinite(self._reflectors.r).all((1, 2))] = np.nan
        return items.reshape(self.shape[:-2] + items.shape[1:])

    @cached_property
    def _uses_factors(self) -> bool:
        """Whether to solve with the factors, which must be as accurate as LU or `lstsq`."""
        if self._is_small_stack or self.shape[-2] < self.shape[-1] or self._items.size == 0:
            return False
        rcond, limits = self._reflectors.worst_rcond(), np.finfo(self.dtype)
        if not np.abs(self._reflectors.r.diagonal(0, 1, 2)).min() > limits.tiny / limits.eps:
            return False
        if rcond > 0.01:
            return True
        # Reflections are blind to the columns' units, but let large rows swamp small ones.
        rows = np.abs(self._items).max(2)
        return rcond > math.sqrt(limits.eps) and (rows.max(1) / 16 < rows.min(1)).all()

    @cached_property
    def _lu(self) -> LU:
        return LU(self._items.reshape(self.shape), errors=self.errors)

    def _solve(self, b: Array, transpose: bool) -> Array:
        if self._uses_factors and b.size:
            x = self._reflectors.solve(b, transpose)
            if np.isfinite(x).all():
                return x
        if self.shape[-2] != self.shape[-1]:
            return self._fit(self._items.mT if transpose else self._items, b)
        columns = b.reshape(self.shape[:-2] + b.shape[1:])
        return self._solve_by_lu(columns, transpose).reshape(b.shape)

    def _solve_by_lu(self, b: ArrayLike, transpose: bool) -> Array:
        lu = self._lu if self._lu.errors == self.errors else self._lu._with_errors(self.errors)
        return lu.solve(b, transpose=transpose)

    def _fit(self, items: Array, b: Array) -> Array:
        if self.errors == "nan":  # otherwise all is known to be finite
            finite_b = np.isfinite(b).all(1, keepdims=True)
            items = np.where(np.isfinite(items).all((1, 2), keepdims=True), items, 0)
            b = np.where(finite_b, b, 0)
        fit = lstsq(items, b)
        deficient = fit.rank < min(self.shape[-2:])
        if self.errors == "raise" and deficient.any():
            item = int(deficient.argmax())
            raise SingularMatrixError(
                f"{locate('a', self.shape[:-2], item)} has rank {fit.rank[item]}, which is not "
                "full. Use lstsq for the solution of least norm."
            )
        if self.errors == "nan":
            return np.where(finite_b & ~deficient[:, None, None], fit.x, np.nan)
        return fit.x

    def _state(self) -> dict[str, Any]:
        return {"a": self._items.reshape(self.shape), "errors": self.errors}

    def _restore(self, state: dict[str, Any]) -> None:
        QR.__init__(self, state["a"], errors=state["errors"])
