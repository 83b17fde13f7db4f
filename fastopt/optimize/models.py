"""Quasi-Newton models of a Hessian, for use in the caller's own loop."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.optimize import curvature
from _fastopt.optimize.pairs import Pairs
from fastopt.optimize.arguments import check_count, check_form, check_init_scale
from fastopt.stored import Stored

Array = NDArray[np.float64]


class Model(Stored):
    """A matrix B that each update makes satisfy the secant equation ``B @ s == y``."""

    def __init__(self, n: int, init_scale: float | str) -> None:
        self.n = check_count(n, "n", 0)
        self.init_scale = "auto" if check_init_scale(init_scale) == 0 else float(init_scale)
        self._core = self._make_core(check_init_scale(init_scale))

    def update(self, s: ArrayLike, y: ArrayLike) -> bool:
        """Learn that the step `s` changed the gradient by `y`.

        Return False, with B unchanged, if the pair cannot be used.
        """
        return self._core.update(s, y)

    def solve(self, g: ArrayLike) -> Array:
        """Return B⁻¹g. The quasi-Newton step is its negative."""
        return self._core.solve(g)

    def to_array(self) -> Array:
        """Return B, in O(n³) time."""
        return invert(self._inverse())

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self._settings().items())
        return f"{type(self).__name__}({settings})"

    def _make_core(self, init_scale: float) -> curvature.Curvature:
        raise NotImplementedError

    def _inverse(self) -> Array:
        if "inverse" in (saved := self._core.save()):
            return saved["inverse"]
        columns = np.eye(self.n)
        for column in columns:
            column[:] = self.solve(column)
        return (columns + columns.T) / 2

    def _settings(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_core"}

    def _state(self) -> dict[str, Any]:
        return {"settings": self._settings(), "saved": self._core.save()}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state["settings"])
        self._core = self._make_core(check_init_scale(self.init_scale))
        self._core.load(state["saved"])


class BFGS(Model):
    """The BFGS model, which stays positive definite and so refuses a pair with ``s @ y <= 0``.

    Parameters
    ----------
    n : int
    form : "inverse" or "direct"
        Keep B⁻¹, or the Cholesky factor of B. Both update and solve in O(n²).
    init_scale : "auto" or float
        B starts as this multiple of the identity. "auto" takes ``y @ y / (s @ y)`` from the first
        pair.

    Examples
    --------
    >>> model = fastopt.BFGS(2, init_scale=1)
    >>> model.update([1, 0], [4, 2])
    True
    >>> model.solve([4, 2])
    array([1., 0.])
    >>> model.to_array()
    array([[4., 2.],
           [2., 2.]])
    """

    def __init__(self, n: int, *, form: str = "inverse", init_scale: float | str = "auto") -> None:
        self.form = check_form(form)
        super().__init__(n, init_scale)

    def to_array(self) -> Array:
        """Return B, in O(n³) time."""
        if self.form == "direct" and self._core.count:
            factor = self._core.save()["factor"]
            return factor @ factor.T
        return super().to_array()

    def _make_core(self, init_scale: float) -> curvature.Curvature:
        form = curvature.DirectBFGS if self.form == "direct" else curvature.InverseBFGS
        return form(self.n, init_scale)


class SR1(Model):
    """The symmetric rank-one model, which may be indefinite.

    It refuses a pair whose update would divide by almost nothing.

    Parameters
    ----------
    n : int
    init_scale : "auto" or float
        B starts as this multiple of the identity. "auto" takes ``2 * y @ y / abs(s @ y)`` from the
        first pair: at BFGS's scale, half of that, the update is undefined.

    Examples
    --------
    >>> model = fastopt.SR1(2, init_scale=1)
    >>> model.update([0, 1], [0, -2])
    True
    >>> model.to_array().diagonal()
    array([ 1., -2.])
    """

    def __init__(self, n: int, *, init_scale: float | str = "auto") -> None:
        super().__init__(n, init_scale)

    def _make_core(self, init_scale: float) -> curvature.Curvature:
        return curvature.SR1(self.n, init_scale)


class LBFGS(Model):
    """The BFGS model of the last few pairs, which updates and solves in O(memory · n).

    Parameters
    ----------
    n : int
    memory : int
        How many pairs are kept.
    init_scale : "auto" or float
        The pairs update this multiple of the identity. "auto" takes ``y @ y / (s @ y)`` from the
        latest pair.

    Examples
    --------
    >>> model = fastopt.LBFGS(2, memory=5)
    >>> model.update([1, 0], [4, 0])
    True
    >>> model.solve([4, 2])
    array([1. , 0.5])
    """

    def __init__(self, n: int, *, memory: int = 10, init_scale: float | str = "auto") -> None:
        self.memory = check_count(memory, "memory")
        super().__init__(n, init_scale)

    def _make_core(self, init_scale: float) -> curvature.Curvature:
        return Pairs(self.n, init_scale, self.memory)


def invert(symmetric: Array) -> Array:
    from fastopt.linalg import inv

    inverse = inv(symmetric, errors="nan")
    return (inverse + inverse.T) / 2
