"""Substitution, against SciPy and by backward error."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from matrices import SIZES, backward_error, lower_triangle, precisions
from numpy.testing import assert_allclose, assert_array_equal

import fastopt

pytestmark = pytest.mark.kernels


@precisions
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("order", "CF")
def test_every_size(rng, order, lower, dtype):
    for n in SIZES:
        t = lower_triangle(rng, n)
        t = np.asarray(t if lower else t.T, dtype, order)
        for shape in ((n,), (n, rng.integers(1, 60))):
            b = rng.normal(size=shape).astype(dtype)
            x = fastopt.solve_triangular(t, b, lower=lower)
            assert x.dtype == dtype
            assert backward_error(t, x, b) < 3
            # SciPy 1.13 refuses an empty system.
            expected = scipy.linalg.solve_triangular(t, b, lower=lower) if n else b
            assert_allclose(x, expected, 0, 200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (37, 37), (20, 3, 3), (3, 45, 45)])
def test_options_read_only_what_they_name(rng, shape):
    n = shape[-1]
    full = rng.normal(size=shape) / n + 2 * np.eye(n)
    for lower, transpose, unit, k in itertools.product(*[(True, False)] * 3, (1, 4)):
        b = rng.normal(size=(n, k))
        read = (np.tril if lower else np.triu)(np.ones((n, n)), (-1 if lower else 1) * unit) > 0
        t = np.where(read, full, np.eye(n))
        expected = np.linalg.solve(t.mT if transpose else t, b)
        options = {"transpose": transpose, "unit_diagonal": unit}
        x = fastopt.solve_triangular(np.where(read, full, np.nan), b, lower=lower, **options)
        assert_allclose(x, expected, 0, 1e-14)
        x = fastopt.solve_triangular(np.where(read, full, 7 * np.eye(n)), b, **options)
        assert_allclose(x, expected, 0, 1e-14)


def test_the_zero_triangle_is_found():
    assert_array_equal(fastopt.solve_triangular([[2, 0], [1, 4]], [2, 9]), [1, 2])
    assert_array_equal(fastopt.solve_triangular([[2, 1], [0, 4]], [4, 8]), [1, 2])
    with pytest.raises(ValueError, match=r"not triangular: a\[0, 1\] is 5.0 and a\[1, 0\] is 1.0"):
        fastopt.solve_triangular([[2, 5], [1, 4]], [2, 9])


@pytest.mark.parametrize("errors", ["raise", "ignore"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_entry_is_named_even_where_it_meets_a_zero(rng, bad, errors):
    for (i, j), order, k in itertools.product([(0, 0), (3, 1), (20, 0), (20, 20)], "CF", (1, 5)):
        t = np.asarray(lower_triangle(rng, 21), order=order)
        t[i, j] = bad
        t[0, 5] = np.nan
        with pytest.raises(ValueError, match=rf"a\[{i}, {j}\] is"):
            fastopt.solve_triangular(t, np.zeros((21, k)), lower=True, errors=errors)


@pytest.mark.parametrize("errors", ["raise", "ignore"])
def test_a_zero_on_the_diagonal_is_singular(errors):
    with pytest.raises(fastopt.SingularMatrixError):
        fastopt.solve_triangular([[1, 0], [1, 0]], [1, 1], errors=errors)
