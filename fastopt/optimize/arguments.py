"""Checks of the options and bounds that `minimize` is given."""

import math
import sys
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _fastopt.arrays import as_double
from fastopt.optimize.methods import METHODS

Box = tuple[NDArray[np.float64], NDArray[np.float64]]

_SHARED = ("maxiter", "maxfun", "maxls", "eps", "disp", "gtol", "ftol")
_OPTIONS_OF = {name: {*_SHARED, *entry.own_options} for name, entry in METHODS.items()}
_SPELLINGS = {"l-bfgs-b": "lbfgs", "l-bfgs": "lbfgs"}


def check_method(method: Any) -> str:
    """Return the method's own name."""
    if not isinstance(method, str):
        raise TypeError(f"method must be a name such as 'bfgs', not {method!r}.")
    name = _SPELLINGS.get(method.lower(), method.lower())
    if name not in _OPTIONS_OF:
        raise ValueError(f"Unknown method {method!r}.{_suggest(name, _OPTIONS_OF)}")
    return name


def check_options(options: Mapping[str, Any], method: str) -> dict[str, Any]:
    """Return the options that are set, as plain numbers and strings."""
    checked = {}
    for key, value in options.items():
        if key not in _OPTIONS_OF[method]:
            if owners := [name for name, keys in _OPTIONS_OF.items() if key in keys]:
                raise ValueError(f"The option {key!r} is for {', '.join(owners)}, not {method}.")
            raise ValueError(f"Unknown option {key!r}.{_suggest(str(key), _OPTIONS_OF[method])}")
        if value is not None:
            checked[key] = _CHECKS[key](value, key)
    return checked


def check_bounds(bounds: Any, n: int) -> Box | None:
    """Return the lower and the upper bounds, or None if none is finite."""
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        lower, upper = _limits(bounds.lb, -math.inf), _limits(bounds.ub, math.inf)
    else:
        pairs = np.asanyarray(bounds if isinstance(bounds, np.ndarray) else _table(bounds))
        if pairs.shape[-1:] != (2,) or pairs.ndim > 2:
            raise ValueError(
                f"bounds must be a (lower, upper) pair for each of the {n} variables, or a "
                f"scipy.optimize.Bounds, but has shape {pairs.shape}."
            )
        lower, upper = _limits(pairs[..., 0], -math.inf), _limits(pairs[..., 1], math.inf)
    if not {lower.shape, upper.shape} <= {(), (1,), (n,)}:
        raise ValueError(f"There are {max(lower.size, upper.size)} bounds for {n} variables.")

    box = np.empty((2, n))
    box[0], box[1] = lower, upper
    lower, upper = box
    valid = (lower <= upper) & (lower < math.inf) & (upper > -math.inf)
    if not valid.all():
        i = valid.argmin()
        raise ValueError(f"bounds[{i}] is ({lower[i]}, {upper[i]}), which holds no number.")
    return None if np.isinf(box).all() else (lower, upper)


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number, which may be written as a float such as 1e4 or infinity."""
    if type(value) is not int:
        value = min(_number(value, name), sys.maxsize)
    if not value >= least or value % 1:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return min(int(value), sys.maxsize)


def check_init_scale(value: Any, name: str = "init_scale") -> float:
    """Return the multiple of the identity, or 0 for "auto"."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"{name} must be 'auto' or a positive number, not {value!r}.")
        return 0.0
    return _positive(value, name)


def check_form(value: Any, name: str = "form") -> str:
    if value not in ("inverse", "direct"):
        raise ValueError(f"{name} must be 'inverse' or 'direct', not {value!r}.")
    return str(value)


def check_tolerance(value: Any, name: str) -> float:
    if not _number(value, name) >= 0:
        raise ValueError(f"{name} must be zero or more, not {value!r}.")
    return float(value)


def _table(bounds: Any) -> Any:
    pairs = list(bounds)
    try:
        return np.array(pairs) if pairs else np.empty((0, 2))
    except ValueError:
        # A limit may be an array of one number, as SciPy allows.
        return np.array([[np.asarray(limit).item() for limit in pair] for pair in pairs])


def _limits(values: Any, missing: float) -> NDArray[np.float64]:
    values = np.asanyarray(values)
    if values.dtype == object:
        values = np.where(np.equal(values, np.array(None)), missing, values)
    return as_double(values, "bounds")


def _suggest(word: str, choices: Any) -> str:
    from difflib import get_close_matches

    near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, choices, 1))
    return f"{near} The choices are {', '.join(sorted(choices))}."


def _number(value: Any, name: str) -> float:
    if not isinstance(value, (float, Real)) and not (
        np.ndim(value) == 0 and hasattr(value, "item")
    ):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    return float(value)


def _positive(value: Any, name: str) -> float:
    if not 1e-300 < _number(value, name) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}.")
    return float(value)


def _momentum(value: Any, name: str) -> float:
    if not 0 <= _number(value, name) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    return float(value)


def _steps(value: Any, name: str) -> NDArray[np.float64]:
    steps = as_double(value, name).copy()
    if not ((steps > 0) & (steps < math.inf)).all():
        raise ValueError(f"{name} must be positive and finite, not {value!r}.")
    return steps


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "maxiter": lambda value, name: check_count(value, name, 0),
    "maxfun": lambda value, name: check_count(value, name, 0),
    "maxls": lambda value, name: min(check_count(value, name), 1000),
    "maxcor": check_count,
    "eps": _steps,
    "disp": lambda value, name: bool(value),
    "gtol": check_tolerance,
    "ftol": check_tolerance,
    "step": _positive,
    "momentum": _momentum,
    "form": check_form,
    "init_scale": check_init_scale,
}
