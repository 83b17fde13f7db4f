"""The result of `curve_fit`."""

import contextlib
import copy
import functools
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np

from _fastopt.arrays import require_finite
from _fastopt.fitting.fitter import Fitter
from fastopt.extras import require
from fastopt.fitting.models import model_residuals, named_parameters, read_points
from fastopt.fitting.settings import Bounds
from fastopt.native import is_native
from fastopt.status import Status
from fastopt.stored import Stored
from fastopt.tables import Table


class CurveFit(Stored):
    """A fitted curve. It unpacks and indexes as SciPy's ``(popt, pcov)``.

    Attributes
    ----------
    x, popt, params : ndarray
        The parameters.
    cov, pcov : ndarray
        Their covariance.
    se : ndarray
        Their standard errors, infinite for those in `undetermined`.
    names : list of str
        Their names, from the model's signature.
    undetermined : list of str
        The parameters that can change, alone or together, without changing the curve.
    fun : ndarray
        The residuals ``(f(xdata) - ydata) / sigma``.
    cost : float
        Half their sum of squares, or the robust cost.
    dof : int
        The number of points less the number of determined parameters.
    model : callable
        The model. A pickle keeps it if it can be pickled; otherwise assign it after loading.
    xdata, ydata, sigma
        The data.
    success, status, message, nit, nfev, njev
        As in `Result`.

    Examples
    --------
    >>> fit = fastopt.curve_fit(lambda t, a, b: a + b * t, [0, 1, 2, 3], [1.1, 2.9, 5.1, 6.9])
    >>> value, lower, upper = fit.predict([1.5], interval=0.95)
    >>> value.round(2), (upper - value).round(2)
    (array([4.]), array([0.27]))
    """

    x: np.ndarray
    cov: np.ndarray
    se: np.ndarray
    fun: np.ndarray
    cost: float
    rank: int
    nit: int
    nfev: int
    njev: int
    success = True
    status = Status.CONVERGED
    _pickled_model: bytes | None = None
    _sharp = True  # forward differences may not do for this model

    def __init__(
        self,
        fitter: Fitter,
        message: str,
        model: Any,
        xdata: Any,
        ydata: np.ndarray,
        sigma: np.ndarray | None,
        absolute_sigma: bool,
        bounds: Bounds | None,
    ) -> None:
        self.__dict__ = fitter.fields()
        self._open = self.__dict__.pop("undetermined")
        self._root = fitter.covariance_root()
        self._variance = fitter.variance
        self._sharp = fitter.sharp
        self._bounds = bounds
        self.message = message
        self.model = model
        self.xdata = xdata
        self.ydata = ydata
        self.sigma = sigma
        self.absolute_sigma = absolute_sigma

    popt = params = property(lambda self: self.x)
    pcov = property(lambda self: self.cov)

    @property
    def dof(self) -> int:
        return self.ydata.size - self.rank

    @functools.cached_property
    def names(self) -> list[str]:
        named = named_parameters(self.model)
        return [named[j] if j < len(named) else f"p{j}" for j in range(len(self.x))]

    @property
    def undetermined(self) -> list[str]:
        return [self.names[j] for j in self._open]

    @functools.cached_property
    def model(self) -> Any:
        # Only a loaded fit gets here: its numbers open even where its model cannot be imported.
        if self._pickled_model is None:
            raise ValueError("This fit's model could not be pickled. Assign it to fit.model.")
        return pickle.loads(self._pickled_model)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.x, self.cov))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, key: Any) -> Any:
        """Index as ``(popt, pcov)``, or give a parameter's name for its value."""
        if isinstance(key, str):
            return dict(zip(self.names, self.x, strict=True))[key]
        return (self.x, self.cov)[key]

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """Return a row (lower, upper) for each parameter."""
        width = self._quantile(level) * self.se
        return np.column_stack([self.x - width, self.x + width])

    def predict(self, xdata: Any = None, *, interval: Any = None, sigma: Any = None) -> Any:
        """Evaluate the fitted curve, by default at the data's own points.

        Parameters
        ----------
        xdata : array_like, optional
        interval : float, "confidence" or "prediction", optional
            A level, such as 0.95, for a band around the curve: the result is then
            ``(value, lower, upper)``. "confidence" is that band at 0.95, and "prediction" is the
            wider one that holds 95% of new observations.
        sigma : float or array_like, optional
            The `sigma` of new observations, as it was given to the fit (1 if it was not). With
            it, the band is for those observations, at any level.
        """
        x = self.xdata if xdata is None else read_points(self.model, xdata)
        if xdata is not None and isinstance(x, np.ndarray):
            require_finite(x, "xdata")
        value = self._evaluate(x)
        if interval is None or interval is False:
            return value
        if interval == "prediction" and sigma is None:
            if self.sigma is not None and xdata is not None:
                raise ValueError("This fit is weighted: give the sigma of the new observations.")
            sigma = self._deviations()
        level = 0.95 if interval is True or interval in ("confidence", "prediction") else interval
        deviation = self._curve_deviation(x, np.shape(value))
        if sigma is not None:
            deviation = np.hypot(deviation, np.sqrt(self._variance) * np.asarray(sigma))
        width = self._quantile(level) * deviation
        return value, value - width, value + width

    def summary(self, level: float = 0.95) -> Table:
        """Return a table of the parameters, their errors and their confidence intervals."""
        numbers = np.column_stack([self.x, self.se, self.conf_int(level)])
        rows = [
            [name, f"{row[0]:.6g}", f"{row[1]:.3g}", f"{row[2]:.6g}", f"{row[3]:.6g}"]
            for name, row in zip(self.names, numbers, strict=True)
        ]
        tail = 50 * (1 - level)
        header = ["", "estimate", "std. error", f"{tail:g}%", f"{100 - tail:g}%"]
        facts = [
            f"{self.ydata.size} points, {self.dof} degrees of freedom, "
            f"sum of squares {self.fun @ self.fun:.6g}"
        ]
        return Table("Nonlinear least squares", header, rows, facts=facts, notes=self._doubts())

    def plot(self, ax: Any = None, *, interval: float | None = 0.95) -> Any:
        """Plot the data, the curve and its confidence band, and return the axes.

        With several coordinates, plot the data against the fitted values.
        """
        ax = ax or require("matplotlib.pyplot").subplots()[1]
        errors = None if self.sigma is None else np.ravel(self._deviations())
        is_curve = np.ndim(self.xdata) == 1 and np.shape(self.xdata) == self.ydata.shape
        x = self.xdata if is_curve else np.ravel(self.predict())
        ax.errorbar(x, self.ydata.ravel(), errors, fmt="o", markersize=4, label="data")
        # The data's own points keep the curve true where they crowd, as on a log scale.
        grid = np.union1d(np.linspace(x.min(), x.max(), 200), x[:: 1 + len(x) // 1000])
        (line,) = ax.plot(grid, self.predict(grid) if is_curve else grid, label="fit", zorder=3)
        if is_curve and interval and np.isfinite(self._variance):
            _, lower, upper = self.predict(grid, interval=interval)
            label = f"{100 * interval:g}% confidence"
            ax.fill_between(grid, lower, upper, color=line.get_color(), alpha=0.25, label=label)
        ax.set(xlabel="x" if is_curve else "fitted y", ylabel="y")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _doubts(self) -> list[str]:
        notes = []
        if self._open:
            notes.append(f"The data do not determine {', '.join(self.undetermined)}.")
        if self._variance == np.inf:
            notes.append("There are too few points to estimate the covariance.")
        if self._bounds is not None:
            held = np.flatnonzero((self.x == self._bounds[0]) != (self.x == self._bounds[1]))
            notes += [f"{self.names[j]} is on a bound, which its error ignores." for j in held]
        return notes

    def _deviations(self) -> Any:
        if self.sigma is None:
            return 1.0
        if self.sigma.shape == self.ydata.shape:
            return self.sigma
        return np.sqrt(self.sigma.diagonal()).reshape(self.ydata.shape)

    def _quantile(self, level: Any) -> float:
        from scipy.special import ndtri, stdtrit

        if isinstance(level, str) or not 0 < level < 1:
            raise ValueError(f"The level must lie between 0 and 1, not {level!r}.")
        if self.absolute_sigma:
            return float(ndtri((1 + level) / 2))
        return float(stdtrit(max(self.dof, 1), (1 + level) / 2))

    def _evaluate(self, x: Any) -> Any:
        if not is_native(self.model):
            value = self.model(x.copy() if isinstance(x, np.ndarray) else x, *self.x)
            constant = np.ndim(value) == 0 and np.ndim(self.xdata) == self.ydata.ndim
            return np.full(np.shape(x), value)[()] if constant else value
        shape = x.shape[self.xdata.ndim - self.ydata.ndim :]
        values = model_residuals(self.model, None, x, len(self.x), shape).evaluate(self.x)
        return values.reshape(shape)[()]

    def _curve_deviation(self, x: Any, shape: tuple[int, ...]) -> Any:
        """The standard error √(gᵀ cov g) of the curve, whose gradient in the parameters is g."""
        if self._variance == np.inf or 0 in shape:
            return np.full(shape, np.inf)
        fitter = Fitter(model_residuals(self.model, None, x, len(self.x), shape), self._bounds)
        with np.errstate(all="ignore"):
            return fitter.deviations(self.x, self._root, self._sharp).reshape(shape)[()]

    def __deepcopy__(self, memo: dict[int, Any]) -> "CurveFit":
        # A copy keeps a model that a pickle would have to drop.
        twin = object.__new__(CurveFit)
        memo[id(vars(self).get("model"))] = vars(self).get("model")
        twin.__dict__ = copy.deepcopy(vars(self), memo)
        return twin

    def _state(self) -> dict[str, Any]:
        state = {**vars(self), "names": self.names}
        if "model" in state:
            state["_pickled_model"] = None
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError, ValueError):
                state["_pickled_model"] = pickle.dumps(state.pop("model"))
        return state
