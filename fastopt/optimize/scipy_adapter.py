"""fastopt's minimisers as a `method=` of SciPy's `minimize`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastopt.optimize.arguments import check_method
from fastopt.optimize.minimize import minimize
from fastopt.optimize.observer import wants_result


def scipy_method(method: str | None = None) -> Callable[..., Any]:
    """Return a minimiser for SciPy's ``minimize(method=...)``, ``basinhopping`` and the like.

    It takes fastopt's options, and returns SciPy's ``OptimizeResult`` with fastopt's `Status`.

    Parameters
    ----------
    method : str, optional
        As for `minimize`.

    Examples
    --------
    >>> from scipy.optimize import minimize, rosen, rosen_der
    >>> minimize(rosen, [-1.2, 1], jac=rosen_der, method=fastopt.scipy_method("lbfgs")).x.round(6)
    array([1., 1.])
    """
    return partial(_minimize, None if method is None else check_method(method))


def _minimize(
    method: str | None,
    fun: Any,
    x0: Any,
    args: Any = (),
    jac: Any = None,
    hess: Any = None,
    hessp: None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Any = None,
    **options: Any,
) -> Any:
    from scipy.optimize import OptimizeResult

    def pass_on(intermediate_result: Any) -> None:
        callback(intermediate_result=OptimizeResult(intermediate_result))

    watcher = pass_on if callback is not None and wants_result(callback) else callback
    result = minimize(
        fun, x0, args, method, jac, hess, hessp, bounds, constraints, tol, watcher, options
    )
    return OptimizeResult({key: value for key, value in result.items() if value is not None})
