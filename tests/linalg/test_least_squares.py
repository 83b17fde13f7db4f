"""lstsq on one matrix, against SciPy and against exact rational arithmetic."""

import tracemalloc

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels
EPS = np.finfo(float).eps
TALL = [
    (1, 1),
    (2, 1),
    (3, 3),
    (9, 8),
    (40, 7),
    (33, 23),
    (24, 24),
    (130, 25),
    (97, 97),
    (2100, 140),
]
LONG = [(600, 3), (5000, 17), (20011, 49)]


def with_condition(rng, m, n, condition):
    order = min(m, n)
    left = np.linalg.qr(rng.standard_normal((m, order)))[0]
    right = np.linalg.qr(rng.standard_normal((n, order)))[0]
    return left * np.geomspace(1, 1 / condition, order) @ right.T


def exact_solution(a, b, weights=None):
    """Of a full-rank problem, by normal equations with digits to spare."""
    with mpmath.workdps(150):
        matrix, target = mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist())
        if a.shape[0] < a.shape[1]:
            x = matrix.T * mpmath.lu_solve(matrix * matrix.T, target)
        else:
            left = matrix.T if weights is None else matrix.T * mpmath.diag(weights.tolist())
            x = mpmath.lu_solve(left * matrix, left * target)
        return np.array(x.tolist(), float)[:, 0]


