"""The scale of f, the units of x, conditioning and precision must not change the answer."""

import numpy as np
import pytest
from minimizers import (
    SECOND_ORDER,
    assert_finds,
    every_method,
    quick_rosen,
    with_and_without_gradient,
)
from scipy.optimize import rosen_der

import fastopt


@every_method
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-8, 0), (1e14, 0), (1, 1e9), (1e-100, 0), (1e100, 0), (1, -1e13)]
)
def test_the_scale_and_offset_of_f(method, scale, offset):
    def fun(x):
        f, g = quick_rosen(x)
        return scale * f + offset, scale * g

    assert_finds([1, 1], fun, [-1.2, 1], method, jac=True)


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("units", [(1e-9, 1e-9), (1e9, 1e9), (1e-6, 1e6), (1e8, 1)])
@with_and_without_gradient
def test_the_units_of_x(method, units, exact):
    jac = (lambda x: rosen_der(x / units) / units) if exact else None
    start = np.multiply([-1.2, 1], units)
    assert_finds(units, lambda x: quick_rosen(x / units)[0], start, method, jac=jac)


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("start", [0, 1e-12, 1e-30, 1e-140, 5e-324, 1e6])
@with_and_without_gradient
def test_a_start_that_says_nothing_of_the_scale(method, start, exact):
    def fun(x):
        return 5 + np.sum(np.hypot(1, x - [1, -2]))

    jac = (lambda x: (x - [1, -2]) / np.hypot(1, x - [1, -2])) if exact else None
    assert_finds([1, -2], fun, [start, start], method, jac=jac)
    assert_finds([1, -2], fun, [start, 3], method, jac=jac)


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("width", [60, 2])
@with_and_without_gradient
def test_a_narrow_minimum_far_from_the_origin(method, width, exact):
    def fun(x):
        t = (x[0] - 1.7e9) / width
        return np.exp(t) - t

    jac = (lambda x: np.expm1((x - 1.7e9) / width) / width) if exact else None
    with np.errstate(over="ignore", invalid="ignore"):
        assert_finds(1.7e9, fun, 1.7e9 - 1.6 * width, method, 1e-2 / 1.7e9, jac=jac)


@every_method
@with_and_without_gradient
def test_converged_to_rounding_level(method, exact, rng):
    a = rng.normal(size=(200, 6))
    b = a @ np.arange(1e4, 7e4, 1e4) + 1e4 * rng.normal(size=200)
    jac = (lambda x: a.T @ (a @ x - b)) if exact else None
    result = fastopt.minimize(lambda x: np.sum((a @ x - b) ** 2) / 2, np.zeros(6), (), method, jac)
    assert result.success
    assert 1e9 < result.fun < 1e11
    np.testing.assert_allclose(result.x, np.linalg.lstsq(a, b, rcond=None)[0], rtol=1e-6)


@every_method
@pytest.mark.parametrize("wrap", [np.float32, float, lambda f: 0.3 * float(f)])
@with_and_without_gradient
def test_a_float32_objective(method, wrap, exact):
    centre = np.float32([1, -2])

    def fun(x):
        return wrap(np.cosh(x.astype(np.float32) - centre).sum())

    def jac(x):
        return [wrap(slope) for slope in np.sinh(x.astype(np.float32) - centre)]

    assert_finds(centre, fun, [0, 0], method, 1e-2, jac=jac if exact else None)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e30])
def test_newton_takes_one_step_at_any_scale(scale):
    h, c = scale * np.array([[3, 1], [1, 2]]), np.array([1, -1])
    result = fastopt.minimize(
        lambda x: (x - c) @ h @ (x - c) / 2, [5, 5], jac=lambda x: h @ (x - c), hess=lambda x: h
    )
    assert (result.success, result.nit) == (True, 1)
    np.testing.assert_allclose(result.x, c, rtol=1e-14)


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize(("n", "decades"), [(8, 12), (40, 6), (300, 4)])
def test_a_badly_conditioned_quadratic(method, n, decades, rng):
    q = np.linalg.qr(rng.normal(size=(n, n)))[0]
    root = np.logspace(0, decades / 2, n)[:, None] * q
    centre = rng.uniform(1, 2, n)

    def fun(x):
        residuals = root @ (x - centre)
        return 3 + residuals @ residuals / 2, residuals @ root

    assert_finds(centre, fun, np.zeros(n), method, jac=True)


def test_a_few_of_many_variables_have_huge_units(rng):
    units, centre = np.repeat([1e6, 1e-6, 1], [3, 3, 200]), rng.uniform(1, 2, 206)

    def fun(x):
        return np.sum(np.cosh(x / units - centre)), np.sinh(x / units - centre) / units

    with np.errstate(all="ignore"):
        assert_finds(centre * units, fun, 0 * units, "lbfgs", 1e-5, jac=True)


@every_method
@pytest.mark.parametrize("error", [0, 1e-15, 1e-9])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e14])
@with_and_without_gradient
def test_a_start_at_the_minimum(method, error, scale, exact):
    jac = (lambda x: scale * quick_rosen(x)[1]) if exact else None
    assert_finds([1, 1], lambda x: scale * quick_rosen(x)[0], [1 + error, 1], method, jac=jac)
    jac = (lambda x: np.sinh(x - 1)) if exact else None
    assert_finds([1, 1], lambda x: np.sum(np.cosh(x - 1)) - 2, [1 + error, 1], method, jac=jac)


@pytest.mark.parametrize("method", ["bfgs", "lbfgs"])
@pytest.mark.parametrize("n", [40, 150])
def test_one_direction_is_a_billion_times_flatter(method, n, rng):
    q = np.linalg.qr(rng.normal(size=(n, n)))[0]
    root = np.sqrt(np.r_[1e-9, np.linspace(1, 30, n - 1)])[:, None] * q
    centre = rng.uniform(1, 2, n)

    def fun(x):
        residuals = root @ (x - centre)
        return residuals @ residuals / 2, residuals @ root

    assert_finds(centre, fun, np.zeros(n), method, 1e-4, jac=True)


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_bad_conditioning_and_wild_units_together(method, rng):
    def fun(x, root, units, centre):
        residuals = root @ (x / units - centre)
        return residuals @ residuals / 2, residuals @ root / units

    for n in range(4, 30):
        root = np.logspace(0, 5, n)[:, None] * np.linalg.qr(rng.normal(size=(n, n)))[0]
        units, centre = 10 ** rng.uniform(-5, 5, n), rng.uniform(1, 2, n)
        args = (root, units, centre)
        assert_finds(centre * units, fun, 0 * units, method, 1e-4, jac=True, args=args)
