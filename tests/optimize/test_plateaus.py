"""Places where the gradient vanishes: asymptotes and saddles, which are no minima, and floors."""

import numpy as np
import pytest
from minimizers import with_and_without_gradient
from scipy.special import expit

import fastopt
from fastopt import ConvergenceWarning, Status

every_method = pytest.mark.parametrize("method", ["newton", "bfgs", "sr1", "lbfgs"])

POINTS = np.random.default_rng(0).normal(size=(30, 3))
SEPARABLE = POINTS * np.sign(POINTS @ [1, 2, -1])[:, None]
PARTLY_SEPARABLE = np.repeat([[1.0, 0], [-1, 0], [1, 1]], [13, 7, 4], axis=0)


def decay(x, level=0):
    return level + np.exp(-x[0]), -np.exp(-x)


def logistic(x, a):
    return np.logaddexp(0, -a @ x).sum(), -expit(-a @ x) @ a


def hinge(x, power, level=0):
    short = np.maximum(0, 1 - x)
    return level + np.sum(short**power), -power * short ** (power - 1)


def run(fun, start, method, exact, **arguments):
    with np.errstate(all="ignore"):
        value = fun if exact else lambda x: fun(x)[0]
        return fastopt.minimize(value, start, method=method, jac=exact, **arguments)


@every_method
@with_and_without_gradient
@pytest.mark.parametrize(
    ("fun", "start"),
    [
        (decay, [0]),
        (lambda x: decay(x, 1), [0]),
        (lambda x: (np.exp(x[0]), np.exp(x)), [3]),
        (lambda x: (-np.tanh(x[0]), -(np.cosh(x) ** -2)), [0.3]),
        (lambda x: (np.exp(-x[0]) + (x[1] - 2) ** 2, [-np.exp(-x[0]), 2 * x[1] - 4]), [0, 0]),
        (lambda x: logistic(x, SEPARABLE), [0, 0, 0]),
        (lambda x: logistic(x, PARTLY_SEPARABLE), [0, 0]),
    ],
)
def test_an_asymptote_is_no_minimum(fun, start, method, exact):
    with pytest.warns(ConvergenceWarning, match="asymptote"):
        assert run(fun, start, method, exact).status == Status.UNBOUNDED


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_a_crawl_down_an_asymptote(method):
    with pytest.warns(ConvergenceWarning, match="asymptote"):
        assert not run(lambda x: logistic(x, SEPARABLE), [0, 0, 0], method, True).success


@every_method
@with_and_without_gradient
@pytest.mark.parametrize("power", [2, 3, 4])
@pytest.mark.parametrize("level", [0, 1])
def test_a_flat_floor_is_a_minimum(power, level, method, exact):
    result = run(lambda x: hinge(x, power, level), [-3.3, 0.2], method, exact)
    assert result.success
    assert result.fun - level < 1e-13


@pytest.mark.parametrize("method", ["newton", "lbfgs"])
def test_a_bound_or_a_penalty_ends_an_asymptote(method):
    assert run(decay, [0], method, True, bounds=[(0, 1e4)]).success

    def penalised(x):
        f, g = logistic(x, SEPARABLE)
        return f + 1e-8 * x @ x, g + 2e-8 * x

    assert run(penalised, [0, 0, 0], method, True).success


@every_method
@pytest.mark.parametrize("across", [[1, 0], [1, -1]])
def test_a_symmetric_saddle_among_many_variables(method, across):
    weights = np.r_[1, 1, np.linspace(1, 30, 148)]
    u = np.r_[across, np.zeros(148)] / np.linalg.norm(across)
    centre = 1 - u * u.sum()

    def fun(x):
        t = u @ x
        rest = x - t * u - centre
        return weights @ rest**2 + (t * t - 1) ** 2, 2 * weights * rest + 4 * t * (t * t - 1) * u

    result = run(fun, np.zeros(150), method, True)
    assert result.success
    assert result.fun < 1e-9


@pytest.mark.parametrize("method", ["bfgs", "lbfgs"])
@pytest.mark.parametrize("n", [20, 26, 44, 150])
def test_a_shallow_saddle_that_the_gradient_never_sees(method, n):
    weights = np.logspace(0, 2, n - 1)

    def fun(x):
        well, rest = x[0] ** 2 - 1, x[1:] - 1
        return weights @ rest**2 + 1e-3 * well**2, np.r_[4e-3 * x[0] * well, 2 * weights * rest]

    result = run(fun, np.zeros(n), method, True)
    assert result.success
    assert result.fun < 1e-9


@pytest.mark.parametrize("method", ["bfgs", "lbfgs"])
@pytest.mark.parametrize("level", [0, 1])
def test_an_asymptote_in_one_of_many_variables(method, level):
    weights = np.linspace(1, 30, 149)

    def fun(x):
        tail, rest = np.exp(-x[0]), x[1:] - 1
        return level + tail + weights @ rest**2, np.r_[-tail, 2 * weights * rest]

    with pytest.warns(ConvergenceWarning, match="asymptote"):
        assert not run(fun, np.zeros(150), method, True).success


@every_method
@with_and_without_gradient
@pytest.mark.parametrize("level", [0, 1])
def test_a_start_where_f_has_underflowed(level, method, exact):
    def well(x):
        depth = np.exp(-np.sum((x - [1, 2]) ** 2))
        return level - depth, 2 * depth * (x - [1, 2])

    result = run(well, [30, 50], method, exact)
    assert result.success
    np.testing.assert_allclose(result.x, [1, 2], rtol=1e-6)
    with pytest.warns(ConvergenceWarning, match="asymptote"):
        assert not run(lambda x: decay(x, level), [800], method, exact).success


@every_method
@with_and_without_gradient
def test_a_level_start_is_a_minimum_only_if_f_rises_somewhere(method, exact):
    assert run(lambda x: hinge(x, 2), [3, 5], method, exact).success
    with pytest.warns(ConvergenceWarning, match="same value"):
        assert run(lambda x: (0.0, [0, 0]), [3, 5], method, exact).status == Status.STALLED
