"""Runs that must fail: wrong gradients, no minimum, kinks, noise and poles."""

import numpy as np
import pytest
from minimizers import (
    SECOND_ORDER,
    every_method,
    failure_of,
    with_and_without_gradient,
)

import fastopt
from fastopt import Status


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


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_differences_across_a_kink_make_no_minimum(method, rng, recwarn):
    def fun(x, weight):
        return weight * abs(x[1] - x[0] ** 2) + (1 - x[0]) ** 2

    for weight in np.logspace(0, 2, 12):
        start = rng.normal(size=2)
        result = fastopt.minimize(fun, start, weight, method, options={"maxfun": 1500})
        assert not result.success or result.fun < 1e-7


def test_kinks_in_single_variables_can_be_a_minimum():
    result = fastopt.minimize(lambda x: 1 + abs(x[0] - 2) + (x[1] - 3) ** 2, [0.3, 0.4])
    assert result.success
    np.testing.assert_allclose(result.x, [2, 3], rtol=1e-6)
