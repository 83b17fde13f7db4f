"""Put a driver together from the arguments of `minimize`."""

import warnings
from collections.abc import Mapping
from typing import Any

from _fastopt.optimize.differences import Differences
from _fastopt.optimize.driver import Driver
from _fastopt.optimize.function import Function
from _fastopt.optimize.objective import Objective
from _fastopt.optimize.rule import ScaleFree
from fastopt.native import bind
from fastopt.optimize.arguments import (
    check_bounds,
    check_method,
    check_options,
    check_tolerance,
)
from fastopt.optimize.methods import METHODS, make_parts

# Beyond this size BFGS's n² work an iteration outweighs the evaluations that it saves.
_LARGEST_DENSE = 100
_SCHEMES = ("2-point", "3-point")


def assemble(
    fun: Any,
    n: int,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    bounds: Any = None,
    tol: float | None = None,
    options: Mapping[str, Any] | None = None,
) -> Driver:
    """Check the arguments of `minimize` and return a driver, which can be run many times."""
    return build(fun, args, jac, hess, plan(fun, n, method, hess, bounds, tol, options))


def plan(
    fun: Any,
    n: int,
    method: str | None,
    hess: Any,
    bounds: Any,
    tol: float | None,
    options: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """Return the checked settings of a run: its size, method, box and options."""
    if options is not None and not isinstance(options, (dict, Mapping)):
        raise TypeError(f"options must be a dictionary, not {options!r}.")
    box = None if bounds is None else check_bounds(bounds, n)
    if method is not None:
        method = check_method(method)
    elif hess is not None or (isinstance(fun, Objective) and fun.has_hessian):
        method = "newton"
    elif box or (options and "maxcor" in options):
        method = "lbfgs"
    else:
        method = "bfgs" if n <= _LARGEST_DENSE or (options and "form" in options) else "lbfgs"

    if box and not METHODS[method].takes_bounds:
        raise ValueError(f"{method} cannot honour bounds. Use method='lbfgs' or 'newton'.")
    if hess is not None and method != "newton":
        warnings.warn(f"{method} does not use hess.", RuntimeWarning, stacklevel=4)

    checked = check_options(options, method) if options else {}
    if "eps" in checked and checked["eps"].shape not in ((), (1,), (n,)):
        raise ValueError(f"eps must be one step or {n}, but has shape {checked['eps'].shape}.")
    if tol is not None:
        for key in ("gtol", "ftol") if method == "lbfgs" else ("gtol",):
            checked.setdefault(key, check_tolerance(tol, "tol"))
    return {"n": n, "method": method, "box": box, "options": checked}


def build(fun: Any, args: Any, jac: Any, hess: Any, settings: dict[str, Any]) -> Driver:
    """Return the driver for a function and the settings from `plan`."""
    n, box, options = settings["n"], settings["box"], settings["options"]
    name = settings["method"]
    objective: Objective
    objective, natives = (
        (fun, []) if isinstance(fun, Objective) else make_function(fun, n, args, jac, hess)
    )
    differenced_hessian = name == "newton" and not objective.has_hessian
    if not objective.has_gradient:
        # Forward differences are too rough to difference again.
        central = jac == "3-point" or differenced_hessian
        objective = Differences(objective, central, options.get("eps"), *box or ())

    # Neither a few pairs nor a differenced Hessian can follow a very narrow valley, so the step
    # is measured now and then, at a small share of their cost.
    period = 2 * n + 20 if name == "lbfgs" else 10 if differenced_hessian else 0
    patient = "gtol" in options or "ftol" in options
    rule = ScaleFree(n, box is not None, "step" in options, patient, period)
    driver = Driver(objective, *make_parts(name, n, box is not None, options), rule, *box or ())
    driver.natives = tuple(natives)
    for key in ("maxiter", "maxfun", "gtol", "ftol"):
        if key in options:
            setattr(driver, key, options[key])
    return driver


def make_function(fun: Any, n: int, args: Any, jac: Any, hess: Any) -> tuple[Function, list[Any]]:
    """Return the caller's functions as an objective, and those of them that are compiled."""
    if isinstance(jac, str) and jac not in _SCHEMES:
        raise ValueError(f"jac must be a function, True, '2-point' or '3-point', not {jac!r}.")
    if isinstance(hess, str) and hess not in _SCHEMES:
        raise ValueError(f"hess must be a function, '2-point' or '3-point', not {hess!r}.")
    if not isinstance(args, tuple):
        args = (args,)
    natives = []

    def prepare(function: Any, role: str, name: str) -> Any:
        if (native := bind(function, role, args)) is not None:
            natives.append(native)
            return native
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}.")
        return function

    joint = jac is True
    fun = prepare(fun, "value_and_gradient" if joint else "value", "fun")
    jac = None if joint or _is_absent(jac) else prepare(jac, "gradient", "jac")
    hess = None if _is_absent(hess) else prepare(hess, "hessian", "hess")
    return Function(n, fun, jac, hess, args, joint), natives


def _is_absent(derivative: Any) -> bool:
    return derivative is None or derivative is False or isinstance(derivative, str)
