"""C entry points around a numba function. Imported on first use, as numba is an extra.

Each role is a few lines of source inside one template, which gives the C signature and turns an
exception into a failure.
"""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import literal_unroll, types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload

TEMPLATE = """
def body(x, n, data, m, out, shapes):
    {}

def entry(x, n, data, m, out, shapes):
    try:
        return body(x, n, data, m, out, shapes)
    except Exception:
        return 0
"""
ROLES = {
    "scalar": "return store_one(f(x[0], {args}), out, 0)",
    "value": "return store_one(f({x}, {args}), out, 0)",
    "gradient": "return store(f({x}, {args}), out, 0, 1, n)",
    "hessian": "return store(f({x}, {args}), out, 0, 1, n * n)",
    "value_and_gradient": """value, gradient = f({x}, {args})
    return store_one(value, out, 0) and store(gradient, out, 1, 1, n)""",
}
EACH_POINT = """parameters = ({parameters})
    for i in range(m):
        if not {store}(f({point}, *parameters), out, i{layout}):
            return False
    return True"""
ALL_POINTS = "return store(np.transpose(f({points}, {parameters})), out, 0, 1, {count} * m)"

DOUBLES = types.CPointer(types.float64)
ENTRY = types.intc(DOUBLES, types.intp, DOUBLES, types.intp, DOUBLES, types.CPointer(types.intp))


class Entry(NamedTuple):
    cfunc: Any
    address: int
    pointwise: bool  # it calls a model on one point at a time


def compile_entry(jitted: Any, role: str, *layout: Any) -> Entry:
    """A cfunc that calls `jitted` in one role. Raises TypeError if the two do not suit."""
    pointwise = role not in ROLES and not _needs_all_points(jitted.py_func, *layout)
    if role in ROLES:
        body = ROLES[role].format(x="frozen(carray(x, n))", args=_arguments(*layout))
    else:
        body = _model(EACH_POINT if pointwise else ALL_POINTS, role, *layout)
    names = {**globals(), "f": jitted, "carray": numba.carray}
    exec(TEMPLATE.format(body), names)
    names["body"] = numba.njit(names["body"], error_model="numpy")
    try:
        entry: Any = numba.cfunc(ENTRY)(names["entry"])
    except (NumbaError, TypeError) as error:
        raise TypeError(
            f"{jitted.__name__}{inspect.signature(jitted.py_func)} cannot be compiled as "
            f"{_expected(role, *layout)}. numba's reason is above."
        ) from error
    return Entry(entry, entry.address, pointwise)


def _expected(role: str, *layout: Any) -> str:
    if role in ROLES:
        given = f"x and {len(layout[0])} more arguments"
    else:
        given = f"a point and {layout[1]} parameters"
    result = "a real number" if role in ("scalar", "value", "model") else role.replace("_", " ")
    return f"a function of {given} that returns {result}"


def _arguments(layout: tuple[tuple[str, int], ...]) -> str:
    """Source for the arguments that lie one after another in `data`."""
    sources = []
    start = "0"
    axis = 0
    for dtype, ndim in layout:
        shape = [f"shapes[{axis + k}]" for k in range(ndim)] or ["1"]
        array = f"carray(skip(data, {start}), ({', '.join(shape)},), np.{dtype})"
        sources.append(f"frozen({array})" if ndim else f"{array}[0]")
        start += " + " + " * ".join(shape)
        axis += ndim
    return ", ".join(sources)


def _model(source: str, role: str, rows: tuple[int, ...], count: int) -> str:
    """Source that evaluates a model, or its gradient, at m points of one or `rows` coordinates."""
    fields = {
        "parameters": "".join(f"x[{j}], " for j in range(count)),
        "count": 1 if role == "model" else count,
        "store": "store_one" if role == "model" else "store",
        "layout": "" if role == "model" else f", m, {count}",
        "point": "data[i]",
        "points": "frozen(carray(data, m))",
    }
    if rows:
        fields["point"] = "(" + "".join(f"data[{k} * m + i], " for k in range(rows[0])) + ")"
        fields["points"] = f"frozen(carray(data, ({rows[0]}, m)))"
    return source.format(**fields)


def _needs_all_points(function: Any, rows: tuple[int, ...], count: int) -> bool:
    """Whether the model takes arrays and is not pointwise, as with `t - t.mean()` or `t[0]`."""
    random = np.random.default_rng(0)
    points = random.uniform(0.5, 1.5, (*rows, 16))
    parameters = random.uniform(0.5, 1.5, count)
    whole = None
    try:
        with np.errstate(all="ignore"):
            whole = function(points, *parameters)
            if not isinstance(whole, np.ndarray) or len(whole) != 16:
                return False
            each = [function(tuple(point) if rows else point, *parameters) for point in points.T]
            return not np.allclose(whole, each, rtol=1e-9, atol=0, equal_nan=True)
    except Exception:
        return whole is not None


@intrinsic
def frozen(_: Any, array: Any) -> Any:
    """The same array, read-only, so that the function cannot change the solver's state."""
    return array.copy(readonly=True)(array), lambda context, builder, signature, args: args[0]


@intrinsic
def skip(_: Any, pointer: Any, count: Any) -> Any:
    """`pointer + count`, as a void pointer."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        moved = builder.gep(args[0], [args[1]])
        return builder.bitcast(moved, context.get_value_type(types.voidptr))

    return types.voidptr(pointer, types.intp), build


def store_one(value: Any, out: Any, index: int) -> bool:
    """Write a number to `out`. Anything else does not compile."""
    raise NotImplementedError("Only compiled code calls this.")


@overload(store_one)
def _store_one(value, out, index):  # type: ignore[no-untyped-def]
    if isinstance(types.unliteral(value), (types.Array, types.BaseTuple, types.List)):
        return None
    return lambda value, out, index: store(value, out, index, 1, 1)


def store(values: Any, out: Any, start: int, stride: int, count: int) -> bool:
    """Write a number, tuple, list or array to `out`. Return False unless it has `count` entries."""
    raise NotImplementedError("Only compiled code calls this.")


@overload(store)
def _store(values, out, start, stride, count):  # type: ignore[no-untyped-def]
    def number(values, out, start, stride, count):  # type: ignore[no-untyped-def]
        out[start] = values
        return count == 1

    def several(values, out, start, stride, count):  # type: ignore[no-untyped-def]
        if len(values) != count:
            return False
        for value in literal_unroll(values):
            out[start] = float(value)
            start += stride
        return True

    def array(values, out, start, stride, count):  # type: ignore[no-untyped-def]
        entries = np.asarray(values)
        if entries.size != count:
            return False
        for k, value in enumerate(entries.flat):
            out[start + k * stride] = float(value)
        return True

    if isinstance(values, types.NoneType):  # the function always raises
        return lambda values, out, start, stride, count: False
    if isinstance(values, (types.Number, types.Optional)):
        return None if isinstance(values, types.Complex) else number
    flat = isinstance(values, types.BaseTuple) and isinstance(values[0], types.Number)
    return several if flat else array
