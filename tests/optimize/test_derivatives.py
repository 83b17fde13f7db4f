"""The derivative helpers, against closed forms."""

import math

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import fastopt

POINTS = [[-1.2, 1, 0.5], [1, 1, 1], [0, 0, 2], [1e-12, 3, -1e-3], [30, 800, -50]]


@pytest.mark.parametrize("x", POINTS)
@pytest.mark.parametrize("units", [(1, 1, 1), (1e-7, 1, 1e8)])
@pytest.mark.parametrize("scale", [1, 1e-30])
def test_rosenbrock_in_any_units(x, units, scale):
    def fun(z):
        return scale * rosen(z / units)

    def jac(z):
        return scale * rosen_der(z / units) / units

    z, g, h = np.multiply(x, units), rosen_der(np.array(x, float)), rosen_hess(np.array(x, float))
    back = np.outer(units, units) / scale
    size = abs(h).max()
    np.testing.assert_allclose(
        fastopt.gradient(fun, z) * units / scale, g, rtol=1e-7, atol=1e-8 * size
    )
    np.testing.assert_allclose(fastopt.hessian(fun, z, jac=jac) * back, h, atol=1e-7 * size)
    np.testing.assert_allclose(fastopt.hessian(fun, z) * back, h, atol=1e-5 * size)
    assert fastopt.check_gradient(fun, jac, z) < 1e-6


@pytest.mark.parametrize(
    ("fun", "x", "slope", "digits"),
    [
        (lambda x: math.log(x[0]), 1e-9, 1e9, 8),
        (lambda x: 1e6 + np.sin(x[0]), 1, np.cos(1), 5),
        (lambda x: np.tanh((x[0] - 1.7e9) / 60), 1.7e9 + 60, np.cosh(1) ** -2 / 60, 7),
        (lambda x: np.exp(np.float32(x[0])), 1, np.e, 3),
        (lambda x: 4.0, 1, 0, 15),
    ],
)
def test_steps_fit_the_function(fun, x, slope, digits):
    np.testing.assert_allclose(fastopt.gradient(fun, x), [slope], rtol=10.0**-digits)
    assert fastopt.check_gradient(fun, lambda x: [slope], x) < 1e-6


def test_a_wrong_component_shows_however_small_it_is():
    weights = np.array([1e3, 1e-2])
    score = fastopt.check_gradient(lambda x: weights @ x**2, lambda x: weights * x * [2, 1], [1, 1])
    assert score == pytest.approx(0.5, abs=1e-3)
    assert fastopt.check_gradient(lambda x: 1.0, lambda x: [1], [1]) == 1
    assert fastopt.check_gradient(rosen, lambda x: x * np.nan, [1, 2]) == np.inf


def test_joint_functions_and_args():
    def both(x, a):
        return a * rosen(x), a * rosen_der(x)

    matrix = fastopt.hessian(both, [2, 1], jac=True, args=(3,))
    np.testing.assert_allclose(matrix, 3 * rosen_hess(np.array([2.0, 1])), rtol=1e-8)
    assert fastopt.check_gradient(both, True, [2, 1], args=3) < 1e-7


def test_a_point_outside_the_domain_raises():
    with pytest.raises(ValueError, match="NaN or infinite at x"):
        fastopt.gradient(lambda x: np.nan, [1])
    with pytest.raises(ValueError, match=r"one side of x\[1\]"):
        fastopt.gradient(lambda x: x.sum() if x[1] >= 1 else np.nan, [1, 1])


@pytest.mark.parametrize("units", [1e4, 1e8, 1e13])
@pytest.mark.parametrize("near", [0, 1e-20, 1e-9])
@pytest.mark.parametrize(
    ("fun", "expected"),
    [
        (lambda a, b: math.exp(a + 2 * b), [[1, 2], [2, 4]]),
        (lambda a, b: math.cosh(a) - 1 + a * b, [[1, 1], [1, 0]]),
        (lambda a, b: (1 + a) * (3 + b), [[0, 1], [1, 0]]),
    ],
)
def test_a_hessian_near_zero_in_large_units(fun, expected, near, units):
    matrix = fastopt.hessian(lambda x: fun(*x / units), [near * units, 0])
    np.testing.assert_allclose(matrix * units**2, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("fun", "expected"),
    [
        (lambda x: 1 + max(0, x[0] - 5) ** 2 + x[1] ** 2, [[0, 0], [0, 2]]),
        (lambda x: 1 + x[0] * math.exp(x[1]), [[0, 1], [1, 0]]),
        (lambda x: 1e3 + x[0] + x[1] * np.sin(x[0]), [[0, 1], [1, 0]]),
    ],
)
def test_a_hessian_ignores_what_lies_far_off(fun, expected):
    np.testing.assert_allclose(fastopt.hessian(fun, [0, 0]), expected, atol=1e-4)
