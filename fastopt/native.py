"""Compiled functions: the `compiled` decorator, and `bind`, which turns one into a C pointer."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _fastopt.optimize.native import Native, open_capsule
from fastopt.extras import require

__all__ = ["compiled"]

SIGNATURE = "int (double *, intptr_t, double *, intptr_t, double *, void *)"
RAISED = (
    "The compiled function raised an exception, or returned the wrong number of values. "
    "Call it from Python to see which."
)


class Compiled:
    """A function that the solvers call as machine code. Made by `compiled`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = getattr(function, "py_func", function)
        functools.update_wrapper(self, self.py_func)
        # NumPy's error model makes 1 / 0 an infinite trial, which a solver steps back from.
        jit = require("numba").njit(error_model="numpy", boundscheck=True)
        self.jitted = jit(self.py_func)
        self.entries: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return call_on_points(self.py_func, *args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.jitted,)

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled function call another."""
        return self.jitted._numba_type_

    def address(self, role: str, *layout: Any) -> int:
        """The C entry point for one role and layout of arguments, compiled on first use."""
        key = (role, *layout)
        if key not in self.entries:
            from fastopt.numba_entries import compile_entry

            self.entries.setdefault(key, compile_entry(self.jitted, role, *layout))
        return int(self.entries[key].address)


def compiled(function: Callable[..., Any]) -> Compiled:
    """Compile an objective or a model with numba, so that solvers call it without Python.

    The function is compiled on its first use in `minimize`, `find_root`, `curve_fit`,
    `minimize_many` or `curve_fit_many`, and stays callable from Python. A model may be written
    for one point, with `math` functions and `if`.

    Parameters
    ----------
    function : callable
        A function that numba can compile. Its array arguments are read-only.

    Returns
    -------
    callable
        The same function. A solver raises `TypeError` if its arguments or its result do not suit
        the call, and ends with `Status.NOT_FINITE` if it raises.

    Examples
    --------
    >>> import math, fastopt
    >>> @fastopt.compiled
    ... def decay(t, a, b):
    ...     return a * math.exp(-b * t)
    >>> decay(0.0, 2.0, 0.5)
    2.0
    """
    return Compiled(function)


def call_on_points(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Call `function`; if it is written for one point and given an array, call it on each."""
    try:
        return function(*args, **keywords)
    except (TypeError, ValueError) as error:
        if not args or not isinstance(args[0], np.ndarray) or args[0].size == 0:
            raise
        try:
            return np.array([function(point, *args[1:], **keywords) for point in args[0].T])
        except (TypeError, IndexError):
            raise error from None


def is_native(fun: object) -> bool:
    """Whether `fun` is `compiled` or a `scipy.LowLevelCallable`."""
    if not isinstance(fun, tuple):  # which a LowLevelCallable is: SciPy need not be imported
        return isinstance(fun, Compiled)
    from scipy import LowLevelCallable

    return isinstance(fun, LowLevelCallable)


def bind(fun: Any, role: str, args: Sequence[Any] = ()) -> Native | None:
    """`fun(x, *args)` as a C pointer, or None if `fun` is a plain Python function.

    `role` is "value", "gradient", "hessian", "value_and_gradient" or "scalar". The arguments are
    copied one after another into `data`, eight bytes an entry.
    """
    if not is_native(fun):
        return None
    keep_integers = isinstance(fun, Compiled) and role != "scalar"
    arrays = [_as_words(arg, index, keep_integers) for index, arg in enumerate(args)]
    data = np.concatenate([np.empty(0), *(a.reshape(-1).view(np.float64) for a in arrays)])
    shapes = np.array([size for a in arrays for size in a.shape], dtype=np.intp)
    layout = tuple((a.dtype.name, a.ndim) for a in arrays)
    return _native(fun, role, (layout,), data, data.size, shapes)


def bind_model(fun: Any, role: str, xdata: Any, count: int) -> Native | None:
    """`fun(xdata, *parameters)` as a C pointer, or None; `role` is "model" or "model_gradient"."""
    if not is_native(fun):
        return None
    data = np.ascontiguousarray(xdata, dtype=np.float64)
    if data.ndim > 2:
        raise ValueError(f"xdata must be (m,) or (k, m) for a compiled model, not {data.shape}.")
    return _native(fun, role, (data.shape[:-1], count), data, data.shape[-1], np.empty(0, np.intp))


def is_pointwise(fun: Any, xdata: np.ndarray, count: int) -> bool:
    """Whether a bound model may be called on any stretch of its points, which have one axis."""
    if not isinstance(fun, Compiled) or xdata.ndim != 1:
        return False
    return bool(fun.entries["model", (), count].pointwise)


def _as_words(arg: Any, index: int, keep_integers: bool) -> np.ndarray:
    array = np.asarray(arg)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"args[{index}] is a {type(arg).__name__} of {array.dtype}: a compiled function takes "
            "only real numbers and arrays of them."
        )
    return array.astype(np.int64 if keep_integers and array.dtype.kind != "f" else np.float64)


def _native(
    fun: Any, role: str, layout: tuple[Any, ...], data: np.ndarray, m: int, shapes: np.ndarray
) -> Native:
    if isinstance(fun, Compiled):
        function, user_data = fun.address(role, *layout), shapes.ctypes.data
    elif _canonical(fun.signature) == _canonical(SIGNATURE):
        function, user_data = open_capsule(tuple.__getitem__(fun, 0))
    else:
        raise TypeError(f"A LowLevelCallable must be '{SIGNATURE}', not '{fun.signature}'.")
    return Native(function, user_data, data.ctypes.data, m, (fun, data, shapes))


def _canonical(signature: str) -> str:
    """One spelling of a C signature: ctypes, cffi and Cython each name the index type their way."""
    names = ["intptr_t", "npy_intp", "Py_ssize_t", "ssize_t", "ptrdiff_t", "long ?long", "int64_t"]
    if np.dtype("long").itemsize == np.dtype(np.intp).itemsize:
        names.append("long")
    signature = re.sub(rf"\b({'|'.join(names)})\b", "intptr_t", signature)
    return re.sub(r"\bconst\b|\s", "", signature)
