"""Roots."""

import numpy as np
import pytest
from scipy.optimize import brentq, newton

import fastopt


def cubic(x):
    return x**3 - 2 * x - 5


def cubic_slope(x):
    return 3 * x**2 - 2


def check_cubic(x):
    assert abs(cubic(x)) < 1e-12


@pytest.mark.parametrize("method, slope", [("Newton", cubic_slope), ("secant", None)])
def test_one_equation(compare, method, slope):
    compare(
        f"find_root, {method}, one equation",
        20,
        lambda: fastopt.find_root(cubic, 3.0, slope).x,
        {"newton": lambda: newton(cubic, 3.0, slope)},
        check_cubic,
    )


def test_one_bracket(compare):
    compare(
        "find_root, a bracket alone",
        None,
        lambda: fastopt.find_root(cubic, bracket=(1, 3)).x,
        {"brentq": lambda: brentq(cubic, 1, 3)},
        check_cubic,
    )


@pytest.mark.parametrize("size, target", [(1000, None), (1_000_000, 2)])
@pytest.mark.parametrize("method, slope", [("Newton", lambda x: 2 * x), ("secant", None)])
def test_many_equations(compare, rng, method, slope, size, target):
    squares = rng.uniform(1, 10, size)
    start = np.full(size, 2.0)

    def f(x):
        return x * x - squares

    compare(
        f"find_root, {method}, {size:,} at once",
        target,
        lambda: fastopt.find_root(f, start, slope).x,
        {"newton": lambda: newton(f, start, slope)},
        lambda x: np.testing.assert_allclose(x, np.sqrt(squares), rtol=1e-12),
    )
