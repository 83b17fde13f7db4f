"""The arguments that every least squares call shares, checked and put into a `Fitter`."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from _fastopt.arrays import as_double, require_finite
from _fastopt.fitting.fitter import Fitter
from _fastopt.fitting.residuals import Residuals
from _fastopt.fitting.squares import LOSSES
from fastopt.optimize.observer import Observer, wants_result
from fastopt.optimize.result import Result

Bounds = tuple[np.ndarray, np.ndarray]

# SciPy's names. There is one algorithm here, which does the work of all three.
METHODS = (None, "lm", "trf", "dogbox")

# SciPy's options that have no place here, and what to do instead.
_STEPS = "Leave it out: each difference step is fitted to the model's curvature and noise."
_DENSE = "The Jacobian is dense here. Leave it out, or use SciPy for a large sparse problem."
ADVICE = {
    **dict.fromkeys(["diff_step", "epsfcn"], _STEPS),
    **dict.fromkeys(["jac_sparsity", "tr_solver", "tr_options"], _DENSE),
    "verbose": "Give a callback that prints, or read the result's message.",
    "workers": "curve_fit runs a compiled model on all threads.",
}
OPTIONS = "The options are method, loss, f_scale, x_scale, callback, ftol, xtol, gtol and max_nfev."


def read_start(x0: Any, name: str) -> np.ndarray:
    start = as_double(x0, name)
    if start.ndim > 1 or start.size == 0:
        raise ValueError(f"{name} must be a number or a non-empty vector, not shape {start.shape}.")
    require_finite(start, name)
    return start if start.ndim else start.reshape(1)


def read_jacobian(jac: Any) -> Any:
    """The caller's Jacobian, or None to take differences."""
    if jac is None or callable(jac) or isinstance(jac, tuple):
        return jac
    if isinstance(jac, str) and jac in ("2-point", "3-point", "cs"):
        return None
    raise ValueError(f"jac must be a function, '2-point', '3-point' or None, not {jac!r}.")


def read_bounds(bounds: Any, n: int) -> Bounds | None:
    """(lower, upper), each with n entries, from such a pair or from SciPy's `Bounds`."""
    if bounds is None:
        return None
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else tuple(bounds)
    if len(pair) != 2:
        raise ValueError(f"bounds must be the pair (lower, upper), not {len(pair)} items.")
    lower, upper = _limits(pair[0], -math.inf, n), _limits(pair[1], math.inf, n)
    for j, (low, high) in enumerate(zip(lower.tolist(), upper.tolist(), strict=True)):
        if not low <= high or low == math.inf or high == -math.inf:
            raise ValueError(
                f"Parameter {j} has the bounds [{low}, {high}], which no number meets. "
                "Give bounds as (all the lower, all the upper)."
            )
    return lower, upper


def _limits(given: Any, absent: float, n: int) -> np.ndarray:
    if isinstance(given, (list, tuple)):
        given = [absent if limit is None else limit for limit in given]
    limits = as_double(absent if given is None else given, "bounds")
    if limits.shape == (n,):
        return limits
    if limits.size != 1:
        raise ValueError(f"bounds has shape {limits.shape} for {n} parameters.")
    return limits.repeat(n)


def require_inside(start: np.ndarray, bounds: Bounds | None, name: str) -> None:
    if bounds is None:
        return
    outside = (start < bounds[0]) | (start > bounds[1])
    if np.count_nonzero(outside):
        place = np.argwhere(outside)[0].tolist()
        low, high = bounds[0][place[-1]], bounds[1][place[-1]]
        raise ValueError(f"{name}{place} is {start[*place]}, outside its bounds [{low}, {high}].")


def make_fitter(
    residuals: Residuals,
    bounds: Bounds | None,
    absolute: bool,
    /,
    *,
    method: str | None = None,
    loss: str | Callable[..., Any] = "linear",
    f_scale: float = 1.0,
    x_scale: Any = None,
    callback: Callable[..., Any] | None = None,
    ftol: float | None = None,
    xtol: float | None = None,
    gtol: float | None = None,
    max_nfev: int | None = None,
    maxfev: int | None = None,
    **unknown: Any,
) -> Fitter:
    for name in unknown:
        raise TypeError(f"There is no option {name}. {ADVICE.get(name, OPTIONS)}")
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}.")
    if loss not in LOSSES and not callable(loss):
        raise ValueError(f"loss must be a function or one of {LOSSES}, not {loss!r}.")
    if not 0 < f_scale < math.inf:
        raise ValueError(f"f_scale must be positive and finite, not {f_scale}.")
    if x_scale is not None:
        _check_scales(x_scale, residuals.n)
    fitter = Fitter(residuals, bounds, loss, f_scale, bool(absolute))
    if callback is not None:
        fitter.driver.observer = _observer(fitter, callback)

    for name, tolerance in (("ftol", ftol), ("xtol", xtol), ("gtol", gtol)):
        if tolerance is not None:
            if not 0 <= tolerance < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {tolerance}.")
            setattr(fitter.driver, name, tolerance or -1)

    if max_nfev is not None and maxfev:
        raise TypeError("Give max_nfev or maxfev, not both.")
    budget = maxfev or max_nfev  # to SciPy, maxfev=0 asks for the default
    if budget is not None:
        if not budget >= 1:
            raise ValueError(f"The limit on evaluations must be at least 1, not {budget}.")
        fitter.driver.maxfun = fitter.driver.maxiter = int(min(budget, sys.maxsize))
    return fitter


def _check_scales(x_scale: Any, n: int) -> None:
    """A fit takes the same path in any units, so a valid `x_scale` changes nothing."""
    if isinstance(x_scale, str):
        valid = x_scale == "jac"
    else:
        scales = as_double(x_scale, "x_scale")
        valid = scales.shape in ((), (n,)) and bool(np.all((scales > 0) & (scales < np.inf)))
    if not valid:
        raise ValueError(f"x_scale must be 'jac', or one or {n} positive numbers, not {x_scale!r}.")


def _observer(fitter: Fitter, callback: Callable[..., Any]) -> Callable[[Any], bool]:
    """The driver's observer for a callback in either of SciPy's forms."""
    if not callable(callback) or not wants_result(callback):
        return Observer(callback, False, False, None)

    def report(intermediate_result: Result) -> None:
        # To a minimiser `fun` is the cost, and here it is the residuals.
        now = fitter.fields()
        fields = {name: now[name] for name in ("x", "cost", "fun", "nit", "nfev")}
        callback(intermediate_result=Result(**fields))

    return Observer(report, False, False, None)
