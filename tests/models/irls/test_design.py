"""The dense design and the fused pass, against NumPy."""

import numpy as np
import pytest
from glm_problems import chunk_of, family_of, fit, problem, with_ones
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.diagonal import moments
from _fastopt.glm.model import Want
from _fastopt.glm.packed import RotatedDesign
from _fastopt.glm.sweep import weighted_gram, weighted_sum, weighted_triangle
from fastopt.models.irls import core

pytestmark = pytest.mark.kernels


def among_nans(X, order):
    """A view whose neighbours in memory would poison any result that used them."""
    frame = np.full((X.shape[0] + 2, X.shape[1] + 3), np.nan, X.dtype, order)
    frame[1:-1, 2:-1] = X
    return frame[1:-1, 2:-1]


SHAPES = [(1, 1), (2, 9), (7, 7), (9, 8), (131, 16), (300, 25), (1000, 61), (270, 130)]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "part of C": lambda X: among_nans(X, "C"),
    "part of Fortran": lambda X: among_nans(X, "F"),
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "columns": lambda X: tuple(x.astype("f8") if j % 2 else x for j, x in enumerate(X.T)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("intercept", [True, False])
def test_products(rng, layout, dtype, intercept):
    for rows, columns in SHAPES:
        X = rng.normal(3, 2, (rows, columns)).astype(dtype)
        design = DenseDesign(LAYOUTS[layout](X), intercept)
        Z = ((with_ones(X) if intercept else X) - design.centre) * design.scale
        beta, w = rng.normal(size=(2, Z.shape[1])), rng.normal(size=rows)

        assert_array_equal(design.take(0, rows), Z)
        assert_allclose(design.times(beta), beta @ Z.T, atol=1e-12)
        assert_allclose(weighted_sum(design, w), w @ Z, atol=1e-11)
        assert_allclose(weighted_gram(design, w), Z.T * w @ Z, atol=1e-11)
        assert_allclose(moments(design), [Z.mean(axis=0), (Z * Z).mean(axis=0)], atol=1e-13)
        r = weighted_triangle(design, w**2)
        assert_allclose(r.T @ r, Z.T * w**2 @ Z, atol=1e-10)
        rotation = rng.normal(size=(Z.shape[1],) * 2)
        assert_allclose(RotatedDesign(design, rotation).take(0, rows), Z @ rotation, atol=1e-12)


@pytest.mark.parametrize("columns", [0, 1, 14, 15, 16, 23, 40, 47, 48, 71, 130])
@pytest.mark.parametrize("order", "CF")
def test_logistic_pass_in_both_precisions(rng, columns, order):
    X, y, w = rng.normal(size=(777, columns)), rng.integers(0, 2, 777), rng.random(777)
    data = chunk_of(X.copy(order), y, w)
    Z, beta = data.design.take(0, 777), rng.normal(size=columns + 1)
    p = special.expit(Z @ beta)
    model = core.model_of(data, family_of(y))
    for want, error in (Want.OBSERVED, 1e-12), (Want.ROUGH, 1e-4):
        deviance, gradient, hessian = model.at(beta, want)
        assert_allclose(deviance, -2 * w @ np.log(np.where(y, p, 1 - p)), 1e-11)
        assert_allclose(gradient, w * (p - y) @ Z, atol=1e-12)
        assert_allclose(hessian, Z.T * (w * p * (1 - p)) @ Z, atol=error)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_same_bits_on_any_thread_count(rng, on_each_thread_count, family):
    X, y = problem(rng, family, rows=30_011, columns=33)
    serial, threaded = on_each_thread_count(lambda: fit(X, y, family))
    assert_array_equal(serial.params, threaded.params)
    assert_array_equal(serial.se, threaded.se)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 128, 4321, 19_999])
def test_a_value_that_is_not_finite_is_located(rng, value, row):
    X, y = problem(rng, rows=20_000)
    X[row, 2] = value
    weights = np.ones(20_000)
    weights[128] = 0
    with pytest.raises(ValueError, match=rf"X\[{row}, 2\] is (NaN|inf)"):
        fit(X, y, weights=weights)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 1]}, "y must have one value for each of the 3 rows"),
        ({"y": [0, np.nan, 1]}, r"y\[1\] is NaN"),
        ({"weights": [1, 1, -2]}, r"weights\[2\] is -2"),
        ({"weights": [0, 0, 0]}, "nothing to fit"),
        ({"offset": [np.inf, 0, 0]}, r"offset\[0\] is inf"),
        ({"start": [0]}, "start must have 2 values"),
        ({"l2": -1}, "l2 must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"maxiter": -1}, "maxiter must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": [1, 2, 3], "y": [0, 1, 0], **arguments})
