"""`curve_fit`: least squares on the residuals (f(x, *p) − y) / σ."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from _fastopt.arrays import as_double, require_finite
from _fastopt.fitting.residuals import PythonModel, Residuals
from fastopt.fitting.fit import CurveFit
from fastopt.fitting.messages import explain
from fastopt.fitting.models import default_start, model_residuals, read_points, require_positive
from fastopt.fitting.settings import (
    make_fitter,
    read_bounds,
    read_jacobian,
    read_start,
    require_inside,
)
from fastopt.status import Status


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    *,
    bounds: Any = None,
    jac: Any = None,
    nan_policy: str | None = None,
    check_finite: bool | None = None,
    full_output: bool = False,
    **options: Any,
) -> Any:
    """Fit ``ydata ≈ f(xdata, *parameters)`` by nonlinear least squares.

    Parameters
    ----------
    f : callable
        The model: a Python function, a `compiled` one or a `scipy.LowLevelCallable`.
    xdata : array_like or object
        Shape (m,), or (k, m) for k coordinates. Other objects go to a Python model as they are.
    ydata : array_like
        The m observations.
    p0 : array_like, optional
        The start. By default, ones, or points inside the bounds.
    sigma : float or array_like, optional
        The standard deviation of each observation, or their m by m covariance matrix.
    absolute_sigma : bool
        Whether `sigma` is in the units of `ydata`. Otherwise only its proportions count, and the
        scatter of the residuals scales the covariance.
    bounds : (lower, upper) or scipy.optimize.Bounds, optional
        Each side is a number or n numbers. Equal bounds fix a parameter.
    jac : callable, optional
        ``jac(xdata, *parameters)`` returns the m by n derivatives of the model.
    nan_policy : {"raise", "omit"}, optional
        "omit" leaves out the points that have a NaN.
    check_finite : bool, optional
        False lets `xdata` hold values that are not finite.
    full_output : bool
        Return SciPy's ``(popt, pcov, infodict, mesg, ier)`` in place of the fit.
    **options
        `loss`, `f_scale`, `callback`, `ftol`, `xtol`, `gtol`, `max_nfev`, `maxfev`, `method` and
        `x_scale`, as in `least_squares`.

    Returns
    -------
    CurveFit
        It unpacks as ``popt, pcov``.

    Raises
    ------
    RuntimeError
        If no minimum is found.

    Warns
    -----
    scipy.optimize.OptimizeWarning
        If the data do not determine a parameter, or its error. That error is then infinite.

    Examples
    --------
    >>> def decay(t, amplitude, rate):
    ...     return amplitude * np.exp(-rate * t)
    >>> fit = fastopt.curve_fit(decay, [0, 1, 2, 3, 4], [4.02, 1.97, 1.01, 0.52, 0.24])
    >>> popt, pcov = fit
    >>> fit.names, popt.round(3), fit.se.round(3)
    (['amplitude', 'rate'], array([4.012, 0.697]), array([0.023, 0.008]))
    """
    if p0 is None:
        start, limits = default_start(f, bounds)
    else:
        start = read_start(p0, "p0")
        limits = read_bounds(bounds, len(start))
        require_inside(start, limits, "p0")
    jac = read_jacobian(jac)
    x, y, sigma = _read_data(f, xdata, ydata, sigma, nan_policy, check_finite is not False)

    if sigma is not None and sigma.shape != y.shape:
        residuals = _whitened(f, jac, x, y, len(start), sigma)
    else:
        residuals = model_residuals(f, jac, x, len(start), y.shape)
        residuals.aim(y, sigma)
    fitter = make_fitter(residuals, limits, absolute_sigma, **options)
    # A trial that overflows is only a step that was too long.
    with np.errstate(all="ignore"):
        status = Status(fitter.run(start))
    message = explain(fitter, status)
    if status != Status.CONVERGED:
        raise RuntimeError(f"Optimal parameters not found ({status.name}): {message}")

    fit = CurveFit(fitter, message, f, x, y, sigma, bool(absolute_sigma), limits)
    if fit._open or fitter.variance == np.inf:
        from scipy.optimize import OptimizeWarning

        warnings.warn(" ".join(fit._doubts()), OptimizeWarning, stacklevel=2)
    if full_output:
        return fit.popt, fit.pcov, {"nfev": fit.nfev, "fvec": fit.fun}, message, 1
    return fit


def _read_data(
    f: Any, xdata: Any, ydata: Any, sigma: Any, nan_policy: str | None, check_x: bool
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """Copies of the data. Sigma has the shape of y, or is a covariance matrix."""
    x = read_points(f, xdata)
    y = np.array(as_double(ydata, "ydata"), ndmin=1)
    if sigma is not None:
        sigma = as_double(sigma, "sigma")
        if sigma.size == 1:
            sigma = np.full(y.shape, sigma.item())
        elif sigma.shape not in (y.shape, (y.size, y.size)):
            raise ValueError(f"sigma has shape {sigma.shape}, but ydata has shape {y.shape}.")

    if nan_policy == "omit":
        if not isinstance(x, np.ndarray) or y.ndim > 1 or x.shape[-1:] != y.shape:
            raise ValueError("nan_policy='omit' needs a 1-D ydata as long as xdata's last axis.")
        keep = ~(np.isnan(y) | np.isnan(x.reshape(-1, y.size)).any(axis=0))
        x, y = x[..., keep], y[keep]
        if sigma is not None:
            sigma = sigma[np.ix_(*[keep] * sigma.ndim)]
    elif nan_policy not in (None, "raise"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")

    if y.size == 0:
        raise ValueError("ydata is empty: there is nothing to fit.")
    require_finite(y, "ydata")
    if check_x and isinstance(x, np.ndarray):
        require_finite(x, "xdata")
    if sigma is not None:
        sigma = sigma.copy()
        require_finite(sigma, "sigma")
        require_positive(sigma if sigma.shape == y.shape else sigma.diagonal())
    return x, y, sigma


def _whitened(f: Any, jac: Any, x: Any, y: np.ndarray, n: int, covariance: np.ndarray) -> Residuals:
    """The residuals L⁻¹ (f − y), where L Lᵀ is the covariance of the observations."""
    from fastopt.linalg import Cholesky, solve_triangular

    if not callable(f):
        raise TypeError("A covariance matrix for sigma needs a model that Python can call.")
    try:
        lower = Cholesky(covariance).L
    except ValueError as error:
        raise ValueError(f"sigma must be symmetric and positive definite: {error}") from error

    def whiten(values: Any) -> Any:
        values = as_double(values, "the function's result")
        if not np.isfinite(values).all():
            return values
        return solve_triangular(lower, values, lower=True, errors="ignore")

    def residuals(x: Any, *parameters: Any) -> Any:
        return whiten(np.ravel(f(x, *parameters) - y))

    def jacobian(x: Any, *parameters: Any) -> Any:
        return whiten(jac(x, *parameters))

    return PythonModel(residuals, jac and jacobian, (x,), n, (y.size,))
