"""The points that a run passed through, and their plot."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastopt.extras import require
from fastopt.stored import Stored


class History(Stored):
    """One entry for the start of a run, and one for each iteration.

    Attributes
    ----------
    x : ndarray, (nit + 1, n)
    fun : ndarray, (nit + 1,)
    gradient_norm : ndarray, (nit + 1,)
        The largest component of the gradient, projected onto any bounds.

    Examples
    --------
    >>> result = fastopt.minimize(lambda x: np.cosh(x[0] - 1), [3.0], history=True)
    >>> len(result.history) == result.nit + 1
    True
    >>> result.history.x[0]
    array([3.])
    """

    def __init__(self, x: ArrayLike, fun: ArrayLike, gradient_norm: ArrayLike) -> None:
        self.x = np.array(x)
        self.fun = np.array(fun)
        self.gradient_norm = np.array(gradient_norm)

    def __len__(self) -> int:
        return len(self.fun)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __repr__(self) -> str:
        return f"History of {len(self)} points (x, fun, gradient_norm)"

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Plot the size of the gradient at each iteration on a log scale, and return the axes."""
        if ax is None:
            _, ax = require("matplotlib.pyplot").subplots(layout="constrained")
            ax.locator_params("x", integer=True)
        ax.plot(np.where(self.gradient_norm > 0, self.gradient_norm, np.nan), **style)
        ax.set(yscale="log", xlabel="iteration", ylabel="largest component of the gradient")
        return ax
