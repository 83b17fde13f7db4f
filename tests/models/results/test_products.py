"""The products behind predictions and covariances, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from _fastopt.linalg.product import product
from fastopt import glm


@pytest.mark.kernels
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    "shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (1, 1, 1), (5, 7, 9), (197, 45, 1), (301, 330, 211)]
)
def test_any_shape_and_order(rng, shape, orders):
    a = np.asarray(rng.normal(size=shape[:2]), order=orders[0])
    b = np.asarray(rng.normal(size=shape[1:]), order=orders[1])
    assert_allclose(product(a, b), a @ b, atol=1e-12)
    assert_allclose(product(a[::-2], b[:, ::2]), a[::-2] @ b[:, ::2], atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("origin", [1, 2**40])
@pytest.mark.parametrize("columns", [9, 60])
def test_predictions_keep_their_digits_however_they_are_multiplied(rng, columns, origin, form):
    X, y = 1.0 * rng.integers(4, size=(1000, columns)), rng.integers(2, size=1000)
    near, A = glm(X, y), np.column_stack([np.ones(1000), X])
    eta, errors = A @ near.params, np.sqrt(np.vecdot(A @ near.cov(), A))
    far = glm(X + origin, y)
    assert_allclose(far.predict(form(X + origin)), special.expit(eta), rtol=1e-9)
    upper = far.predict(form(X + origin), interval=0.9).upper
    assert_allclose(upper, special.expit(eta + special.ndtri(0.95) * errors), rtol=1e-8)
