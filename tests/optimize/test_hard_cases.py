"""Inputs on which minimisers are known to go wrong, at default settings and with every method."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import fastopt
from fastopt import ConvergenceWarning, Status

FIRST_ORDER = ["gd", "momentum", "nesterov"]
SECOND_ORDER = ["newton", "bfgs", "sr1", "lbfgs"]
METHODS = FIRST_ORDER + SECOND_ORDER
every_method = pytest.mark.parametrize("method", METHODS)
bounded_methods = pytest.mark.parametrize("method", ["lbfgs", "newton"])
with_and_without_gradient = pytest.mark.parametrize("exact", [True, False])


def quick_rosen(x):
    a, b = x.tolist()
    return 100 * (b - a * a) ** 2 + (1 - a) ** 2, np.array(
        [-400 * a * (b - a * a) - 2 * (1 - a), 200 * (b - a * a)]
    )


def assert_finds(expected, fun, x0, method, tolerance=1e-6, **arguments):
    """A first-order method may run out of iterations, but may not succeed elsewhere."""
    options = {"maxiter": 3000} if method in FIRST_ORDER else None
    result = fastopt.minimize(fun, x0, method=method, options=options, **arguments)
    if method not in FIRST_ORDER or result.status != Status.MAX_ITERATIONS:
        assert result.success, result
        np.testing.assert_allclose(result.x, expected, rtol=tolerance)


def failure_of(fun, x0, **arguments):
    with pytest.warns(ConvergenceWarning) as caught:
        result = fastopt.minimize(fun, x0, **arguments)
    assert len(caught) == 1
    assert not result.success
    return result


@pytest.mark.parametrize("method", [*METHODS, "secant"])
@pytest.mark.parametrize("outside", [np.inf, np.nan, -np.inf])
@pytest.mark.parametrize("start", [0.7, 5])
@pytest.mark.parametrize("rate", [8, 1e9])
@with_and_without_gradient
def test_a_trial_leaves_the_domain(method, outside, start, rate, exact):
    def fun(x):
        return rate * x[0] - np.log(x[0]) if x[0] > 0 else outside

    assert_finds(1 / rate, fun, start, method, jac=(lambda x: rate - 1 / x) if exact else None)


@every_method
@pytest.mark.parametrize("start", [-30, 30, 300])
def test_a_trial_overflows(method, start):
    with np.errstate(over="ignore"):
        assert_finds(
            np.log(3), lambda x: (np.exp(x) - 3 * x, np.exp(x) - 3), start, method, jac=True
        )


@bounded_methods
@with_and_without_gradient
def test_singular_on_a_bound(method, exact):
    c = np.array([3, 0.5])
    jac = (lambda x: 10 - c / x) if exact else None
    with np.errstate(divide="ignore"):
        assert_finds(
            c / 10,
            lambda x: np.sum(10 * x - c * np.log(x)),
            [1, 1],
            method,
            jac=jac,
            bounds=[(0, 4)] * 2,
        )


@bounded_methods
def test_an_infinite_slope_at_a_minimum_on_a_bound(method):
    def fun(x):
        return np.sqrt(x[0]) + (x[1] - 2) ** 2, np.array([0.5 / np.sqrt(x[0]), 2 * (x[1] - 2)])

    with np.errstate(divide="ignore"):
        assert_finds([0, 2], fun, [1, 1], method, jac=True, bounds=[(0, None)] * 2)


@every_method
@pytest.mark.parametrize(("f", "g"), [(np.inf, 0), (np.nan, 0), (-np.inf, 0), (1, np.nan)])
def test_a_start_that_is_not_finite(method, f, g):
    result = failure_of(lambda x: (f, np.full(2, g)), [1, 2], jac=True, method=method)
    assert result.status == Status.NOT_FINITE
    assert "x0" in result.message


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


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("start", [(1, 0), (0, 0)])
def test_a_saddle(method, start):
    result = fastopt.minimize(
        lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2,
        start,
        method=method,
        jac=lambda x: [2 * x[0], 4 * x[1] * (x[1] ** 2 - 1)],
        hess=(lambda x: np.diag([2, 12 * x[1] ** 2 - 4])) if method == "newton" else None,
    )
    assert result.success
    np.testing.assert_allclose(abs(result.x), [0, 1], atol=1e-6)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e30])
def test_newton_takes_one_step_at_any_scale(scale):
    h, c = scale * np.array([[3, 1], [1, 2]]), np.array([1, -1])
    result = fastopt.minimize(
        lambda x: (x - c) @ h @ (x - c) / 2, [5, 5], jac=lambda x: h @ (x - c), hess=lambda x: h
    )
    assert (result.success, result.nit) == (True, 1)
    np.testing.assert_allclose(result.x, c, rtol=1e-14)


@every_method
def test_functions_that_reuse_keep_or_change_their_arrays(method):
    gradient, matrix, kept = np.empty(2), np.empty((2, 2)), []

    def meddle(function, buffer=None):
        def call(x):
            value = function(x)
            if buffer is None:
                kept.append((x, x.copy()))
                return value
            buffer[...] = value
            x[:] = np.nan
            return buffer

        return call

    def run(fun, jac, hess, callback):
        hess = hess if method == "newton" else None
        return fastopt.minimize(
            fun,
            [-1.2, 1],
            (),
            method,
            jac,
            hess,
            callback=callback,
            options={"maxiter": 50},
            history=True,
        )

    plain = run(rosen, rosen_der, rosen_hess, None)
    meddled = run(
        meddle(rosen), meddle(rosen_der, gradient), meddle(rosen_hess, matrix), lambda x: x.fill(0)
    )
    np.testing.assert_array_equal(meddled.history.x, plain.history.x)
    assert all(np.array_equal(x, copy) for x, copy in kept)


@every_method
def test_a_gradient_with_the_wrong_sign(method):
    result = failure_of(
        lambda x: np.sum((x - 1) ** 2), [3, -2], jac=lambda x: -2 * (x - 1), method=method
    )
    assert result.fun == 13
    assert "gradient" in result.message


@every_method
@pytest.mark.parametrize(
    "jac",
    [
        lambda x: 2 * (x - 2),
        lambda x: 2 * (x - 1.001),
        lambda x: 2 * (x - 1) * [1, 0],
        lambda x: 2 * (x - 1) * [1, -1],
        lambda x: 2 * (x - 1)[::-1],
        lambda x: 0 * x,
    ],
)
def test_other_wrong_gradients(method, jac):
    result = failure_of(lambda x: np.sum((x - 1) ** 2), [3, -2], jac=jac, method=method)
    assert "gradient" in result.message


@every_method
@pytest.mark.parametrize(
    ("fun", "start"),
    [
        (lambda x: (-x[0], [-1]), 0),
        (lambda x: (-1e-8 * x[0], [-1e-8]), 5),
        (lambda x: (x[0] ** 3, 3 * x**2), -1),
        (lambda x: (-np.exp(x[0]), -np.exp(x)), 0),
        (lambda x: (x[0] ** 2 - x[1] ** 2, [2, -2] * x), (1, 0.5)),
    ],
)
def test_no_minimum(method, fun, start):
    with np.errstate(over="ignore"):
        assert failure_of(fun, start, jac=True, method=method).status == Status.UNBOUNDED


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize(
    ("fun", "start"),
    [
        (lambda x: (x[0] ** 3, 3 * x**2), 0.9),
        (lambda x: (x[0] ** 3, 3 * x**2), 0),
        (lambda x: (-np.log(x[0]), -1 / x), 1),
        (lambda x: (x[0] ** 2 - x[1], [2 * x[0], -1]), (1, 1)),
        (lambda x: ((x[0] - x[1]) ** 2 - x.sum(), 2 * (x - x[::-1]) - 1), (1, 0.3)),
    ],
)
@with_and_without_gradient
def test_no_minimum_past_an_inflection_or_down_a_valley(method, fun, start, exact):
    with np.errstate(all="ignore"):
        result = failure_of(fun if exact else lambda x: fun(x)[0], start, jac=exact, method=method)
    assert result.status == Status.UNBOUNDED


@every_method
def test_the_infimum_lies_on_the_edge_of_the_domain(method):
    result = failure_of(
        lambda x: (np.sum((x - 3) ** 2) if x[0] < 1 else np.nan, 2 * (x - 3)),
        [0, 0],
        jac=True,
        method=method,
    )
    assert "bounds" in result.message


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_a_kink_is_not_taken_for_a_minimum(method, recwarn):
    def fun(x):
        return 10 * abs(x[1] - x[0] ** 2) + (1 - x[0]) ** 2

    def jac(x):
        side = 10 * np.sign(x[1] - x[0] ** 2)
        return [-2 * x[0] * side - 2 * (1 - x[0]), side]

    result = fastopt.minimize(fun, [-1.2, 1], (), method, jac, options={"maxiter": 500})
    assert not result.success or result.fun < 1e-7


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize(
    "fun",
    [
        lambda x: (np.sum(x**4), 4 * x**3),
        lambda x: (np.sum((x - 1) ** 4), 4 * (x - 1) ** 3),
        lambda x: ((x[0] + 3 * x[1] - 1) ** 2, [2, 6] * np.array(x[0] + 3 * x[1] - 1)),
        lambda x: ((x @ x - 1) ** 2, 4 * (x @ x - 1) * x),
        lambda x: ((x[0] - 1) ** 2, [2 * (x[0] - 1), 0]),
        lambda x: (np.sum(np.cosh(x)) - 2, np.sinh(x)),
        lambda x: (0.0, [0, 0]),
    ],
)
@with_and_without_gradient
def test_minima_that_are_flat_or_not_isolated(method, fun, exact):
    value = fun if exact else lambda x: fun(x)[0]
    result = fastopt.minimize(value, [2.3, -0.7], jac=exact, method=method)
    assert result.success
    assert result.fun < 1e-15


@bounded_methods
@with_and_without_gradient
def test_equal_bounds(method, exact):
    def fun(v):
        x, y, z = v
        assert z == 4
        return (x - 1) ** 2 + (y - x) ** 2 + (z - y) ** 2

    def jac(v):
        x, y, z = v
        return [2 * (2 * x - 1 - y), 2 * (2 * y - x - z), 2 * (z - y)]

    bounds = [(None, None), (None, None), (4, 4)]
    assert_finds([2, 3, 4], fun, [0, 0, 0], method, jac=jac if exact else None, bounds=bounds)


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


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("noise", [1e-10, 1e-6, 1e-2])
def test_noise_is_not_taken_for_a_minimum(method, noise, rng, recwarn):
    def fun(x):
        return 1 + np.sum((x - 1) ** 2) + noise * rng.normal()

    result = fastopt.minimize(fun, [-1.2, 3], method=method, options={"maxiter": 300})
    assert not result.success or np.sum((result.x - 1) ** 2) < 100 * noise


@pytest.mark.parametrize("method", SECOND_ORDER)
@pytest.mark.parametrize("pole", [0, 1])
def test_a_pole_is_not_taken_for_a_minimum(method, pole):
    with np.errstate(all="ignore"):
        failure_of(lambda x: (np.log(x - pole), 1 / (x - pole)), 2, jac=True, method=method)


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
