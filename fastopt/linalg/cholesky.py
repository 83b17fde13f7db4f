"""A = LLᵀ for a symmetric positive definite matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real
from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.parts import log_products
from _fastopt.linalg.positive import factor_cholesky
from _fastopt.linalg.triangles import change_by_rank_one, cleared
from fastopt.linalg.factor import Determinant
from fastopt.linalg.triangular import Triangle


class Cholesky(Triangle):
    """The factorisation ``a == L @ L.T`` of a positive definite matrix, or of each one of a stack.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    lower : bool, optional
        Read only the lower, or only the upper, triangle. By default `a` must be symmetric to
        rounding.
    errors : {"raise", "nan", "ignore"}
        ``"nan"`` fills the items that fail with NaN. ``"ignore"`` skips the condition test of
        `solve`.

    Raises
    ------
    NotPositiveDefiniteError
        If a pivot is not positive.

    Examples
    --------
    >>> f = fastopt.Cholesky([[25, 15], [15, 25]])
    >>> f.L
    array([[5., 0.],
           [3., 4.]])
    >>> f.solve([55, 65])
    array([1., 2.])
    """

    _form = "cholesky factor"

    def __init__(self, a: ArrayLike, *, lower: bool | None = None, errors: str = "raise") -> None:
        self._hold(factor_cholesky(a, lower, errors), errors)

    @cached_property
    def L(self) -> Array:
        """The lower triangular factor, read-only."""
        return cleared(self._triangle, self._form)

    def update(self, v: ArrayLike) -> "Cholesky":
        """The factor of ``a + outer(v, v)``, in O(n²). For a stack, `v` may be (..., n)."""
        return self._changed(v, downdate=False)

    def downdate(self, v: ArrayLike) -> "Cholesky":
        """The factor of ``a - outer(v, v)``, in O(n²), if that is positive definite."""
        return self._changed(v, downdate=True)

    def _changed(self, v: ArrayLike, downdate: bool) -> "Cholesky":
        changed = object.__new__(Cholesky)
        changed._hold(change_by_rank_one(self._triangle, v, downdate, self.errors), self.errors)
        return changed

    def to_array(self) -> Array:
        return self.L @ self.L.swapaxes(-1, -2)

    def slogdet(self) -> Determinant:
        sign, logarithm = log_products(self._triangle.diagonal(0, -2, -1))
        return Determinant(sign, 2 * logarithm)

    def _state(self) -> dict[str, Any]:
        return {"L": self.L, "errors": self.errors}

    def _restore(self, state: dict[str, Any]) -> None:
        self._hold(np.require(as_real(state["L"], "L"), requirements=["C", "W"]), state["errors"])
