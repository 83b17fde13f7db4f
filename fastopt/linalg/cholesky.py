"""A = LLᵀ for a symmetric positive definite matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real, require_finite
from _fastopt.errors import NotPositiveDefiniteError
from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.condition import triangle_rconds
from _fastopt.linalg.positive import change_by_rank_one, clear_upper, factor_cholesky
from _fastopt.linalg.solve import invert, solve_systems
from fastopt.linalg.easy import first_of, flat
from fastopt.linalg.factor import Determinant, Factor


class Cholesky(Factor):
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

    _untested = True

    def __init__(self, a: ArrayLike, *, lower: bool | None = None, errors: str = "raise") -> None:
        self._l = factor = factor_cholesky(a, lower, errors)
        self.shape = factor.shape
        self.dtype = factor.dtype
        self.errors = errors

    @cached_property
    def L(self) -> Array:
        """The lower triangular factor, read-only."""
        if self._l.ndim == 2:
            clear_upper(self._l)
        view = self._l.view()
        view.flags.writeable = False
        return view

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        x = solve_systems(self._l, b, "cholesky factor", self.errors, False, self._untested)
        if self.errors == "raise" and x.size:
            self._untested = False
        return x

    def inv(self) -> Array:
        return invert(self._l, "cholesky factor", self.errors)

    def update(self, v: ArrayLike) -> "Cholesky":
        """The factor of ``a + outer(v, v)``, in O(n²). For a stack, `v` may be (..., n)."""
        return self._changed(v, downdate=False)

    def downdate(self, v: ArrayLike) -> "Cholesky":
        """The factor of ``a - outer(v, v)``, in O(n²), if that is positive definite."""
        return self._changed(v, downdate=True)

    def _changed(self, v: ArrayLike, downdate: bool) -> "Cholesky":
        v = as_real(v, "v")
        shape = self.shape[:-1]
        lengths = zip(v.shape[::-1], shape[::-1], strict=False)
        if (
            v.shape[-1:] != shape[-1:]
            or v.ndim > len(shape)
            or any(i not in (1, j) for i, j in lengths)
        ):
            raise ValueError(f"v must have shape {shape[-1:]} or {shape}, not {v.shape}.")
        if self.errors != "nan":
            require_finite(v, "v")

        factor = self.L.copy()
        vectors = np.empty(shape, self.dtype)
        with np.errstate(over="ignore"):
            vectors[...] = v
        failed = ~change_by_rank_one(flat(factor, 2), flat(vectors, 1), downdate).reshape(
            shape[:-1]
        )
        if failed.any():
            name = first_of("a", failed)
            if self.errors != "nan" and downdate:
                raise NotPositiveDefiniteError(f"{name} - outer(v, v) is not positive definite.")
            if self.errors != "nan":
                raise np.linalg.LinAlgError(f"The factor of {name} + outer(v, v) overflows.")
            factor[failed] = np.nan
        changed = object.__new__(Cholesky)
        changed._restore({"L": factor, "errors": self.errors})
        return changed

    def to_array(self) -> Array:
        return self.L @ self.L.swapaxes(-1, -2)

    def slogdet(self) -> Determinant:
        logarithm = 2 * np.log(self._l.diagonal(0, -2, -1)).sum(-1)
        return Determinant(0 * logarithm + 1, logarithm)

    def rcond(self) -> Any:
        factor = flat(self._l, 2)
        return triangle_rconds(factor, np.ones(len(factor), np.uint8), True).reshape(
            self.shape[:-2]
        )[()]

    def _state(self) -> dict[str, Any]:
        return {"L": self.L, "errors": self.errors}

    def _restore(self, state: dict[str, Any]) -> None:
        self._l = factor = np.require(as_real(state["L"], "L"), requirements=["C", "W"])
        self.shape, self.dtype, self.errors = factor.shape, factor.dtype, state["errors"]
