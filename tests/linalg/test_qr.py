"""The QR factor, by backward error and against NumPy."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels
SIZES = [1, 2, 3, 7, 8, 9, 16, 17, 24, 25, 49, 100]
SHAPES = [(n, n) for n in SIZES] + [
    (9, 1),
    (1, 9),
    (60, 13),
    (13, 60),
    (700, 130),
    (4200, 19),
    (21, 5, 4),
]


def assert_factors(a):
    qr = fastopt.QR(a)
    order = min(a.shape[-2:])
    eps = np.finfo(a.dtype).eps * (4 + np.sqrt(max(a.shape[-2:])))
    assert qr.Q.dtype == qr.R.dtype == a.dtype
    assert qr.Q.shape == (*a.shape[:-1], order)
    assert_array_equal(qr.R, np.triu(qr.R))
    assert np.abs(qr.Q.mT @ qr.Q - np.eye(order)).max() <= 2 * eps
    assert (np.abs(qr.Q @ qr.R - a) <= 4 * eps * np.abs(a).max(axis=-2, keepdims=True)).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", SHAPES)
def test_q_is_orthonormal_and_the_product_is_a(rng, shape, dtype):
    a = rng.standard_normal(shape).astype(dtype)
    assert_factors(a)
    assert_factors(np.asfortranarray(a)[..., ::-1, :])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_singular_and_extreme_matrices_have_factors(rng, dtype):
    a = rng.standard_normal((30, 20)).astype(dtype)
    limits = np.finfo(dtype)
    assert_factors(a * np.geomspace(limits.tiny * 100, limits.max / 100, 20).astype(dtype))
    assert_factors(a[:, [0, 0, 1, 1, 0]] * dtype([1, 1, 0, 1, 2]))
    assert_factors(np.zeros((4, 3), dtype))
    assert_factors(scipy.linalg.hilbert(40).astype(dtype))


def test_the_factors_are_those_of_numpy(rng):
    a = rng.standard_normal((40, 29))
    qr, expected = fastopt.QR(a), np.linalg.qr(a)
    assert_allclose(qr.Q, expected.Q, atol=1e-13)
    assert_allclose(qr.R, expected.R, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_solve_applies_the_pseudoinverse(rng, shape, transpose, dtype):
    a = (rng.standard_normal(shape) + 3 * np.sqrt(max(shape)) * np.eye(*shape[-2:])).astype(dtype)
    inverse = np.linalg.pinv((a.mT if transpose else a).astype(float))
    rounding = np.finfo(dtype).eps * (50 + np.sqrt(max(shape)))
    qr = fastopt.QR(a)
    for columns in (), (3,), (53,):
        b = rng.standard_normal((inverse.shape[-1], *columns)).astype(dtype)
        x, expected = qr.solve(b, transpose=transpose), inverse @ b
        assert (x.dtype, x.shape) == (dtype, expected.shape)
        assert np.abs(x - expected).max() < rounding * np.abs(expected).max()


@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (31, 31), (9, 4, 4)])
def test_determinant_and_inverse(rng, shape):
    a = rng.standard_normal(shape)
    qr = fastopt.QR(a)
    assert_allclose(qr.slogdet(), np.linalg.slogdet(a))
    assert_allclose(qr.inv(), np.linalg.inv(a))
    assert_allclose((qr @ qr).solve(a @ a), np.broadcast_to(np.eye(shape[-1]), shape), atol=1e-9)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("units", [[1e-12, 1e-12, 1e12], [1e-4, 1, 1e4], [1e300, 1, 1e-300]])
def test_bad_scaling_costs_no_accuracy(units, transpose):
    a, x = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]]), np.array([1.0, 2, 3])
    by_columns, by_rows = a * units, (a * units).T
    qr = fastopt.QR(by_rows if transpose else by_columns)
    assert_allclose(qr.solve(a @ x, transpose=transpose) * units, x, rtol=1e-14)
    qr = fastopt.QR(by_columns if transpose else by_rows)
    assert_allclose(qr.solve(by_rows @ x, transpose=transpose), x, rtol=1e-14)
    assert_allclose(qr.slogdet(), (1, np.log(4) + np.log(units).sum()), rtol=1e-12)


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_solving_with_a_deficient_item_raises(rng, rows):
    a = rng.standard_normal((3, rows, 3))
    a[2] = np.array([[3, 5, 8], [6, 10, 16], [7, 2, 9], [6, 1, 7]])[:rows]
    with pytest.raises(fastopt.SingularMatrixError, match=r"a\[2\]"):
        fastopt.QR(a).solve(np.ones(rows))
    x = fastopt.QR(a, errors="nan").solve(np.ones(rows))
    assert_allclose(x[:2], np.linalg.pinv(a[:2]).sum(axis=2))
    assert np.isnan(x[2]).all()


@pytest.mark.parametrize("rows", [3, 5])
def test_a_non_finite_item(rng, rows):
    a = rng.standard_normal((2, rows, 3))
    a[1, 2, 1] = np.inf
    with pytest.raises(ValueError, match=r"a\[1, 2, 1\] is inf"):
        fastopt.QR(a)
    qr = fastopt.QR(a, errors="nan")
    for values in qr.Q, qr.R, qr.solve(np.ones(rows)):
        assert np.isfinite(values[0]).all()
        assert np.isnan(values[1]).all()


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (3, 0), (0, 3)])
def test_empty_matrices(shape):
    qr, expected = fastopt.QR(np.empty(shape)), np.linalg.qr(np.empty(shape))
    assert (qr.Q.shape, qr.R.shape) == (expected.Q.shape, expected.R.shape)
    assert qr.solve(np.ones(shape[-2])).shape == (*shape[:-2], shape[-1])


def test_same_bits_on_any_thread_count(rng, on_each_thread_count):
    a = rng.standard_normal((400, 300))
    assert_array_equal(*on_each_thread_count(lambda: fastopt.QR(a).Q))


def test_a_factor_outlives_its_input_and_pickles(rng):
    a = rng.standard_normal((5, 3))
    qr, original = fastopt.QR(a), a.copy()
    a[...] = 0
    assert_array_equal(pickle.loads(pickle.dumps(qr)).to_array(), original)
    stored = pickle.loads((Path(__file__).parents[1] / "samples/qr.pickle").read_bytes())
    assert_allclose(stored.solve([3, 9]), [1, 2])
