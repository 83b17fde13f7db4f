"""Minimising in a box, against SciPy's exact solver for bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import Bounds, lsq_linear, rosen, rosen_der

import fastopt


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("method", "exact", "n"),
    [("lbfgs", True, n) for n in (1, 3, 17, 130)]
    + [("newton", True, 17), ("newton", False, 4), ("lbfgs", False, 9)],
)
@pytest.mark.parametrize("seed", range(8))
def test_random_boxes(method, exact, n, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(n + 3, n)) * 10 ** rng.uniform(-1, 1, n), 3 * rng.normal(size=n + 3)
    lower = rng.choice([-np.inf, -1, 0, 0.2], n)
    upper = np.maximum(lower, -0.5) + rng.choice([np.inf, 2, 0.3, 1e-9], n)

    def fun(x):
        assert (lower <= x).all()
        assert (x <= upper).all()
        residuals = a @ x - b
        return (residuals @ residuals, 2 * residuals @ a) if exact else residuals @ residuals

    result = fastopt.minimize(
        fun, rng.normal(size=n), (), method, exact, bounds=Bounds(lower, upper)
    )
    assert result.success
    expected = lsq_linear(a, b, (lower, upper), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(result.x, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "bounds",
    [
        [(None, 0.5), (None, None)],
        ((-np.inf, 0.5), [-9, 9]),
        np.array([[-2, 0.5], [-2, 0.5]]),
        [(-2, np.array([0.5])), (None, 3)],
        [(-2, 0.5)],
        Bounds(-2, 0.5),
        zip([-2, -2], [0.5, 1], strict=True),
    ],
)
def test_any_spelling_of_bounds(bounds):
    result = fastopt.minimize(rosen, [-1.2, 1], jac=rosen_der, bounds=bounds)
    assert result.x[0] == 0.5
    assert result.x[1] == pytest.approx(0.25)


def test_infinite_bounds_are_no_bounds():
    assert fastopt.minimize(rosen, [-1.2, 1], method="bfgs", bounds=[(None, np.inf)] * 2).success


@pytest.mark.parametrize("method", ["lbfgs", "newton"])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_linear_function_ends_in_a_corner(method, scale):
    slopes = scale * np.array([1, -2, 1e-6])
    result = fastopt.minimize(
        lambda x: (slopes @ x, slopes), [0, 0, 0], (), method, True, bounds=[(-3, 5)] * 3
    )
    assert result.success
    np.testing.assert_array_equal(result.x, [-3, 5, -3])


@pytest.mark.parametrize("method", ["lbfgs", "newton"])
def test_a_maximum_on_a_bound_is_left(method):
    result = fastopt.minimize(
        lambda x: (np.cos(x), -np.sin(x)), 0, (), method, True, bounds=[(0, 5)]
    )
    assert result.x == pytest.approx(np.pi)
