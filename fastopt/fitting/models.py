"""A model `f(xdata, *parameters)`: its parameters, its points, and its residuals."""

import inspect
from typing import Any

import numpy as np

from _fastopt.arrays import as_double
from _fastopt.fitting.residuals import NativeResiduals, PythonModel, Residuals
from fastopt.fitting.settings import Bounds, read_bounds
from fastopt.native import bind_model, is_native, is_pointwise


def named_parameters(f: Any) -> list[str]:
    """The positional arguments of `f` after the first, as far as its signature shows them."""
    try:
        parameters = inspect.signature(f).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][1:]


def default_start(f: Any, bounds: Any) -> tuple[np.ndarray, Bounds | None]:
    """SciPy's start, of ones or of points inside the bounds, and those bounds."""
    n = len(named_parameters(f))
    if n == 0:
        raise ValueError("The signature of f does not show how many parameters it has. Give p0.")
    start = np.ones(n)
    limits = read_bounds(bounds, n)
    if limits is not None:
        for j, (low, high) in enumerate(zip(*limits, strict=True)):
            if np.isfinite(low):
                start[j] = low / 2 + high / 2 if np.isfinite(high) else low + 1
            elif np.isfinite(high):
                start[j] = high - 1
    return start, limits


def read_points(f: Any, xdata: Any, name: str = "xdata") -> Any:
    """A float64 copy of an array, list or series. Any other object goes to the model as it is."""
    if (
        isinstance(xdata, (np.ndarray, list, tuple, range, int, float))
        or (hasattr(xdata, "__array__") and hasattr(xdata, "dtype"))
        or is_native(f)
    ):
        return as_double(xdata, name).copy()
    return xdata


def model_residuals(f: Any, jac: Any, xdata: Any, n: int, shape: tuple[int, ...]) -> Residuals:
    """The values of the model, which have this shape, without Python if it is compiled."""
    if not is_native(f) or not (jac is None or is_native(jac)):
        if not (callable(f) and (jac is None or callable(jac))):
            raise TypeError("f and jac must be functions, and a LowLevelCallable needs its like.")
        return PythonModel(f, jac, (xdata,), n, shape)

    # The points of an image become one axis, after the axis of coordinates if there is one.
    extra = xdata.ndim - len(shape)
    if extra not in (0, 1) or xdata.shape[extra:] != shape:
        raise ValueError(
            f"xdata has shape {xdata.shape}, but a compiled model of data with shape {shape} "
            "needs that shape, or one more axis before it for the coordinates."
        )
    points = xdata.reshape(*xdata.shape[:extra], -1)
    function = bind_model(f, "model", points, n)
    assert function is not None
    derivative = bind_model(jac, "model_gradient", points, n)
    return NativeResiduals(function, derivative, n, is_pointwise(f, points, n))


def require_positive(sigma: np.ndarray) -> None:
    if np.count_nonzero(sigma <= 0):
        place = np.argwhere(np.atleast_1d(sigma) <= 0)[0].tolist()
        raise ValueError(f"sigma{place} is {np.atleast_1d(sigma)[*place]}, but must be positive.")
