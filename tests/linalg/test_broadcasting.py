"""Stacks broadcast as NumPy's do, and fail one item at a time."""

import numpy as np
import pytest
from matrices import backward_error, layouts, precisions
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels

SOLVERS = {
    "solve": fastopt.solve,
    "sym": lambda a, b, **options: fastopt.solve(a, b, assume_a="sym", **options),
    "pos": lambda a, b, **options: fastopt.solve(a, b, assume_a="pos", **options),
    "Cholesky": lambda a, b, **options: fastopt.Cholesky(a, **options).solve(b),
    "LU": lambda a, b, **options: fastopt.LU(a, **options).solve(b),
    "LDL": lambda a, b, **options: fastopt.LDL(a, **options).solve(b),
}
solvers = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


def definite(rng, batch, n):
    g = rng.normal(size=(*batch, n, n))
    return g @ g.mT + np.eye(n)


@solvers
@pytest.mark.parametrize("a_batch", [(), (1,), (5,), (0,), (4, 1), (4, 5), (1, 1, 5)])
@pytest.mark.parametrize("b_shape", [(3,), (3, 2), (3, 0), (1, 3, 1), (5, 3, 2), (2, 1, 1, 3, 1)])
def test_shapes_follow_numpy(rng, solver, a_batch, b_shape):
    a, b = definite(rng, a_batch, 3), rng.normal(size=b_shape)
    if a_batch == (0,) and b_shape == (5, 3, 2):
        with pytest.raises(ValueError, match="broadcast"):
            solver(a, b)
        return
    x, expected = solver(a, b), np.linalg.solve(a, b)
    assert x.shape == expected.shape
    assert x.flags.c_contiguous
    assert_allclose(x, expected, 0, 1e-13)


@solvers
@precisions
def test_stacks_of_any_order_and_layout(rng, solver, dtype):
    for n in (1, 2, 3, 8, 17, 40, 41, 70):
        a, b = definite(rng, (19,), n).astype(dtype), rng.normal(size=(19, n, 2)).astype(dtype)
        for held_a, held_b in zip(layouts(a), layouts(b), strict=True):
            assert backward_error(a, solver(held_a, held_b), b) < 4


@solvers
@pytest.mark.parametrize("n", [3, 50])
def test_one_bad_item_is_named_or_fails_alone(rng, solver, n):
    a, b = definite(rng, (2, 3), n), rng.normal(size=n)
    expected = np.linalg.solve(a, b)
    expected[1, 2] = np.nan
    a[1, 2] = 1
    with pytest.raises(np.linalg.LinAlgError, match=r"a\[1, 2\] is"):
        solver(a, b)
    with pytest.raises(np.linalg.LinAlgError, match=r"a\[2\] is"):
        solver(a[1], b)
    assert_allclose(solver(a, b, errors="nan"), expected, 0, 1e-12)
    a[0, 1, 2, 0] = expected[0, 1] = np.nan
    with pytest.raises(ValueError, match=r"a\[0, 1, 2, 0\] is NaN"):
        solver(a, b)
    assert_allclose(solver(a, b, errors="nan"), expected, 0, 1e-12)


@solvers
@pytest.mark.parametrize("a_batch", [(), (40,)])
def test_a_non_finite_side_fails_only_its_own_item(rng, solver, a_batch):
    a, b = definite(rng, a_batch, 3), rng.normal(size=(40, 3, 2))
    expected = np.linalg.solve(a, b)
    b[7, 1, 0], expected[7] = np.inf, np.nan
    assert_allclose(solver(a, b, errors="nan"), expected, 0, 1e-13)
    with pytest.raises(ValueError, match=r"b\[7, 1, 0\] is inf"):
        solver(a, b)


def test_empty_in_gives_empty_out():
    assert fastopt.solve(np.empty((0, 0)), np.empty(0)).shape == (0,)
    assert fastopt.solve(np.empty((0, 3, 3)), np.empty((0, 3, 1))).shape == (0, 3, 1)
    assert fastopt.inv(np.empty((0, 3, 3))).shape == (0, 3, 3)
    assert fastopt.inv(np.empty((2, 4, 0, 0))).shape == (2, 4, 0, 0)
    assert fastopt.Cholesky(np.empty((0, 3, 3))).L.shape == (0, 3, 3)
    assert fastopt.solve_triangular(np.empty((0, 0)), np.empty((0, 2))).shape == (0, 2)


@pytest.mark.parametrize(("batch", "n"), [((100, 200), 3), ((40,), 60)])
def test_stacks_have_the_same_bits_on_any_thread_count(rng, batch, n, on_each_thread_count):
    a = rng.normal(size=(*batch, n, n))
    serial, threaded = on_each_thread_count(lambda: fastopt.inv(a))
    assert_array_equal(serial, threaded)
    assert backward_error(a, serial, np.eye(n)) < 8
