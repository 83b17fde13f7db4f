"""What a minimiser or a root finder returns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastopt.status import Status
from fastopt.stored import Stored

_ALWAYS = ("jac", "njev", "nhev", "hess_inv", "history")


class Result(Stored, Mapping[str, Any]):
    """The end of a run. Its fields read as attributes, or as in a dictionary.

    Pass it to `minimize` as `x0` to carry on from where it stopped, before or after pickling.

    Attributes
    ----------
    x : ndarray
        The last point accepted.
    fun, jac
        The function and its gradient at `x`.
    success : bool
        Whether `status` is `Status.CONVERGED`.
    status : Status
    message : str
        Why the run ended, and what to try if it failed.
    nit, nfev, njev, nhev : int
        Iterations, and calls of the function, the gradient and the Hessian, since the first start.
    hess_inv : ndarray, scipy.sparse.linalg.LinearOperator or None
        The method's model of the inverse Hessian. L-BFGS gives an operator with ``todense()``,
        and the first-order methods give None. It is built when read.
    history : History or None
        Every point of the run, if ``history=True`` was given.

    Examples
    --------
    >>> result = fastopt.minimize(lambda x: (x[0] - 3) ** 2, [0.0])
    >>> result.success, result["x"].round(6)
    (True, array([3.]))
    """

    x: Any
    fun: Any
    success: Any
    status: Any
    message: str
    nit: Any
    nfev: Any
    jac: Any = None
    njev: Any = 0
    nhev: Any = 0
    history: Any = None
    _run: Any = None  # what `minimize` needs to resume

    # A mapping would compare its arrays, and could not be hashed.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, **fields: Any) -> None:
        self.__dict__ = fields

    @property
    def hess_inv(self) -> Any:
        if self._run is None:
            return None
        from fastopt.optimize.inverse_hessian import inverse_hessian

        return inverse_hessian(self._run)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Plot the convergence of a run made with ``history=True``, and return the axes.

        Keywords such as `label` go to matplotlib's ``plot``.
        """
        if self.history is None:
            raise ValueError("This result has no history to plot. Run again with history=True.")
        return self.history.plot(ax, **style)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in _ALWAYS or name in vars(self) and name[0] != "_")

    def __getitem__(self, name: Any) -> Any:
        if name in self.__dict__ and name[0] != "_":
            return self.__dict__[name]
        if name not in _ALWAYS:
            raise KeyError(name)
        return getattr(self, name)

    def __repr__(self) -> str:
        names = [name for name in self._names() if name in vars(self)]
        width = max(map(len, names), default=0)
        return "\n".join(
            f"{name:>{width}}: {_describe(getattr(self, name), width + 2)}"
            for name in names
            if getattr(self, name) is not None
        )

    def _names(self) -> list[str]:
        first = [name for name in ("message", "success", "status") if name in vars(self)]
        own = [name for name in vars(self) if not name.startswith("_")]
        return list(dict.fromkeys([*first, *own, *_ALWAYS]))


def _describe(value: Any, indent: int) -> str:
    if isinstance(value, Status):
        return value.name
    if isinstance(value, np.ndarray):
        return np.array2string(value, threshold=12, prefix=" " * indent)
    return str(value)