def relative_error(x, expected):
    return np.linalg.norm(x - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", TALL + LONG + [shape[::-1] for shape in TALL[1:] + LONG[:2]])
def test_matches_scipy(rng, shape, dtype):
    a = with_condition(rng, *shape, 5).astype(dtype)
    for columns in (), (1,), (3,), (29,):
        b = rng.standard_normal((len(a), *columns)).astype(dtype)
        expected, _, rank, values = scipy.linalg.lstsq(a.astype(float), b.astype(float))
        fit = fastopt.lstsq(a, b)
        assert fit.x.dtype == fit.rss.dtype == dtype
        assert (fit.x.shape, np.shape(fit.rss), fit.rank) == (expected.shape, columns, rank)
        assert relative_error(fit.x, expected) < max(np.finfo(dtype).eps, 1e-13)
        rss = ((a @ expected - b) ** 2).sum(axis=0)
        assert_allclose(fit.rss, rss, rtol=1000 * np.finfo(dtype).eps, atol=1e-24)
    assert_allclose(fit.singular_values, values, rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(700, 31), (50, 30), (9, 60)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_layout_does_not_matter(rng, shape, dtype):
    a = with_condition(rng, *shape, 1e4).astype(dtype)
    b = rng.standard_normal((len(a), 3))
    expected = fastopt.lstsq(a, b).x
    for change in (
        np.asfortranarray,
        lambda v: v[::-1, ::-1].copy()[::-1, ::-1],
        lambda v: np.repeat(v, 2, axis=1)[:, ::2],
        lambda v: v.astype(v.dtype.newbyteorder()),
    ):
        assert_array_equal(fastopt.lstsq(change(a), change(b)).x, expected)


@pytest.mark.parametrize("condition", [1e3, 1e7, 1e11, 1e13])
@pytest.mark.parametrize("shape", [(8, 8), (40, 6), (900, 6), (6, 15)])
def test_ill_conditioned_problems_are_solved_to_full_precision(rng, shape, condition):
    a = with_condition(rng, *shape, condition if shape[0] >= shape[1] else min(condition, 1e12))
    for b in rng.standard_normal(len(a)), a @ rng.standard_normal(shape[1]):
        fit = fastopt.lstsq(a, b)
        assert fit.rank == min(shape)
        assert relative_error(fit.x, exact_solution(a, b)) < 1e-12


@pytest.mark.parametrize("condition", [2, 300, 1e5])
@pytest.mark.parametrize("shape", [(30, 7), (7, 30), (20, 90)])
@pytest.mark.parametrize("copies", [1, 2])
def test_many_right_hand_sides(rng, shape, condition, copies):
    a = np.tile(with_condition(rng, *shape, condition), copies)
    b = rng.standard_normal((len(a), 600))
    fit = fastopt.lstsq(a, b)
    expected = np.linalg.lstsq(a, b)[0]
    assert relative_error(fit.x, expected) < 50 * EPS * condition
    assert_allclose(fit.rss, ((a @ expected - b) ** 2).sum(axis=0), rtol=1e-10, atol=1e-18)


@pytest.mark.parametrize("shape", [(12, 4), (3000, 30), (5, 9)])
def test_weights_repeat_rows(rng, shape):
    a, b = rng.standard_normal(shape), rng.standard_normal(shape[0])
    weights = 1 + np.arange(len(a)) % 3
    weights[1] = 0
    repeated = np.repeat(a, weights, axis=0), np.repeat(b, weights)
    expected, _, rank, values = np.linalg.lstsq(*repeated)
    fit = fastopt.lstsq(a, b, weights=weights)
    assert fit.rank == rank
    assert_allclose(fit.x, expected, atol=1e-13)
    assert fit.rss == pytest.approx(weights @ (a @ expected - b) ** 2, rel=1e-12)
    assert_allclose(fit.singular_values[:rank], values[:rank])


@pytest.mark.parametrize("condition", [3, 300, 1e5])
@pytest.mark.parametrize("noise", [0, 1])
def test_float32_results_are_the_float64_ones_rounded(rng, on_each_thread_count, condition, noise):
    a = with_condition(rng, 9001, 39, condition).astype(np.float32)
    b = (a @ rng.standard_normal((39, 2)) + noise * rng.standard_normal((9001, 2))).astype(a.dtype)
    weights = rng.integers(0, 3, 9001)
    fit, other = on_each_thread_count(lambda: fastopt.lstsq(a, b, weights=weights))
    expected = fastopt.lstsq(a.astype(float), b, weights=weights)
    assert_array_equal(fit.x, other.x)
    for name in "x", "rss", "singular_values":
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=3e-7)

    a[77, 5] = np.nan
    with pytest.raises(ValueError, match=r"a\[77, 5\]"):
        fastopt.lstsq(a, b)


def test_stiff_weights(rng):
    a, b = rng.standard_normal((20, 5)), rng.standard_normal(20)
    weights = np.where(np.arange(20) % 9 == 8, 1e20, 1)
    x = fastopt.lstsq(a, b, weights=weights).x
    assert relative_error(x, exact_solution(a, b, weights)) < 1e-14


@pytest.mark.parametrize("shape", [(10, 4), (2000, 4), (3, 7)])
@pytest.mark.parametrize(
    ("a_size", "b_size"), [(1000, 1000), (-1000, -1000), (-600, 300), (500, -400)]
)
def test_entries_near_overflow_and_underflow(rng, shape, a_size, b_size):
    a, b = rng.standard_normal(shape), rng.standard_normal(shape[0])
    for matrix in a, np.hstack([a, a]), np.vstack([a[:-1], a[0]]):
        x = fastopt.lstsq(np.ldexp(matrix, a_size), np.ldexp(b, b_size)).x
        assert_allclose(np.ldexp(x, a_size - b_size), np.linalg.lstsq(matrix, b)[0], atol=1e-13)


def test_columns_of_any_size(rng):
    a, b = rng.standard_normal((300, 5)), rng.standard_normal(300)
    units = np.array([1e-290, 1, 1e290, 1e-12, 1e150])
    fit = fastopt.lstsq(a * units, b)
    assert fit.rank == 5
    assert_allclose(fit.x * units, np.linalg.lstsq(a, b)[0], atol=1e-14)


def test_rank_does_not_depend_on_units():
    k = np.arange(50)
    fit = fastopt.lstsq(np.column_stack([np.ones(50), 1.7e9 + 60 * k]), 5 + k / 4)
    assert fit.rank == 2
    assert_allclose(fit.x, [5 - 1.7e9 / 240, 1 / 240], rtol=4 * EPS)


@pytest.mark.parametrize("rows", [12, 30_000])
@pytest.mark.parametrize("extra", ["none", "tiny", "huge", "timestamps"])
def test_an_intercept_beside_all_dummies(rng, rows, extra):
    dummies = np.eye(3)[np.arange(rows) % 3]
    other = {
        "none": np.empty((rows, 0)),
        "tiny": 1e-12 * rng.standard_normal(rows),
        "huge": 1e12 * rng.standard_normal(rows),
        "timestamps": 1.7e9 + rng.integers(0, 3000, rows),
    }[extra]
    b = rng.standard_normal(rows)
    means = fastopt.lstsq(np.column_stack([dummies, other]), b).x
    intercept = means[:3].sum() / 4

    fit = fastopt.lstsq(np.column_stack([np.ones(rows), dummies, other]), b)
    assert fit.rank == len(means)
    assert_allclose(fit.x, [intercept, *(means[:3] - intercept), *means[3:]], rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("m", "n", "rank"), [(6, 4, 2), (5, 5, 4), (4, 9, 3), (900, 60, 35), (70, 120, 50)]
)
def test_low_rank_matches_the_pseudoinverse(rng, m, n, rank, dtype):
    a = (rng.standard_normal((m, rank)) @ rng.standard_normal((rank, n))).astype(dtype)
    b = rng.standard_normal((m, 2)).astype(dtype)
    expected = np.linalg.pinv(a.astype(float), 1e-5) @ b
    fit = fastopt.lstsq(a, b)
    assert fit.rank == rank
    tolerance = 2000 * np.finfo(dtype).eps
    assert relative_error(fit.x, expected) < tolerance
    assert_allclose(fit.rss, ((a @ expected - b) ** 2).sum(axis=0), rtol=tolerance)


@pytest.mark.parametrize("shape", [(12, 7), (4, 9), (5, 5)])
def test_least_norm_is_in_the_callers_units(rng, shape):
    for _ in range(10):
        left = rng.integers(-9, 10, (shape[0], 4)).astype(float)
        right = rng.integers(-9, 10, (4, shape[1])) * 2.0 ** rng.integers(-40, 40, shape[1])
        b = rng.standard_normal(shape[0])
        expected = exact_solution(right, exact_solution(left, b))
        fit = fastopt.lstsq(left @ right, b)
        assert fit.rank == 4
        assert relative_error(fit.x, expected) < 1e-11
        rounding = EPS * (np.abs(right) @ np.abs(expected)).max()
        assert np.abs(right @ (fit.x - expected)).max() < 1000 * rounding


def test_zero_columns_and_a_zero_matrix():
    fit = fastopt.lstsq([[0, 1], [0, 1], [0, 1]], [1, 2, 3])
    assert (fit.x.tolist(), fit.rank, fit.rss) == ([0, pytest.approx(2)], 1, pytest.approx(2))
    for shape in (3, 2), (3, 5):
        fit = fastopt.lstsq(np.zeros(shape), [1, 2, 2])
        assert (fit.x.any(), fit.rank, fit.rss) == (False, 0, pytest.approx(9))


def test_kahans_matrix_does_not_hide_its_rank(rng):
    n, angle = 120, 1.2
    a = np.sin(angle) ** np.arange(n)[:, None] * (np.eye(n) - np.cos(angle) * np.tri(n, k=-1).T)
    b = rng.standard_normal(n)
    fit = fastopt.lstsq(a, b)
    assert fit.rank == n - 1
    assert relative_error(fit.x, np.linalg.lstsq(a, b)[0]) < 1e-9


@pytest.mark.parametrize("n", [12, 14, 40])
def test_hilbert_matrices_are_fitted_with_a_small_solution(n):
    a = scipy.linalg.hilbert(n)
    fit = fastopt.lstsq(a, a.sum(axis=1))
    assert np.abs(a @ fit.x - a.sum(axis=1)).max() < 1e-13
    assert np.abs(fit.x - 1).max() < 0.1


@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
@pytest.mark.parametrize("rcond", [0.5, 1e-2, 1e-4, 1e-9, 0, -1])
def test_rcond_truncates_the_singular_values(rng, shape, rcond):
    a = with_condition(rng, *shape, 1e5)
    a /= np.linalg.norm(a, axis=0)
    b = rng.standard_normal(len(a))
    expected, _, rank, _ = np.linalg.lstsq(a, b, rcond)
    fit = fastopt.lstsq(a, b, rcond)
    assert fit.rank == rank
    assert relative_error(fit.x, expected) < 1e-9
    assert fit.rss == pytest.approx(((a @ expected - b) ** 2).sum(), rel=1e-10)


@pytest.mark.parametrize("shape", [(40_000, 30), (1500, 200), (300, 250), (60, 9000)])
def test_same_bits_on_any_thread_count(rng, on_each_thread_count, shape):
    a, b = rng.standard_normal(shape) + 100, rng.standard_normal(shape[0])
    assert_array_equal(*on_each_thread_count(lambda: fastopt.lstsq(a, b).x))
    a[:, -3:] = a[:, :3]
    assert_array_equal(*on_each_thread_count(lambda: fastopt.lstsq(a, b).x))


def test_a_memory_map_is_not_copied(rng, tmp_path):
    a = rng.standard_normal((100_000, 10)).astype(np.float32)
    np.save(tmp_path / "a.npy", a)
    mapped, b = np.load(tmp_path / "a.npy", mmap_mode="r"), a @ np.arange(10.0)
    fastopt.lstsq(mapped[:20], b[:20])
    tracemalloc.start()
    x = fastopt.lstsq(mapped, b).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 50
    assert_allclose(x, np.arange(10), atol=1e-13)


@pytest.mark.parametrize("shape", [(90, 60), (60, 60), (40, 150)])
@pytest.mark.parametrize(("kept", "dropped"), [(1, 1e-12), (1, 1e-5), (1e-3, 1e-9), (1e-2, 1e-4)])
def test_truncation_across_a_gap_matches_the_svd(rng, shape, kept, dropped):
    order = min(shape)
    values = np.r_[np.geomspace(1, kept, 30), dropped * rng.random(order - 30)]
    left, right = (np.linalg.qr(rng.standard_normal((side, order)))[0] for side in shape)
    a = left * values @ right.T
    a /= np.linalg.norm(a, axis=0)
    b, rcond = rng.standard_normal((len(a), 3)), np.sqrt(kept * dropped)
    expected = np.linalg.lstsq(a, b, rcond)[0]
    fit = fastopt.lstsq(a, b, rcond)
    assert fit.rank == 30
    assert relative_error(fit.x, expected) < 1e-13 / kept
    assert fit.rss == pytest.approx(((a @ expected - b) ** 2).sum(axis=0), rel=1e-11)


@pytest.mark.parametrize("condition", [1e3, 1e7, 1e11])
@pytest.mark.parametrize("size", [1, 1e200])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_of_many_right_hand_sides_is_exact(rng, condition, size, weighted):
    a = np.asfortranarray(with_condition(rng, 23, 5, condition))
    noise = rng.standard_normal((23, 21)) * 10.0 ** rng.integers(-12, 3, 21)
    b = a @ rng.standard_normal((5, 21)) + noise
    weights = rng.random(23) if weighted else None
    unit = 2.0 ** np.round(np.log2(size))
    fit = fastopt.lstsq(unit * a, b, weights=weights)
    for x, rss, column in zip(fit.x.T, fit.rss, b.T, strict=True):
        assert relative_error(unit * x, exact_solution(a, column, weights)) < 1e-13
        assert rss == pytest.approx(fastopt.lstsq(a, column, weights=weights).rss, rel=1e-9)
