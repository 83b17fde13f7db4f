"""solve and inv, against SciPy and by backward error."""

import numpy as np
import pytest
import scipy.linalg
from matrices import (
    SIZES,
    backward_error,
    general,
    kahan,
    kkt,
    layouts,
    lower_triangle,
    orthogonal,
    positive,
    precisions,
    symmetric,
)
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels

KINDS = {
    "gen": general,
    "sym": symmetric,
    "pos": positive,
    "lower": lower_triangle,
    "upper": lambda rng, n: lower_triangle(rng, n).T,
    "diagonal": lambda rng, n: np.diag(rng.uniform(1, 2, n)),
    "permutation": lambda rng, n: np.eye(n)[rng.permutation(n)],
    "orthogonal": orthogonal,
}


@precisions
def test_random_matrices_of_every_size(rng, dtype):
    for n in SIZES:
        a = rng.normal(size=(n, n)).astype(dtype)
        for shape in ((n,), (n, rng.integers(1, 60))):
            b = rng.normal(size=shape).astype(dtype)
            x = fastopt.solve(a, b)
            assert (x.shape, x.dtype) == (shape, dtype)
            assert backward_error(a, x, b) < 4 + n / 10


@precisions
@pytest.mark.parametrize("kind", KINDS)
def test_each_structure_is_found_or_told_in_any_layout(rng, kind, dtype):
    for n in (1, 2, 7, 33, 70):
        a = KINDS[kind](rng, n).astype(dtype)
        b = rng.normal(size=(n, 3)).astype(dtype)
        expected = scipy.linalg.solve(a.astype(float), b)
        tolerance = 300 * np.finfo(dtype).eps * np.abs(expected).max()
        for held_a, held_b in zip(layouts(a), layouts(b), strict=True):
            for told in (None, kind):
                assert_allclose(
                    fastopt.solve(held_a, held_b, assume_a=told), expected, 0, tolerance
                )
                x = fastopt.solve(held_a, held_b[:, 1], assume_a=told)
                assert_allclose(x, expected[:, 1], 0, tolerance)
            assert_array_equal(held_a, a)
            assert_array_equal(held_b, b)


@pytest.mark.parametrize("kind", KINDS)
def test_one_stray_entry_anywhere_defeats_detection(rng, kind):
    a = KINDS[kind](rng, 19)
    b = rng.normal(size=19)
    for index in np.ndindex(a.shape):
        changed = a.copy()
        changed[index] += 1e-9
        assert backward_error(changed, fastopt.solve(changed, b), b) < 4


@precisions
@pytest.mark.parametrize("make", [general, symmetric, positive])
def test_conditions_up_to_the_limit_are_solved_and_those_beyond_it_refused(rng, make, dtype):
    eps = np.finfo(dtype).eps
    for n in (3, 12, 50, 170):
        b = rng.normal(size=n).astype(dtype)
        for condition in np.geomspace(10, 0.1 / (n * eps), 5):
            a = make(rng, n, condition).astype(dtype)
            assert backward_error(a, fastopt.solve(a, b), b) < 8
    with pytest.raises(fastopt.SingularMatrixError):
        fastopt.solve(make(rng, 40, 1e3 / eps).astype(dtype), np.ones(40, dtype))


@pytest.mark.parametrize("n", range(2, 12))
def test_hilbert_matrices_lose_no_more_than_their_condition(n):
    a = scipy.linalg.hilbert(n)
    exact = scipy.linalg.invhilbert(n, exact=True).astype(float)
    error = np.abs(fastopt.inv(a) - exact).max() / np.abs(exact).max()
    assert error < np.linalg.cond(a) * 2e-16


def test_hilbert_and_kahan_matrices_become_singular():
    for a in (scipy.linalg.hilbert(14), kahan(200), kahan(200)[::-1]):
        with pytest.raises(fastopt.SingularMatrixError):
            fastopt.solve(a, np.ones(len(a)))


def test_kahan_and_kkt_matrices(rng):
    for a in (kahan(60), kahan(60)[::-1], kkt(rng, 30, 12), kkt(rng, 150, 149)):
        b = rng.normal(size=len(a))
        assert backward_error(a, fastopt.solve(a, b), b) < 8


@precisions
@pytest.mark.parametrize("kind", KINDS)
def test_inverse(rng, kind, dtype):
    for n in (0, 1, 2, 3, 4, 9, 31, 65, 200):
        a = KINDS[kind](rng, n).astype(dtype)
        inverse = fastopt.inv(a)
        assert inverse.dtype == dtype
        assert backward_error(a, inverse, np.eye(n)) < 8


