"""Roots of functions of one variable."""

import operator
from collections.abc import Callable
from math import isfinite
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_double, require_finite
from _fastopt.optimize.roots import solve_each, solve_one
from fastopt.batch import BatchResult
from fastopt.native import RAISED, bind, is_native
from fastopt.optimize.result import Result
from fastopt.status import Status, warn_unconverged

__all__ = ["find_root"]

_NUMBERS = (float, int)
_MESSAGES = {
    Status.CONVERGED: "Found a root.",
    Status.MAX_ITERATIONS: "The iterations ran out. Give a bracket, or raise maxiter.",
    Status.STALLED: (
        "No root was found: |f| stops falling at x, or f changes sign there by a pole or a jump. "
        "Check that a root exists, and try another start or bracket."
    ),
    Status.NOT_FINITE: "f is NaN at the start, or inside the bracket. Stay where f is defined.",
}
_OUTCOMES = {int(status): (status, message) for status, message in _MESSAGES.items()}


def find_root(
    f: Callable[..., Any],
    x0: ArrayLike | None = None,
    fprime: Callable[..., Any] | None = None,
    *,
    x1: ArrayLike | None = None,
    bracket: Any = None,
    args: Any = (),
    tol: float | None = None,
    maxiter: int | None = None,
) -> Result:
    """Solve f(x) = 0 by Newton's method, or by the secant method if `fprime` is not given.

    Steps that take f away from zero or out of its domain are shortened. Once f has changed sign,
    the search stays inside that bracket. A pole, a jump or a near miss is not taken for a root.

    Parameters
    ----------
    f, fprime : callable
        The function ``f(x, *args)`` and its derivative. Either may be `compiled`.
    x0 : float or array_like, optional
        The start. An array holds the starts of independent equations, and `f` then gets an array.
    x1 : float or array_like, optional
        A second point to try.
    bracket : (low, high), optional
        Ends at which f differs in sign, as numbers or arrays. A bracket alone is enough.
    args : tuple
        More arguments for `f` and `fprime`.
    tol : float, optional
        An absolute error in x that is good enough. The default is full relative precision.
    maxiter : int, optional
        The most steps to take; 200 by default.

    Returns
    -------
    Result
        For an array of equations, `x`, `fun`, `success` and `status` are arrays.

    Examples
    --------
    >>> fastopt.find_root(lambda x: x**3 - 8, bracket=(0, 5)).x
    2.0
    >>> fastopt.find_root(lambda x: x * x - [4, 9], [1, 1], lambda x: 2 * x).x
    array([2., 3.])
    """
    if x1 is None and bracket is None and isinstance(x0, _NUMBERS) and isfinite(x0):
        plan: tuple[Any, ...] = (float(x0),)
    else:
        plan = _plan(x0, x1, bracket)
    if type(args) is not tuple:
        args = (args,)
    if tol is not None and not 0 <= tol < np.inf:
        raise ValueError(f"tol must be finite and not negative, not {tol}.")
    if maxiter is not None and operator.index(maxiter) < 0:
        raise ValueError(f"maxiter must not be negative, not {maxiter}.")

    # A plain call takes two microseconds, so plain functions skip even the call that binds them.
    value: Any = f if type(f) is FunctionType else _bind(f, "f", args, plan)
    plain = fprime is None or type(fprime) is FunctionType
    slope: Any = fprime if plain else _bind(fprime, "fprime", args, plan)
    solve = solve_one if type(plan[0]) is float else solve_each
    steps = 200 if maxiter is None else min(maxiter, 2**62)
    x, fun, status, nfev, njev = solve(
        value, slope, args, plan, bracket is not None, tol or 0, steps
    )

    if solve is solve_each:
        batch = BatchResult(status)
        success, message, converged = batch.success, batch.message, not status.any()
    else:
        status, message = _OUTCOMES[status]
        if value is not f and value.failed or slope is not fprime and slope.failed:
            status, message = Status.NOT_FINITE, RAISED
        success = converged = not status
        if status and status == Status.STALLED and bracket is not None and nfev == 2:
            raise ValueError(f"f has the same sign at both ends of the bracket {plan[:2]}.")
    if not converged and (maxiter is None or np.any(status > Status.MAX_ITERATIONS)):
        warn_unconverged(message)

    result = object.__new__(Result)
    result.__dict__ = {
        "x": x,
        "fun": fun,
        "success": success,
        "status": status,
        "message": message,
        "nit": nfev - len(plan) if nfev > len(plan) else 0,
        "nfev": nfev,
        "njev": njev,
    }
    return result


def _bind(function: Any, name: str, args: tuple[Any, ...], plan: tuple[Any, ...]) -> Any:
    """A compiled function as a C pointer, and any other as it is."""
    if not is_native(function):
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}.")
        return function
    if type(plan[0]) is not float:
        return bind(function, "scalar", [0.0] * len(args))  # filled in for each equation
    if any(map(np.ndim, args)):
        raise ValueError("Arrays in args belong to many equations: give an array of starts too.")
    return bind(function, "scalar", args)


def _plan(x0: Any, x1: Any, bracket: Any) -> tuple[Any, ...]:
    """The points to try first, as floats or as arrays of one shape."""
    if isinstance(x0, tuple):
        raise TypeError("x0 is a tuple. Use bracket= for an interval, or a list for many starts.")
    if x0 is None and (bracket is None or x1 is not None):
        raise TypeError("find_root needs x0 or a bracket, and x1 needs x0.")
    if bracket is not None and (not hasattr(bracket, "__len__") or len(bracket) != 2):
        raise ValueError("bracket must be a pair (low, high).")

    given = {} if bracket is None else {"bracket[0]": bracket[0], "bracket[1]": bracket[1]}
    if x0 is not None:
        given["x0"] = x0
    if x1 is not None:
        given["x1"] = x1
    plan = tuple(map(_point, given.values(), given))
    if np.ndarray in map(type, plan):
        plan = tuple(map(np.ascontiguousarray, np.broadcast_arrays(*plan)))

    if x1 is not None and np.any(plan[-1] == plan[-2]):
        raise ValueError("x1 must differ from x0.")
    for point in plan[2:] if bracket is not None else ():
        if np.any((point < np.minimum(*plan[:2])) | (point > np.maximum(*plan[:2]))):
            raise ValueError("The start lies outside the bracket.")
    return plan


def _point(point: Any, name: str) -> Any:
    if isinstance(point, _NUMBERS) and isfinite(point):
        return float(point)
    array = as_double(point, name)
    require_finite(array, name)
    return array if array.ndim else float(array)
