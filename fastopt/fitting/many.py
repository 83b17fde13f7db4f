"""`curve_fit_many` and `minimize_many`: small problems, one after another on each thread."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _fastopt.arrays import as_double, require_finite
from _fastopt.fitting.batch import FitWorker, MinimizeWorker, Worker, solve_range
from _fastopt.threads import get_num_threads
from fastopt.batch import BatchResult, run_batch, warn_failures
from fastopt.fitting.models import default_start, model_residuals, require_positive
from fastopt.fitting.settings import make_fitter, read_bounds, read_jacobian, require_inside
from fastopt.native import call_on_points, is_native
from fastopt.status import Status


def curve_fit_many(
    f: Callable[..., Any],
    xdata: Any,
    Y: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    *,
    bounds: Any = None,
    jac: Any = None,
    progress: bool = False,
    **options: Any,
) -> BatchResult:
    """Fit one model to each row of `Y`, as `curve_fit` would.

    A `compiled` model runs on all threads, and a Python one on one. A row that fails, or whose
    data are not finite, does not affect the others, and the batch gives one `ConvergenceWarning`.

    Parameters
    ----------
    f : callable
        The model ``f(x, *parameters)``.
    xdata : array_like
        The points: (m,), or (k, m) for k coordinates. With the batch's axes in front, each fit has
        its own. An array with the shape of `Y` is read that way, and a tuple is always coordinates.
    Y : array_like
        (batch, m). The batch may have several axes, as an image has.
    p0 : array_like, optional
        The start: (n,), or (batch, n).
    sigma : float or array_like, optional
        The standard deviations of the observations: anything that broadcasts to `Y`.
    absolute_sigma, bounds, jac, **options
        As in `curve_fit`, except that there is no `callback`.
    progress : bool
        Show a progress bar (needs tqdm).

    Returns
    -------
    BatchResult
        With `x`, `se`, `cov`, `cost`, `success`, `status`, `nit` and `nfev` for each row. `se` is
        infinite for a parameter that the row does not determine, and NaN where the fit failed.

    Examples
    --------
    >>> t = np.linspace(0, 2, 20)
    >>> Y = np.exp(-np.outer([0.5, 1.0, 2.0], t))
    >>> fits = fastopt.curve_fit_many(lambda t, rate: np.exp(-rate * t), t, Y, [1.0])
    >>> fits.x.round(6).ravel(), fits.success
    (array([0.5, 1. , 2. ]), array([ True,  True,  True]))
    """
    y = as_double(Y, "Y")
    if y.ndim < 2 or y.shape[-1] == 0:
        raise ValueError(f"Y must have shape (batch, m) with m > 0, not {y.shape}.")
    batch, m = y.shape[:-1], y.shape[-1]
    if p0 is None:
        start, limits = default_start(f, bounds)
    else:
        start = _read_starts(p0, "p0")
        limits = read_bounds(bounds, start.shape[-1])
        require_inside(start, limits, "p0")
    n = start.shape[-1]
    x, point_shape = _read_points(xdata, y.shape)
    if sigma is not None:
        sigma = as_double(sigma, "sigma")
        require_positive(sigma)
        if sigma.ndim < 2:
            require_finite(sigma, "sigma")
        sigma = _rows(sigma, batch, (m,), "sigma")
    jac = read_jacobian(jac)
    if options.get("callback") is not None:
        raise TypeError("curve_fit_many takes no callback. Use progress=True to watch it.")

    arrays = _outputs(math.prod(batch), x=n, value=1, se=n, cov=n * n)
    arrays["x0"] = _rows(start, batch, (n,), "p0")
    arrays["data"] = _rows(x, batch, point_shape, "xdata")
    arrays["y"] = y.reshape(-1, m)
    arrays["sigma"] = sigma

    def worker(points: np.ndarray) -> Worker:
        residuals = model_residuals(f, jac, points, n, (m,))
        return FitWorker(make_fitter(residuals, limits, absolute_sigma, **options), arrays)

    native = is_native(f) and (jac is None or is_native(jac))
    if not native and callable(f):
        f = functools.partial(call_on_points, f)
    with np.errstate(all="ignore"):
        _solve(worker, native and not callable(options.get("loss")), arrays, point_shape, progress)
    result = _result(arrays, batch, x=(n,), se=(n,), cov=(n, n), cost=())
    warn_failures(result, expected=(Status.MAX_EVALUATIONS,))
    return result


def minimize_many(
    fun: Callable[..., Any],
    X0: Any,
    *,
    data: Any = None,
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    bounds: Any = None,
    tol: float | None = None,
    options: dict[str, Any] | None = None,
    progress: bool = False,
) -> BatchResult:
    """Minimise one function from many starts, or on many rows of data, as `minimize` would.

    `compiled` functions run on all threads, and Python ones on one. A problem that fails, or whose
    data are not finite, does not affect the others, and the batch gives one `ConvergenceWarning`.

    Parameters
    ----------
    fun : callable
        ``fun(x)``, or ``fun(x, data[i])`` for problem i.
    X0 : array_like
        The starts, (batch, n). With `data`, one start (n,) may serve every problem.
    data : array_like, optional
        Its first axis is the batch. It is read as float64.
    method, jac, hess, bounds, tol, options
        As in `minimize`.
    progress : bool
        Show a progress bar (needs tqdm).

    Returns
    -------
    BatchResult
        With `x`, `fun`, `success`, `status`, `nit` and `nfev` for each problem.

    Examples
    --------
    >>> def distance(x, row):
    ...     return ((x[0] - row) ** 2).sum()
    >>> fastopt.minimize_many(distance, [0.0], data=[[1, 2, 6], [4, 5, 9]]).x.round(6)
    array([[3.],
           [6.]])
    """
    from fastopt.optimize.assemble import assemble

    start = _read_starts(X0, "X0")
    rows = None if data is None else as_double(data, "data")
    if rows is not None and rows.ndim == 0:
        raise ValueError("data must have a first axis, with an item for each problem.")
    if rows is None and start.ndim < 2:
        raise ValueError(f"X0 must have shape (batch, n), not {start.shape}.")
    batch = start.shape[:-1] if rows is None else rows.shape[:1]
    row_shape = () if rows is None else rows.shape[1:]
    n = start.shape[-1]

    arrays = _outputs(math.prod(batch), x=n, value=1)
    arrays["x0"] = _rows(start, batch, (n,), "X0")
    arrays["data"] = None if rows is None else _rows(rows, batch, row_shape, "data")

    def worker(row: np.ndarray) -> Worker:
        args = () if rows is None else (row[()],)
        driver = assemble(fun, n, args, method, jac, hess, bounds, tol, options)
        return MinimizeWorker(driver, arrays)

    native = is_native(fun) and all(is_native(f) or not callable(f) for f in (jac, hess))
    _solve(worker, native, arrays, row_shape, progress)
    result = _result(arrays, batch, x=(n,), fun=())
    budgets = {"maxiter": Status.MAX_ITERATIONS, "maxfun": Status.MAX_EVALUATIONS}
    warn_failures(result, tuple(budgets[key] for key in options or () if key in budgets))
    return result


def _read_starts(starts: Any, name: str) -> np.ndarray:
    array = np.atleast_1d(as_double(starts, name))
    if array.shape[-1] == 0:
        raise ValueError(f"{name} has no variables: its shape is {array.shape}.")
    if array.ndim == 1:
        require_finite(array, name)
    return array


def _read_points(xdata: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, ...]]:
    """The points, and the shape that one fit's have."""
    x = as_double(xdata, "xdata")
    if isinstance(xdata, tuple) and x.ndim > 1:
        x = np.moveaxis(x, 0, -2)
        point_shape = x.shape[-2:]
    else:
        point_shape = x.shape[-1:] if x.shape == shape else x.shape[-2:]
    if point_shape[-1:] != shape[-1:]:
        raise ValueError(f"xdata has shape {x.shape}, but each row of Y has {shape[-1]} points.")
    if x.shape == point_shape:
        require_finite(x, "xdata")
    return x, point_shape