@precisions
@pytest.mark.parametrize("make", [general, symmetric, positive, lower_triangle])
def test_large_solves_have_the_same_bits_on_any_thread_count(
    rng, make, dtype, on_each_thread_count
):
    n = 1013 if dtype == np.float64 else 700
    a = rng.normal(size=(n, n))
    if make is lower_triangle:
        a = lower_triangle(rng, n)
    elif make is not general:
        a = a + a.T + (make is positive) * 4 * n**0.5 * np.eye(n)
    a, b = a.astype(dtype), rng.normal(size=(n, 55)).astype(dtype)
    serial, threaded = on_each_thread_count(lambda: fastopt.solve(a, b))
    assert_array_equal(serial, threaded)
    assert backward_error(a, serial, b) < n / 20


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.float32, np.float32, np.float32),
        (np.float32, np.float64, np.float64),
        (np.float64, np.float32, np.float64),
        (np.int32, np.bool_, np.float64),
    ],
)
def test_precision_follows_numpy(a, b, expected):
    x = fastopt.solve(np.array([[3, 1], [2, 5]], a), np.array([1, 1], b))
    assert x.dtype == expected
    assert_allclose(x, [4 / 13, 1 / 13], 4 * np.finfo(expected).eps)


@pytest.mark.parametrize("kind", [None, "gen", "sym", "pos"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_entry_is_named(rng, kind, bad):
    for n in (2, 20):
        for i, j in ((0, 0), (1, 0), (0, n - 1), (n - 1, n - 1)):
            a = positive(rng, n)
            a[i, j] = bad
            with pytest.raises(ValueError, match=rf"a\[{i}, {j}\] is (NaN|inf)"):
                fastopt.solve(a, np.ones(n), assume_a=kind)
            assert np.isnan(fastopt.solve(a, np.ones(n), assume_a=kind, errors="nan")).all()
        with pytest.raises(ValueError, match=r"b\[1\] is (NaN|inf)"):
            fastopt.solve(positive(rng, n), np.where(np.arange(n) == 1, bad, 1), assume_a=kind)


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "message"),
    [
        (np.ones((2, 3)), [1, 1], {}, ValueError, "lstsq"),
        ([1, 2], [1, 1], {}, ValueError, "square"),
        (np.eye(2), [1, 1, 1], {}, ValueError, r"2 rows.*not \(3,\)"),
        (np.eye(2), 1, {}, ValueError, "2 rows"),
        (np.eye(2), None, {}, TypeError, "b is None"),
        (np.ones((3, 2, 2)), np.ones((3, 2)), {}, ValueError, r"b\[..., None\]"),
        (np.ones((3, 2, 2)), np.ones((4, 2, 1)), {}, ValueError, "broadcast"),
        (np.eye(2) * 1j, [1, 1], {}, TypeError, "complex"),
        (np.eye(2), [1, 1], {"errors": "skip"}, ValueError, "errors must"),
        (np.eye(2), [1, 1], {"assume_a": "spd"}, ValueError, "assume_a must"),
        ([[2, 1], [0, 2]], [1, 1], {"assume_a": "pos"}, ValueError, "not symmetric"),
        ([[0, 1], [2, 0]], [1, 1], {"assume_a": "sym"}, ValueError, "not symmetric"),
        ([[1, 2], [2, 1]], [1, 1], {"assume_a": "pos"}, np.linalg.LinAlgError, "pivot 1 is -3"),
        ([[1, 0], [1, 0]], [1, 1], {"assume_a": "permutation"}, ValueError, "permutation"),
        ([[1, 1], [0, 1]], [1, 1], {"assume_a": "orthogonal"}, ValueError, "not orthogonal"),
        ([[1, 0], [0, 0]], [1, 0], {}, fastopt.SingularMatrixError, "singular"),
        ([[1e-200, 1], [0, 1]], [1e200, 1], {}, np.linalg.LinAlgError, "overflows"),
    ],
)
def test_bad_input_gets_a_message(a, b, options, error, message):
    with pytest.raises(error, match=message):
        fastopt.solve(a, b, **options)


def test_ignoring_the_condition_test_still_refuses_a_zero_pivot():
    a = scipy.linalg.hilbert(14)[::-1]
    assert backward_error(a, fastopt.solve(a, np.ones(14), errors="ignore"), np.ones(14)) < 4
    with pytest.raises(fastopt.SingularMatrixError):
        fastopt.solve([[1, 2], [2, 4]], [1, 1], errors="ignore")


def test_a_matrix_too_large_for_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="GiB"):
        fastopt.inv(np.broadcast_to(1.0, (10**7, 10**7)))


@precisions
@pytest.mark.parametrize("diagonal", [0, 30])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_blocks_of_zeros_are_skipped_safely(rng, is_symmetric, diagonal, dtype):
    n = 330
    banded = np.abs(np.subtract.outer(range(n), range(n))) < 20
    blocks = np.equal.outer(np.arange(n) // 48, np.arange(n) // 48)
    for pattern in (banded, blocks, blocks | (rng.random((n, n)) < 1e-4)):
        a = rng.normal(size=(n, n)) * pattern
        a = (a + a.T * is_symmetric + diagonal * np.eye(n)).astype(dtype)
        b = rng.normal(size=n).astype(dtype)
        assert backward_error(a, fastopt.solve(a, b), b) < 8
