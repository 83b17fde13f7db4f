"""`least_squares`: minimise ½ Σ ρ(rᵢ(x)²)."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from _fastopt.fitting.residuals import PythonResiduals
from fastopt.fitting.messages import explain
from fastopt.fitting.settings import (
    make_fitter,
    read_bounds,
    read_jacobian,
    read_start,
    require_inside,
)
from fastopt.optimize.result import Result
from fastopt.status import Status, warn_unconverged


def least_squares(
    fun: Callable[..., Any],
    x0: Any,
    jac: Any = None,
    *,
    bounds: Any = None,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    loss: str | Callable[..., Any] = "linear",
    f_scale: float = 1.0,
    **options: Any,
) -> Result:
    """Minimise a sum of squared residuals by Levenberg-Marquardt.

    The result does not depend on the units of the parameters. There may be fewer residuals than
    parameters.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args, **kwargs)`` returns the m residuals.
    x0 : array_like
        The n starting values.
    jac : callable, optional
        Returns the m by n Jacobian. By default it is found by differences.
    bounds : (lower, upper) or scipy.optimize.Bounds, optional
        Each side is a number or n numbers. Equal bounds fix a parameter.
    args, kwargs : optional
        Passed to `fun` and `jac`.
    loss : {"linear", "soft_l1", "huber", "cauchy", "arctan"} or callable
        The cost is ``0.5 * f_scale**2 * sum(loss((r / f_scale)**2))``, as in SciPy. A function
        takes an array z and returns three rows: the loss and its first two derivatives.
    f_scale : float
        The size of residual at which a robust loss begins to discount.

    Other Parameters
    ----------------
    callback : callable, optional
        Called after each iteration as ``callback(x)``, or as ``callback(intermediate_result)``
        with `x`, `cost`, `fun`, `nit` and `nfev`. It may raise `StopIteration`.
    ftol, xtol, gtol : float, optional
        SciPy's tests, to stop earlier than the default rule, which is free of scale.
    max_nfev, maxfev : int, optional
        A hard limit on the calls of `fun`, those for differences included.
    method : {"lm", "trf", "dogbox"}, optional
        Accepted for SciPy's sake. All three run the same algorithm.
    x_scale : "jac" or array_like, optional
        Accepted for SciPy's sake. The scales always come from the Jacobian.

    Returns
    -------
    Result
        With `x`, `cost`, `fun` (the residuals), `jac`, `grad`, `optimality`, `active_mask`, `cov`,
        `se`, `rank` and `undetermined`, the indices of the parameters that the residuals leave
        open, whose `se` is infinite. Test `success`: status 0 is a success here and a failure in
        SciPy.

    Examples
    --------
    >>> t = np.arange(6.0)
    >>> result = fastopt.least_squares(lambda p: p[0] * np.exp(-p[1] * t) - 2 * 0.5**t, [1, 1])
    >>> result.success, result.x.round(6)
    (True, array([2.      , 0.693147]))
    """
    start = read_start(x0, "x0")
    limits = read_bounds(bounds, len(start))
    require_inside(start, limits, "x0")
    jac = read_jacobian(jac)
    if not callable(fun):
        raise TypeError(f"fun must be callable from Python, not a {type(fun).__name__}.")
    args = tuple(args) if isinstance(args, (tuple, list)) else (args,)
    if kwargs:
        fun = functools.partial(fun, **kwargs)
        jac = jac and functools.partial(jac, **kwargs)

    # A trial that overflows is only a step that was too long.
    with np.errstate(all="ignore"):
        first = fun(start.copy(), *args)
        if first is None or np.size(first) == 0:
            raise ValueError(f"fun must return at least one residual, not {first!r}.")
        residuals = PythonResiduals(fun, jac, args, len(start), np.shape(first), first)
        fitter = make_fitter(residuals, limits, False, loss=loss, f_scale=f_scale, **options)
        status = Status(fitter.run(start))

    fields = fitter.fields()
    x = fields["x"]
    result = Result(
        message=explain(fitter, status),
        success=status == Status.CONVERGED,
        status=status,
        **fields,
        jac=fitter.jacobian(),
        grad=fitter.driver.fields()["jac"],
        optimality=fitter.driver.state.point()[2],
        active_mask=(x >= limits[1]) * 1 - (x <= limits[0]) if limits else np.zeros(len(x), int),
    )
    if status not in (Status.CONVERGED, Status.MAX_EVALUATIONS, Status.STOPPED):
        warn_unconverged(result.message)
    return result
