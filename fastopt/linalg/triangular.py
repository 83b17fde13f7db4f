"""Factors that hold one triangle, and solve by substitution."""

from typing import Any

from numpy.typing import ArrayLike

from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.solve import invert, solve_systems
from _fastopt.linalg.triangles import cleared, copy_triangles, triangle_rconds
from fastopt.linalg.factor import Determinant, Factor, determinant_of


class Triangle(Factor):
    """What Triangular and Cholesky share."""

    _triangle: Array  # of a single matrix, with garbage in the other triangle until it is cleared
    _form: str
    _untested = True  # until a solve has passed the condition test

    def _hold(self, triangle: Array, errors: str) -> None:
        self._triangle = triangle
        self.shape = triangle.shape
        self.dtype = triangle.dtype
        self.errors = errors

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        x = solve_systems(self._triangle, b, self._form, self.errors, transpose, self._untested)

        # A float32 triangle that passed in float64 may yet be singular in its own precision.
        if self._untested and self.errors == "raise" and x.size and x.dtype is self.dtype:
            self._untested = False
        return x

    def inv(self) -> Array:
        return invert(self._triangle, self._form, self.errors)

    def rcond(self) -> Any:
        return triangle_rconds(self._triangle, self._form)


class Triangular(Triangle):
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

    _format = 2

    def __init__(self, a: ArrayLike, *, lower: bool | None = None, errors: str = "raise") -> None:
        triangle, self._form = copy_triangles(a, lower, errors)
        self._hold(triangle, errors)

    def to_array(self) -> Array:
        return cleared(self._triangle, self._form).copy()

    def slogdet(self) -> Determinant:
        return determinant_of(self._triangle.diagonal(0, -2, -1))

    def _state(self) -> dict[str, Any]:
        return {"_a": self.to_array(), "errors": self.errors}

    def _restore(self, state: dict[str, Any]) -> None:
        # Format 1 has these two and more.
        Triangular.__init__(self, state["_a"], errors=state["errors"])
