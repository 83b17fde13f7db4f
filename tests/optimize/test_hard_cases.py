"""Domains, saddles, flat minima and meddling functions, with every method."""

import numpy as np
import pytest
from minimizers import (
    METHODS,
    SECOND_ORDER,
    assert_finds,
    bounded_methods,
    every_method,
    failure_of,
    with_and_without_gradient,
)
from scipy.optimize import rosen, rosen_der, rosen_hess

import fastopt
from fastopt import Status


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
def test_a_minimum_far_smaller_than_the_start_keeps_its_digits(rng, method):
    for rate, start in zip(10 ** rng.uniform(7, 10, 20), rng.uniform(0.5, 6, 20), strict=True):
        assert_finds(
            1 / rate,
            lambda x, rate=rate: rate * x[0] - np.log(x[0]) if x[0] > 0 else np.inf,
            start,
            method,
        )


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
