"""Derivatives by central differences, each at the step where neighbouring steps agree best.

Too short a step drowns in rounding and too long a one in curvature; between them, the estimates
agree. Finding that place assumes nothing of the units of x or the precision of f.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _fastopt.memory import require_memory
from _fastopt.optimize.stencil import central_difference, distance
from fastopt.optimize.assemble import make_function
from fastopt.optimize.minimize import as_point

Array = NDArray[np.float64]
_RUNG = math.sqrt(21)  # between steps: irrational, lest rounded values agree by accident
_TOO_FAR = (ArithmeticError, ValueError)  # what `math` raises outside a function's range


class _Estimate(NamedTuple):
    step: float
    value: Any
    size: float  # against which to judge it: 0 if the step changed nothing
    rounding: float  # the least error it can have, as a share of that size
    error: float = math.inf  # as such a share


def gradient(fun: Any, x: ArrayLike, *, args: Any = ()) -> Array:
    """Return the gradient of ``fun(x, *args)``, typically to nine digits in 4n evaluations.

    Examples
    --------
    >>> fastopt.gradient(lambda x: x[0] ** 2 * x[1], [3, 2]).round(7)
    array([12.,  9.])
    """
    x = as_point(x, "x")
    function, _ = make_function(fun, x.size, args, None, None)
    return np.array([slope.value for slope in _differentiate(function.value_at, x, 1)], float)


def hessian(fun: Any, x: ArrayLike, *, jac: Any = None, args: Any = ()) -> Array:
    """Return the Hessian of ``fun(x, *args)``, which is exactly symmetric.

    With `jac`, a function or True as for `minimize`, it differences the gradient at about 4n
    points. Otherwise it differences `fun` twice, at about 2n² points, and has fewer digits.

    Examples
    --------
    >>> fastopt.hessian(lambda x: x[0] ** 2 * x[1] ** 2, [3, 2]).round(4)
    array([[ 8., 24.],
           [24., 18.]])
    """
    x = as_point(x, "x")
    require_memory(3 * x.nbytes * x.size)
    function, _ = make_function(fun, x.size, args, jac, None)
    if function.has_gradient:
        rows = [row.value for row in _differentiate(function.gradient_at, x, 1)]
        matrix = np.reshape(rows, (x.size, x.size))
        return (matrix + matrix.T) / 2

    diagonal = _differentiate(function.value_at, x, 2)
    matrix = np.diag([entry.value for entry in diagonal])
    steps = np.diag([entry.step for entry in diagonal])
    # A variable in which f is straight has no bend to show its units, but its slope does.
    wide = steps.copy()
    for i in (k for k, entry in enumerate(diagonal) if entry.error > 0.1):
        wide[i, i] = _step_that_tells(function.value_at, x, i, steps[i, i])
        if diagonal[i].rounding > 0.05:
            ahead, behind = function.value_at(x + wide[i]), function.value_at(x - wide[i])
            bend = ahead - 2 * function.value_at(x) + behind
            matrix[i, i] = min(matrix[i, i], bend / wide[i, i] / wide[i, i], key=abs)
    for j, i in itertools.combinations(range(x.size), 2):
        entry = _twist(function.value_at, x, steps[i], steps[j])
        if wide[i, i] > steps[i, i] or wide[j, j] > steps[j, j]:
            with contextlib.suppress(*_TOO_FAR), np.errstate(all="ignore"):
                coarse = _twist(function.value_at, x, wide[i], wide[j])
                fine = _twist(function.value_at, x, wide[i] / _RUNG, wide[j] / _RUNG)
                entry = coarse if abs(coarse - fine) < 1e-5 * abs(fine) else entry
        matrix[i, j] = matrix[j, i] = entry
    return matrix


def check_gradient(fun: Any, jac: Any, x: ArrayLike, *, args: Any = ()) -> float:
    """Return the relative error of the gradient `jac`, a function or True, against differences.

    A right gradient scores about 1e-7 or less, and a wrong one about 1. The score is that of the
    worst component, so it depends neither on the scale of f nor on the units of x.

    Examples
    --------
    >>> fun = lambda x: np.sum(np.sin(x))
    >>> fastopt.check_gradient(fun, np.cos, [1, 2]) < 1e-7
    True
    >>> round(fastopt.check_gradient(fun, lambda x: -np.cos(x), [1, 2]), 3)
    2.0
    """
    x = as_point(x, "x")
    function, _ = make_function(fun, x.size, args, jac, None)
    if not function.has_gradient:
        raise TypeError(f"jac must be a function or True, not {jac!r}.")
    worst = 0.0
    slopes = _differentiate(function.value_at, x, 1)
    for given, slope in zip(function.gradient_at(x).tolist(), slopes, strict=True):
        if not math.isfinite(given):
            return math.inf
        # What the differences cannot resolve is not held against the gradient.
        excess = abs(given - slope.value) - 10 * min(slope.error, 1e-2) * slope.size
        if excess > 0:
            worst = max(worst, excess / max(abs(given), slope.size))
    return float(worst)


def _differentiate(function: Callable[[Array], Any], x: Array, order: int) -> list[_Estimate]:
    """Return the first or the second derivative along each axis."""
    centre = function(x)
    if not np.isfinite(centre).all():
        raise ValueError("The function is NaN or infinite at x.")
    return [_along_axis(function, x, centre, i, order) for i in range(x.size)]


def _along_axis(
    function: Callable[[Array], Any], x: Array, centre: Any, i: int, order: int
) -> _Estimate:
    def estimate(step: float) -> _Estimate:
        return _Estimate(*central_difference(function, x, centre, i, step, order))

    share, good = (4e-6, 1e-8) if order == 1 else (1e-4, 1e-6)
    size = abs(x.item(i)) if abs(x.item(i)) > 1e-100 else 1.0
    first = estimate(share * size)
    best = _walk(estimate, first, first, _RUNG, 0.1 * max(size, 1), good)
    if best.error < 1e-2 and best.step > 1e-3 * max(size, 1):
        # Still improving at the limit: x is small for its units.
        best = _walk(estimate, best, best, _RUNG, 1e6 * best.step, good)
    if order == 2 and best.error >= 1e-2:
        # The bend may be lost in rounding at every step so far: x is tiny for its units.
        with contextlib.suppress(*_TOO_FAR), np.errstate(all="ignore"):
            if step := _step_that_bends(function, x, i, 0.1 * max(size, 1)):
                start = estimate(step)
                far = _walk(estimate, start, start, _RUNG, 1e6 * step, good)
                best = far if far.error < 1e-3 else best
    if best.error > 100 * good:
        best = _walk(estimate, first, best, 1 / _RUNG, 1e-13 * size, good)
    if best.error > 0.1:
        # Nothing agreed, as happens where the derivative is zero.
        best = estimate(share * max(size, 1))
    if math.isnan(distance(best.value, best.value)):
        raise ValueError(f"The function is NaN or infinite on one side of x[{i}], however close.")
    return best


def _walk(
    estimate: Callable[[float], _Estimate],
    last: _Estimate,
    best: _Estimate,
    factor: float,
    limit: float,
    good: float,
) -> _Estimate:
    """Scale the step towards `limit` until two estimates agree, or have begun to drift apart."""
    while best.error > good and (last.step * factor < limit) == (factor > 1):
        new = estimate(last.step * factor)
        fine, coarse = (last, new) if factor > 1 else (new, last)
        if 0 < fine.size < math.inf and coarse.size < math.inf:
            error = distance(fine.value, coarse.value) / fine.size + fine.rounding
            if error < best.error:
                best = _Estimate(*fine[:-1], error)
            elif best.error < 1e-3 and error > 100 * best.error:
                break
        last = new
    return best


def _twist(f: Callable[[Array], float], x: Array, u: Array, v: Array) -> float:
    """Return the mixed derivative from steps u and v, each along one axis."""
    change = (f(x + u + v) - f(x + u - v)) - (f(x - u + v) - f(x - u - v))
    return float(change / (2 * u.sum()) / (2 * v.sum()))


def _widen(
    f: Callable[[Array], float], x: Array, i: int, step: float
) -> Iterator[tuple[float, float, float]]:
    """Yield ever longer steps along axis i, with f on each side, for as long as it is finite."""
    axis = np.arange(x.size) == i
    for _ in range(20):
        after, before = f(x + step * axis), f(x - step * axis)
        if not math.isfinite(after - before):
            return
        yield step, after, before
        step *= _RUNG**2


def _step_that_bends(f: Callable[[Array], float], x: Array, i: int, least: float) -> float:
    """Return the first step at which the bend of f emerges from rounding, or 0 if none does."""
    centre = f(x)
    for step, after, before in _widen(f, x, i, least):
        bend = abs((after - centre) + (before - centre))
        noise = max(min(map(_grain, (after, centre, before))), math.ulp(after), math.ulp(before))
        if bend > 1e3 * noise:
            # One that arrives all at once belongs to some distant feature of f.
            return step if bend < 1e8 * noise else 0
    return 0


def _step_that_tells(f: Callable[[Array], float], x: Array, i: int, least: float) -> float:
    """Return the first step that changes f in its fourth digit, or `least` if none does."""
    with contextlib.suppress(*_TOO_FAR), np.errstate(all="ignore"):
        for step, after, before in _widen(f, x, i, least):
            if abs(after - before) > 1e-4 * abs(after + before):
                return step
    return least


def _grain(value: float) -> float:
    """Return the lowest set bit, which shows the precision left after cancellation."""
    numerator, denominator = value.as_integer_ratio()
    return (numerator & -numerator) / denominator or math.inf
