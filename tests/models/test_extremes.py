"""Data at the ends of the range of doubles give the right answer or a failure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastopt import ConvergenceWarning, Status, glm, glm_many, glm_path

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 2))
Y = X @ [1, 2] + RNG.normal(size=100)


@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e-320, 1), (1e-300, 1e20), (1e300, 1e-100), (1, 1e-160), (1, 1e-200)]
)
def test_an_answer_that_doubles_cannot_hold_is_a_failure(x_unit, y_unit):
    with pytest.warns(ConvergenceWarning, match="Rescale X or y"):
        result = glm(X * x_unit, Y * y_unit, "gaussian")
    assert result.status == Status.NOT_FINITE
    assert np.isnan(result.se).all()
    with pytest.warns(ConvergenceWarning):
        fits = glm_many([X, X * x_unit], [Y, Y * y_unit], "gaussian")
    assert fits.status.tolist() == [Status.CONVERGED, Status.NOT_FINITE]


@pytest.mark.parametrize("cov", ["model", "HC1"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-300, 1e20), (1e300, 1e-100), (1, 1e-140)])
def test_an_answer_that_doubles_can_hold_is_right(x_unit, y_unit, cov):
    y = np.exp(Y / 5)
    plain = glm(X, y, "gaussian", "log", cov=cov)
    scaled = glm(X * x_unit, y * y_unit, "gaussian", "log", cov=cov)
    assert_allclose(scaled.params[1:] * x_unit, plain.params[1:], rtol=1e-8)
    assert_allclose(scaled.se[1:] * x_unit, plain.se[1:], rtol=1e-7)


@pytest.mark.parametrize("y", [[0, 0, 0, 0], [1, 1, 3, 3]])
def test_a_perfect_fit_is_not_taken_for_underflow(y):
    assert glm([-1, -1, 1, 1], y, "gaussian").success


def test_a_path_whose_coefficients_overflow_is_a_failure():
    with pytest.warns(ConvergenceWarning):
        path = glm_path(X * 1e-320, Y, "gaussian", alphas=[0])
    assert not path.success.any()
