"""Stacks of small matrices, which go one to a SIMD lane, keep the guarantees of single ones."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels
DTYPES = [np.float64, np.float32]
ORDERS = [1, 2, 3, 4, 5, 8, 9, 10, 16, 17, 18, 24, 31, 32, 40]


def positive(a):
    return a @ a.mT + a.shape[-1] * np.eye(a.shape[-1], dtype=a.dtype)


def lower(a):
    return np.linalg.cholesky(positive(a))


def unit(t):
    return np.where(np.eye(t.shape[-1], dtype=bool), 1, t / 8)


def spoiled(t, keep):
    """NaN in the entries that must not be read."""
    return np.where(keep(np.ones_like(t)), t, np.nan)


def triangles(a):
    return np.where((np.arange(len(a)) % 3 == 0)[:, None, None], lower(a), lower(a).mT)


# How to make a matrix of each form from a random one, and how to solve with it.
FORMS = {
    "general": (lambda a: a, fastopt.solve),
    "positive": (positive, lambda a, b: fastopt.solve(a, b, assume_a="pos")),
    "symmetric": (lambda a: a + a.mT, lambda a, b: fastopt.solve(a, b, assume_a="sym")),
    "cholesky": (positive, lambda a, b: fastopt.Cholesky(a).solve(b)),
    "cholesky upper": (
        positive,
        lambda a, b: fastopt.Cholesky(spoiled(a, np.triu), lower=False).solve(b),
    ),
    "either triangle": (triangles, fastopt.solve_triangular),
    "lower": (lower, lambda a, b: fastopt.solve_triangular(spoiled(a, np.tril), b, lower=True)),
    "transposed": (
        lambda a: lower(a).mT,
        lambda a, b: fastopt.solve_triangular(a.mT, b, lower=True, transpose=True),
    ),
    "unit upper": (
        lambda a: unit(lower(a).mT),
        lambda a, b: fastopt.solve_triangular(
            spoiled(a, lambda t: np.triu(t, 1)), b, lower=False, unit_diagonal=True
        ),
    ),
}


def assert_solves(a, x, b):
    assert x.dtype == a.dtype
    bound = (4 + a.shape[-1]) * np.finfo(a.dtype).eps
    a, x = a.astype(float), x.astype(float)
    assert (np.abs(a @ x - b).max(axis=1) <= bound * (np.abs(a) @ np.abs(x)).max(axis=1)).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
def test_backward_error_at_each_order(rng, form, dtype):
    make, solve = FORMS[form]
    for n in ORDERS:
        a = make(rng.standard_normal((19, n, n)).astype(dtype))
        for k in 1, 2, 23:
            b = rng.standard_normal((19, n, k)).astype(dtype)
            assert_solves(a, solve(a, b), b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", ORDERS)
def test_inverse_and_cholesky_factor(rng, n, dtype):
    a = rng.standard_normal((21, n, n)).astype(dtype)
    assert_solves(a, fastopt.inv(a), np.eye(n))
    factor = fastopt.Cholesky(positive(a)).L
    assert_array_equal(factor, np.tril(factor))
    assert_allclose(factor, lower(a), rtol=0, atol=4 * n * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [3, 7, 24])
@pytest.mark.parametrize("form", FORMS)
def test_bits_depend_on_neither_layout_nor_neighbours(rng, form, n):
    make, solve = FORMS[form]
    a, b = make(rng.standard_normal((37, n, n))).copy(), rng.standard_normal((37, n, 2))
    expected = solve(a, b)
    assert_array_equal(solve(a[:4:-1], b[:4:-1]), expected[:4:-1])
    for change in np.asfortranarray, lambda v: v.mT.copy().mT, lambda v: v.repeat(2, 2)[..., ::2]:
        assert_array_equal(solve(change(a), change(b)), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 6, 12])
def test_no_singular_item_slips_through(rng, n, dtype):
    left = rng.integers(-4, 5, (1500, n, n - 1)).astype(dtype)
    general = left @ rng.integers(-4, 5, (1500, n - 1, n)).astype(dtype)
    b = np.ones(n, dtype)
    assert np.isnan(fastopt.solve(general, b, errors="nan")).all()
    assert np.isnan(fastopt.inv(general, errors="nan")).all()
    assert np.isnan(fastopt.Cholesky(left @ left.mT, errors="nan").solve(b)).all()


@pytest.mark.parametrize("form", ["general", "lower"])
def test_singularity_without_a_small_pivot(form):
    a = np.tile(np.eye(32, dtype=np.float32) - np.tri(32, k=-1, dtype=np.float32), (20, 1, 1))
    with pytest.raises(fastopt.SingularMatrixError):
        FORMS[form][1](a, np.ones(32, np.float32))


def test_pivot_growth(rng):
    a = np.tile(np.eye(32) - np.tri(32, k=-1), (20, 1, 1))
    a[:, :, -1] = 1
    x = rng.standard_normal((20, 32, 1))
    assert_allclose(fastopt.solve(a, a @ x), x, rtol=0, atol=1e-13)


@pytest.mark.parametrize("spread", [2, 4, 6, 12, 140])
@pytest.mark.parametrize("n", [3, 9])
def test_bad_scaling_costs_no_accuracy(rng, n, spread):
    a = scipy.linalg.toeplitz([3, 1, *[0] * (n - 2)]) * rng.uniform(0.9, 1.1, (300, n, n))
    a = a[:, rng.permutation(n)]
    x = rng.uniform(1, 2, (300, n, 1))
    rows, columns = 10.0 ** rng.integers(-spread, spread + 1, (2, 300, n, 1))
    assert_allclose(fastopt.solve(a * rows, a @ x * rows), x, rtol=1e-13)
    assert_allclose(fastopt.solve(a * columns.mT, a @ x) * columns, x, rtol=1e-13)
    assert_allclose(fastopt.solve(a * rows * columns.mT, a @ x * rows) * columns, x, rtol=1e-13)


@pytest.mark.parametrize(("dtype", "spread"), [(np.float64, 8), (np.float32, 2)])
@pytest.mark.parametrize("n", [2, 5, 19])
def test_graded_items_have_small_residuals_entry_by_entry(rng, n, dtype, spread):
    rows, columns = 10.0 ** rng.uniform(-spread, spread, (2, 200, n, 1))
    a = (rng.standard_normal((200, n, n)) * rows * columns.mT).astype(dtype)
    b = (rng.standard_normal((200, n, 2)) * rows).astype(dtype)
    for x, sides in (fastopt.solve(a, b), b), (fastopt.inv(a), np.eye(n)):
        sizes = np.abs(a) @ np.abs(x) + np.abs(sides)
        uneven = np.ptp(np.log2(np.abs(a).max(2)), axis=1) > 6
        errors = np.abs(a.astype(float) @ x - sides) / sizes
        assert errors[uneven].max() < 4 * np.finfo(dtype).eps
    assert_array_equal(fastopt.solve(a[:4:-1], b[:4:-1]), fastopt.solve(a, b)[:4:-1])


@pytest.mark.parametrize("form", ["positive", "symmetric", "cholesky"])
def test_symmetry_is_checked_to_rounding(rng, form):
    solve = FORMS[form][1]
    a, b = positive(rng.standard_normal((20, 6, 6))), rng.standard_normal((20, 6, 1))
    a[:, 1, 4] += 1e-14
    assert_allclose(solve(a, b), np.linalg.solve(a, b), atol=1e-14)
    a[11, 2, 5] += 1e-8
    with pytest.raises(ValueError, match=r"a\[11\] is not symmetric"):
        solve(a, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [0, 1, 2, 5, 16])
def test_determinants(rng, n, dtype):
    exponents = rng.integers(-20, 20, (3, 11, n, 1))
    a = rng.standard_normal((3, 11, n, n)).astype(dtype)
    a[1, 3, :1], a[2, 7, :1] = 0, np.nan
    exponents[0, 5] = np.finfo(dtype).maxexp - 8
    with np.errstate(invalid="ignore"):
        signs, logarithms = np.linalg.slogdet(a.astype(float))
    ours = fastopt.LU(np.ldexp(a, exponents), errors="nan").slogdet()
    assert ours.sign.dtype == ours.logabsdet.dtype == dtype
    assert_array_equal(ours.sign, np.where(np.isnan(logarithms), np.nan, signs))
    logarithms += np.log(2) * exponents.sum((2, 3))
    assert_allclose(ours.logabsdet, logarithms, atol=2000 * np.finfo(dtype).eps, rtol=1e-15)


@pytest.mark.parametrize("form", ["general", "positive", "cholesky", "lower"])
@pytest.mark.parametrize("exponent", [-1000, -490, 490, 1000])
def test_entries_near_overflow_and_underflow(rng, form, exponent):
    make, solve = FORMS[form]
    a, b = make(rng.standard_normal((20, 5, 5))), rng.standard_normal((20, 5, 1))
    assert_solves(a, solve(np.ldexp(a, exponent), np.ldexp(b, exponent)), b)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "form", ["general", "positive", "symmetric", "cholesky", "either triangle"]
)
def test_every_non_finite_entry_is_found(rng, form, value):
    make, solve = FORMS[form]
    for index in np.ndindex(3, 4):
        system = np.dstack([make(rng.standard_normal((20, 3, 3))), np.ones((20, 3, 1))])
        system[18][index] = value
        with pytest.raises(ValueError, match=r"[ab]\[18"):
            solve(system[..., :3], system[..., 3:])
