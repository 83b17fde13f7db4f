"""`minimize`: the front door of every minimiser."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.arrays import as_double, require_finite
from _fastopt.optimize.driver import Driver
from fastopt.optimize.assemble import build, plan
from fastopt.optimize.messages import explain
from fastopt.optimize.observer import Observer
from fastopt.optimize.result import Result
from fastopt.status import Status, warn_unconverged

_STATUSES = tuple(Status)
_BUDGET_OF = {Status.MAX_ITERATIONS: "maxiter", Status.MAX_EVALUATIONS: "maxfun"}
# The options that belong to one call, and are not handed on to a resumed run.
_PER_CALL = ("maxiter", "maxfun", "disp")


def minimize(
    fun: Any,
    x0: ArrayLike | Result,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    history: bool = False,
    progress: bool = False,
) -> Result:
    """Find a local minimum of a smooth function. The arguments are those of SciPy's `minimize`.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` returns a number. It may return NaN or infinity outside its domain.
        It may be `compiled`, or a ``scipy.LowLevelCallable``.
    x0 : array_like, float or Result
        The start. An earlier result resumes its run exactly, with its method, bounds and options
        unless others are given. `maxiter` and `maxfun` count from each call.
    args : tuple
        Further arguments of `fun`, `jac` and `hess`.
    method : str, optional
        "gd", "momentum", "nesterov", "newton", "bfgs", "sr1", "lbfgs" (or "L-BFGS-B"), or for one
        variable "secant". The default is Newton if `hess` is given, L-BFGS with bounds or above
        100 variables, and otherwise BFGS.
    jac : callable, True, "2-point" or "3-point", optional
        The gradient, or True if `fun` returns ``(f, g)``. Otherwise `fun` is differenced: forwards
        at first (never with "3-point"), and centrally near the end.
    hess : callable, optional
        The Hessian, for Newton's method. Without it the gradient is differenced.
    hessp, constraints
        Not supported. Giving either raises `ValueError`.
    bounds : sequence of (lower, upper), or scipy.optimize.Bounds, optional
        None means no limit. `fun` is never called outside them. For "lbfgs", "newton" and "secant".
    tol : float, optional
        Sets `gtol`, and for L-BFGS `ftol` too. By default the stopping rule is scale-free.
    callback : callable, optional
        ``callback(x)`` or ``callback(intermediate_result)``, after each iteration. It may raise
        `StopIteration`.
    options : dict, optional
        maxiter : iterations, 20,000 by default.
        maxfun : a hard limit on the calls of `fun`.
        gtol, ftol : stop as SciPy does, on the projected gradient or the relative change in f.
        maxls : trials in a line search, 30 by default.
        eps : a fixed step for differencing.
        disp : print the result.
        step : a fixed step, for the first-order methods and Newton's.
        momentum : for "momentum" (0.9 by default) and "nesterov" (a schedule by default).
        form : "inverse" or "direct", for BFGS.
        maxcor : the pairs that L-BFGS keeps, 10 by default.
        init_scale : "auto", or the multiple of the identity that a quasi-Newton B starts as.
    history : bool
        Keep every point, in ``result.history``.
    progress : bool
        Show a progress bar. This needs tqdm.

    Returns
    -------
    Result

    Warns
    -----
    ConvergenceWarning
        If the run fails, unless the callback or a budget in `options` ended it.

    Examples
    --------
    >>> def rosenbrock(x):
    ...     return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
    >>> result = fastopt.minimize(rosenbrock, [-1.2, 1])
    >>> result.success, result.x.round(6)
    (True, array([1., 1.]))
    >>> fastopt.minimize(rosenbrock, [-1.2, 1], bounds=[(None, 0.5), (0, 2)]).x.round(6)
    array([0.5 , 0.25])
    """
    if hessp is not None:
        raise ValueError("hessp is not supported. Give hess, or use method='lbfgs'.")
    if constraints is not None and not (isinstance(constraints, (tuple, list)) and not constraints):
        raise ValueError("constraints are not supported, only bounds. Use scipy.optimize.minimize.")

    result = solve(
        fun, x0, args, method, jac, hess, bounds, tol, callback, options, history, progress
    )
    if options and options.get("disp"):
        print(result)
    if not result.success and result.status != Status.STOPPED:
        budget = _BUDGET_OF.get(result.status)
        if budget is None or not options or options.get(budget) is None:
            warn_unconverged(result.message)
    return result


def solve(
    fun: Any,
    x0: ArrayLike | Result,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    bounds: Any = None,
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    history: bool = False,
    progress: bool = False,
) -> Result:
    """Do the work of `minimize`, without its warning."""
    earlier = x0 if isinstance(x0, Result) else None
    x = as_point(x0 if earlier is None else earlier.x, "x0")
    if earlier is None or earlier._run is None:
        earlier, settings = None, plan(fun, x.size, method, hess, bounds, tol, options)
    else:
        settings = _inherit(earlier._run, fun, method, hess, bounds, tol, options)
        history = history or earlier.history is not None
    driver = build(fun, args, jac, hess, settings)
    settings["differenced"] = driver.state.objective.is_differenced
    if earlier is not None and not _is_same_run(earlier._run, settings):
        earlier = None

    if earlier is not None and earlier.success and _still_holds(earlier, driver, settings):
        return Result(**{**vars(earlier), "x": x.copy(), "jac": earlier.jac.copy()})
    saved = None if earlier is None or not earlier._run["resumable"] else earlier._run["saved"]
    observer = None
    if callback is not None or history or progress:
        past = earlier.history if earlier is not None and saved else None
        driver.observer = observer = Observer(callback, history, progress, past)
    try:
        status = _STATUSES[driver.resume(saved) if saved else driver.run(x)]
    finally:
        if observer is not None:
            observer.close()

    state = driver.state
    settings["saved"] = driver.save()
    del driver  # and its work vectors, before the result makes copies
    settings["resumable"] = state.has_begun and (status in _BUDGET_OF or status == Status.STOPPED)
    return Result(
        message=explain(status, state.reason),
        success=status is Status.CONVERGED,
        status=status,
        **state.fields(),
        history=observer and observer.history(),
        _run=settings,
    )


def as_point(values: Any, name: str) -> NDArray[np.float64]:
    """Return a finite vector. A number is a vector of one."""
    x = as_double(values, name)
    if x.ndim > 1:
        raise ValueError(f"{name} must have one dimension, but has shape {x.shape}.")
    require_finite(x, name)
    return x if x.ndim else x.reshape(1)


def _inherit(
    run: dict[str, Any], fun: Any, method: Any, hess: Any, bounds: Any, tol: Any, options: Any
) -> dict[str, Any]:
    """Return the settings of a resumed run: those given, over those of the earlier one."""
    if bounds is None and run["box"]:
        bounds = np.transpose(run["box"])
    settings = plan(fun, run["n"], method or run["method"], hess, bounds, tol, options)
    if settings["method"] == run["method"]:
        kept = {key: value for key, value in run["options"].items() if key not in _PER_CALL}
        settings["options"] = kept | settings["options"]
    return settings


def _is_same_run(run: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Whether what one run saved suits the other. If not, only its point carries over."""
    return (
        all(run[key] == settings[key] for key in ("method", "differenced"))
        and _agree(run, settings, ("form", "step", "eps"))
        and np.array_equal(run["box"] or (), settings["box"] or ())
    )


def _still_holds(earlier: Result, driver: Driver, settings: dict[str, Any]) -> bool:
    """Whether a run that had converged is being asked the same question again."""
    if not _agree(earlier._run, settings, ("gtol", "ftol")):
        return False
    maxiter, driver.maxiter = driver.maxiter, 0
    driver.run(earlier._run["saved"]["state"]["x"])
    driver.maxiter = maxiter
    now = driver.state.fields()
    same_gradient = settings["differenced"] or np.array_equal(now["jac"], earlier.jac)
    if now["fun"] == earlier.fun and same_gradient:
        return True
    driver.maxfun -= now["nfev"]
    return False


def _agree(run: dict[str, Any], settings: dict[str, Any], keys: tuple[str, ...]) -> bool:
    before, now = run["options"], settings["options"]
    return all(np.array_equal(before.get(key, 0), now.get(key, 0)) for key in keys)