def _rows(array: np.ndarray, batch: tuple[int, ...], item: tuple[int, ...], name: str) -> Any:
    """A contiguous row for each problem, without copies of one that they all share."""
    size = (math.prod(batch), math.prod(item))
    try:
        if array.ndim <= len(item):
            return np.broadcast_to(np.broadcast_to(array, item).flatten(), size)
        return np.ascontiguousarray(np.broadcast_to(array, batch + item)).reshape(size)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, not {item} or {batch + item}.") from None


def _outputs(count: int, **widths: int) -> dict[str, Any]:
    """The result's arrays, filled as for problems that cannot start."""
    arrays: dict[str, Any] = {key: np.full((count, width), np.nan) for key, width in widths.items()}
    arrays["status"] = np.full(count, Status.NOT_FINITE, dtype=np.intc)
    arrays["nit"] = np.zeros(count, np.int64)
    arrays["nfev"] = np.zeros(count, np.int64)
    return arrays


def _solve(
    worker: Callable[[np.ndarray], Worker],
    native: bool,
    arrays: dict[str, Any],
    item: tuple[int, ...],
    progress: bool,
) -> None:
    """Run the batch. `worker(data)` makes a worker for problems with data of that shape."""
    count, data = len(arrays["status"]), arrays["data"]
    if native:
        threads = max(1, min(count, get_num_threads()))
        workers = tuple(worker(np.zeros(item)) for _ in range(threads))
        run_batch(functools.partial(solve_range, workers), count, progress)
        return

    def solve(start: int, stop: int) -> None:
        for index in range(start, stop):
            worker(np.zeros(item) if data is None else data[index].reshape(item).copy()).run(index)

    run_batch(solve, count, progress)


def _result(arrays: dict[str, Any], batch: tuple[int, ...], **items: Any) -> BatchResult:
    shaped = {
        name: arrays.get(name, arrays["value"]).reshape(batch + item)
        for name, item in {**items, "nit": (), "nfev": ()}.items()
    }
    return BatchResult(arrays["status"].reshape(batch), **shaped)
