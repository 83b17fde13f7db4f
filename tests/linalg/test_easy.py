"""Diagonal, Permutation, Orthogonal and Triangular, which solve as they stand."""

import numpy as np
import pytest
from matrices import layouts, lower_triangle, orthogonal, precisions
from numpy.testing import assert_allclose, assert_array_equal

import fastopt
from fastopt import Diagonal, Orthogonal, Permutation, Triangular

pytestmark = pytest.mark.kernels


def easy_factors(rng, batch, n, **options):
    d = rng.uniform(1, 2, (*batch, n))
    q = np.linalg.qr(rng.normal(size=(*batch, n, n)))[0]
    return Diagonal(d, **options), Permutation(d.argsort(), **options), Orthogonal(q, **options)


@precisions
@pytest.mark.parametrize(("batch", "n"), [((), 3), ((), 150), ((5,), 3), ((4,), 20)])
def test_sides_of_any_layout(rng, batch, n, dtype):
    for f in easy_factors(rng, batch, n):
        for shape in ((n,), (n, 1), (*batch, n, 1), (*batch, n, 4)):
            b = rng.normal(size=shape).astype(dtype)
            expected = np.linalg.solve(f.to_array(), b)
            for held in (b[::-1].copy()[::-1],) if b.ndim == 1 else layouts(b):
                assert_allclose(f.solve(held), expected, 0, 1e-13)


def test_a_non_finite_side_is_named_or_fails_alone(rng):
    b = rng.normal(size=(6, 3, 1))
    b[4, 1] = np.inf
    for f in easy_factors(rng, (6,), 3):
        with pytest.raises(ValueError, match=r"b\[4, 1, 0\] is inf"):
            f.solve(b)
    for f in easy_factors(rng, (6,), 3, errors="nan"):
        assert np.isnan(f.solve(b)).sum((1, 2)).tolist() == [0, 0, 0, 0, 3, 0]


def test_a_diagonal_tells_a_zero_from_an_overflow():
    with pytest.raises(fastopt.SingularMatrixError, match=r"d\[1, 0\] is 0"):
        Diagonal([[1, 2], [0, 1]]).solve([0, 1])
    with pytest.raises(np.linalg.LinAlgError, match="overflows"):
        Diagonal([1e-200]).solve([1e200])


@precisions
@pytest.mark.parametrize("n", [2, 30])
def test_an_item_that_is_not_orthogonal_is_named_or_fails_alone(rng, n, dtype):
    q = np.array([orthogonal(rng, n)] * 3, dtype)
    for entry, message in ((2, r"q\[1\] is not orthogonal"), (np.nan, r"q\[1, 0, 1\] is NaN")):
        q[1, 0, 1] = entry
        with pytest.raises(ValueError, match=message):
            Orthogonal(q)
        f = Orthogonal(q, errors="nan")
        assert np.isnan(f.solve(np.ones(n))).all(1).tolist() == [False, True, False]
        assert np.isnan(f.slogdet()).tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize("shape", [(3, 3), (37, 37), (2, 20, 20)])
def test_a_triangle_is_copied_from_any_layout(rng, shape):
    t = np.broadcast_to(lower_triangle(rng, shape[-1]), shape)
    for held in layouts(t + np.triu(np.full(shape, np.nan), 1)):
        assert_array_equal(Triangular(held, lower=True).to_array(), t)
        assert_array_equal(Triangular(held.mT, lower=False).to_array(), t.mT)
        with pytest.raises(ValueError, match=r"0, 1\] is NaN"):
            Triangular(held, lower=False)


def test_a_stack_may_mix_lower_and_upper_triangles_with_failures():
    t = np.array([[2, 0], [1, 4]])
    f = Triangular([t, t.T, np.ones((2, 2))], errors="nan")
    assert_array_equal(f.solve([2, 4]), [[1, 0.75], [0.5, 1], [np.nan] * 2])
    assert_allclose(f.rcond()[:2], [1 / np.linalg.cond(t, 1), 1 / np.linalg.cond(t.T, 1)])


def test_passing_in_float64_does_not_excuse_a_float32_triangle():
    f = Triangular((np.eye(35) - np.tri(35, k=-1)).astype(np.float32))
    f.solve(np.ones(35))
    with pytest.raises(fastopt.SingularMatrixError):
        f.solve(np.ones(35, np.float32))


@pytest.mark.parametrize(
    "d", [[1e300, -1e300, 1e300], [5e-324, 1e-300, -3], [1e200, 1e200, 1e-200, 1e-200, 3], [0, -1]]
)
def test_a_determinant_may_be_out_of_range(d):
    with np.errstate(divide="ignore"):
        expected = np.sign(d).prod(), np.log(np.abs(d)).sum()
    assert_allclose(Diagonal(d).slogdet(), expected, 1e-13)
