"""What every factor promises, and what each one shows."""

import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from matrices import (
    SIZES,
    backward_error,
    general,
    kkt,
    layouts,
    lower_triangle,
    orthogonal,
    positive,
    precisions,
    symmetric,
    wilkinson,
)
from numpy.testing import assert_allclose, assert_array_equal

import fastopt
from fastopt import LDL, LU, Cholesky, Diagonal, Orthogonal, Permutation, Triangular

pytestmark = pytest.mark.kernels

MAKERS = {
    Cholesky: positive,
    LU: general,
    LDL: symmetric,
    Triangular: lambda rng, n: (
        lower_triangle(rng, n).T if rng.integers(2) else lower_triangle(rng, n)
    ),
    Orthogonal: orthogonal,
    Diagonal: lambda rng, n: rng.uniform(1, 2, n) * rng.choice([-1, 1], n),
    Permutation: lambda rng, n: rng.permutation(n),
}


def build(rng, kind, batch, n, dtype=np.float64):
    """A factor, and the matrices that it stands for."""
    if kind is fastopt.Product:
        (f, a), (g, b) = build(rng, LU, batch, n, dtype), build(rng, Triangular, (), n, dtype)
        p, c = build(rng, Permutation, batch, n, dtype)
        return f @ p @ g, a @ c @ b
    items = [MAKERS[kind](rng, n) for _ in range(max(np.prod(batch, dtype=int), 1))]
    data = np.array(items, dtype)[: np.prod(batch, dtype=int)].reshape(batch + items[0].shape)
    if kind is Diagonal:
        return kind(data), data[..., None] * np.eye(n)
    return kind(data), np.eye(n)[data.astype(int)] if kind is Permutation else data.astype(float)


@precisions
@pytest.mark.parametrize(
    ("batch", "n"),
    [((), 0), ((), 1), ((), 6), ((), 45), ((0,), 3), ((2,), 0), ((2, 9), 4), ((2,), 17), ((), 205)],
)
@pytest.mark.parametrize("kind", [*MAKERS, fastopt.Product])
def test_the_common_interface(rng, kind, batch, n, dtype):
    f, a = build(rng, kind, batch, n, dtype)
    tolerance = 200 * np.finfo(dtype).eps
    assert isinstance(f, fastopt.Factor)
    assert f.shape == a.shape
    assert_allclose(f.to_array(), a, 0, tolerance)
    for shape in ((n,), (n, 3), (2, *batch, n, 2)):
        b = rng.normal(size=shape).astype(dtype)
        for transpose in (False, True):
            x = f.solve(b, transpose=transpose)
            assert (x.shape, x.dtype) == (np.linalg.solve(a, b).shape, dtype)
            assert backward_error(a.mT if transpose else a, x, b) < 8
    assert_allclose(f.inv(), np.linalg.inv(a), 0, 100 * tolerance)
    for ours, expected in zip(f.slogdet(), np.linalg.slogdet(a), strict=True):
        assert np.shape(ours) == batch
        assert_allclose(ours, expected, tolerance, 5 * tolerance)
    assert np.shape(f.rcond()) == batch
    if a.size:
        ratio = f.rcond() * np.linalg.cond(a, 1)
        assert np.all((ratio > 0.99) & (ratio < 4))


@precisions
def test_cholesky_matches_scipy_at_every_size(rng, dtype):
    for n in SIZES:
        g = rng.normal(size=(n, n))
        a = (g @ g.T / max(n, 1) + np.eye(n)).astype(dtype)
        b = rng.normal(size=n).astype(dtype)
        f = Cholesky(a)
        assert backward_error(a, f.solve(b), b) < 3
        assert f.L.dtype == dtype
        assert_allclose(f.L, scipy.linalg.cholesky(a, lower=True), 0, 12 * np.finfo(dtype).eps)


def test_lu_matches_scipy_at_every_size(rng):
    for n in SIZES[1:]:
        a = rng.uniform(0.5, 1, (n, n)) * rng.choice([-1, 1], (n, n))
        f = LU(a)
        for ours, expected in zip((f.P, f.L, f.U), scipy.linalg.lu(a), strict=True):
            assert_allclose(ours, expected, 0, 1e-10)


@precisions
def test_ldl_multiplies_back_and_counts_eigenvalues_at_every_size(rng, dtype):
    for n in SIZES:
        g = rng.normal(size=(n, n))
        a = (g + g.T - 2 * np.diag(np.diag(g)) * (n % 2 and n > 1)).astype(dtype)
        b = rng.normal(size=n).astype(dtype)
        f = LDL(a)
        assert backward_error(a, f.solve(b), b) < 4 + n / 10
        assert_allclose(f.P @ f.L @ f.D @ f.L.T @ f.P.T, a, 0, 20 * n * np.finfo(dtype).eps)
        assert_array_equal(np.triu(f.L), np.eye(n))
        assert not np.triu(f.D, 2).any()
        assert not (np.diag(f.D, 1)[1:] * np.diag(f.D, 1)[:-1]).any()
        values = np.linalg.eigvalsh(a)
        assert f.inertia == ((values > 0).sum(), (values < 0).sum(), 0)


def test_inertia_of_kkt_and_singular_matrices(rng):
    assert LDL(kkt(rng, 40, 15)).inertia == (40, 15, 0)
    assert LDL(np.zeros((3, 3))).inertia == (0, 0, 3)
    assert LDL(np.diag([1e200, -1e-200, 0])).inertia == (1, 1, 1)
    for _ in range(50):
        g = rng.integers(-9, 10, (12, 8))
        assert LDL(g * [1, 1, 1, 1, 1, -1, -1, -1] @ g.T).inertia == (5, 3, 4)


def test_a_two_by_two_pivot():
    f = LDL([[0, 2, 1], [2, 0, 3], [1, 3, 0]])
    assert_allclose(f.solve([7, 11, 7]), [1, 2, 3], 1e-15)
    assert f.inertia == (1, 2, 0)


def test_factors_of_a_badly_scaled_matrix_are_in_the_callers_units(rng):
    rows, columns = 10.0 ** rng.integers(-30, 30, (2, 9))
    a = general(rng, 9) * np.outer(rows, columns)
    f = LU(a)
    assert_allclose(f.P @ f.L @ f.U, a, 1e-10)
    assert_allclose(f.to_array(), a, 1e-10)
    assert_allclose(f.slogdet(), np.linalg.slogdet(a), 1e-10)
    a = symmetric(rng, 9) * np.outer(rows, rows)
    g = LDL(a)
    assert_allclose(g.P @ g.L @ g.D @ g.L.T @ g.P.T, a, 1e-10)
    assert_allclose(g.slogdet(), np.linalg.slogdet(a), 1e-10)


@pytest.mark.parametrize("kind", [LU, LDL])
def test_factors_of_a_singular_matrix_exist(kind):
    a = np.array([[1, 2, 3], [2, 4, 6], [3, 6, 1]])
    f = kind(a)
    assert_allclose(f.to_array(), a, 1e-15)
    assert f.slogdet() == (0, -np.inf)
    assert f.rcond() == 0
    with pytest.raises(fastopt.SingularMatrixError):
        f.solve([1, 2, 3])
    assert np.isnan(kind(a, errors="nan").solve([1, 2, 3])).all()


@pytest.mark.parametrize("kind", [Cholesky, LDL])
@pytest.mark.parametrize("shape", [(2, 2), (30, 30), (77, 77), (20, 3, 3)])
def test_symmetric_factors_read_one_triangle_or_check_both(rng, kind, shape):
    g = rng.normal(size=shape)
    a = g @ g.mT + np.eye(shape[-1])
    junk = np.triu(np.full(shape, np.nan), 1)
    for held in layouts(a + junk):
        assert_allclose(kind(held, lower=True).to_array(), a, 0, 1e-12)
        assert_allclose(kind(held.mT, lower=False).to_array(), a, 0, 1e-12)
    kind(a * (1 + 1e-15 * g))
    a[..., -1, 0] += 1e-7
    with pytest.raises(ValueError, match="not symmetric"):
        kind(a)


@pytest.mark.parametrize("kind", [Cholesky, LDL])
def test_asymmetry_is_judged_in_each_entrys_own_units(kind):
    with pytest.raises(ValueError, match=r"not symmetric: a\[., .\] is .* but a\[., .\] is"):
        kind([[4, 100], [1, 3]])
    with pytest.raises(ValueError, match="not symmetric"):
        kind([[4e30, 1e15, 1e15], [1e15, 4, 1], [1e15, 1.1, 4]])


@precisions
@pytest.mark.parametrize("n", [19, 400])
def test_cholesky_finds_asymmetry_anywhere_even_after_a_failed_pivot(rng, n, dtype):
    a = np.eye(n, dtype=dtype)
    places = np.ndindex(n, n) if n < 20 else rng.integers(n, size=(30, 2))
    for i, j in places:
        changed = a.copy("F" if j % 2 else "C")
        changed[i, j], changed[5, 5] = 0.01, (-1) ** i
        if i != j:
            with pytest.raises(ValueError, match="not symmetric"):
                Cholesky(changed)


def test_cholesky_factors_the_lower_triangle_in_either_order(rng):
    a = positive(rng, 60) * (1 + 1e-14 * rng.normal(size=(60, 60)))
    for held in layouts(a):
        assert_array_equal(Cholesky(held).L, Cholesky(a, lower=True).L)


def test_ldl_accepts_rounding_beside_a_zero_diagonal():
    assert LDL([[0, 0.3], [0.1 + 0.2, 0]]).inertia == (1, 1, 0)


@pytest.mark.parametrize("n", [2, 30, 400])
def test_cholesky_names_the_pivot_that_failed(n):
    for pivot in (0, n // 2, n - 1):
        a = np.eye(n)
        a[pivot, pivot] = -0.42
        with pytest.raises(fastopt.NotPositiveDefiniteError, match=f"pivot {pivot} is -0.42"):
            Cholesky(a)


@precisions
def test_update_and_downdate_match_a_new_factorisation(rng, dtype):
    for batch, n in (((), 1), ((), 8), ((), 43), ((2, 3), 5)):
        f, a = build(rng, Cholesky, batch, n, dtype)
        v = rng.normal(size=(*batch, n)) / n
        before = f.L.copy()
        updated = f.update(v)
        tolerance = 200 * np.finfo(dtype).eps
        assert updated.dtype == dtype
        assert_allclose(
            updated.L, np.linalg.cholesky(a + v[..., None] * v[..., None, :]), 0, tolerance
        )
        assert_allclose(updated.downdate(v).L, before, 0, tolerance)
        assert_array_equal(f.L, before)


def test_downdate_succeeds_or_raises():
    f = Cholesky([[25, 15], [15, 25]])
    assert_allclose(f.downdate([3, 1]).L, [[4, 0], [3, 15**0.5]], 1e-15)
    with pytest.raises(fastopt.NotPositiveDefiniteError):
        f.downdate([6, 0])
    with pytest.raises(ValueError, match="v must have shape"):
        f.update(np.eye(2))


@pytest.mark.parametrize("kind", [Cholesky, LU, LDL])
def test_a_float32_factor_takes_float64_sides_of_any_size(rng, kind):
    f, a = build(rng, kind, (), 5, np.float32)
    b = rng.normal(size=(5, 3)) * [1e-200, 1, 1e200]
    x = f.solve(b)
    assert x.dtype == np.float64
    assert_allclose(x, np.linalg.solve(a, b), 1e-3)


@pytest.mark.parametrize("kind", MAKERS)
def test_a_factor_does_not_share_memory_with_its_input(rng, kind):
    data = MAKERS[kind](rng, 5)
    f = kind(data)
    before = f.solve(np.ones(5))
    data[...] = 0
    assert_array_equal(f.solve(np.ones(5)), before)


@pytest.mark.parametrize("kind", [Cholesky, LU, LDL])
def test_threads_share_a_factor(rng, kind):
    f, _ = build(rng, kind, (), 150)
    sides = list(rng.normal(size=(40, 150)))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(f.solve, sides)), [f.solve(b) for b in sides])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Permutation([0, 2]), "each of 0 to 1"),
        (lambda: Permutation([[0, 1], [0.5, 1]]), r"p\[1\]"),
        (lambda: Diagonal([1, np.nan]), r"d\[1\] is NaN"),
        (lambda: Diagonal([1, 0]).solve([1, 1]), r"singular: d\[1\] is 0"),
        (lambda: Diagonal([1, 2]).solve([1, 1, 1]), "2 rows"),
        (lambda: Triangular([[1, 1], [1, 1]]), "not triangular"),
        (lambda: Orthogonal(np.eye(30) + 1e-8 * np.eye(30, k=7)), "not orthogonal"),
        (lambda: Diagonal([1, 2]) @ Diagonal([1, 2, 3]), "one order"),
    ],
)
def test_bad_input_gets_a_message(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def stored_factors():
    rng = np.random.default_rng(1)
    factors = [build(rng, kind, (2,), 3)[0] for kind in (*MAKERS, fastopt.Product)]
    scaled = general(rng, 4, 1e6) * [1e-9, 1, 1, 1e9]
    return [*factors, LU(wilkinson(12)), LU(scaled), LDL(kkt(rng, 3, 2).astype(np.float32))]


def test_pickles_hold_public_names_and_solve_with_the_same_bits():
    large = np.random.default_rng(0).normal(size=(2, 230, 230))
    for f in [*stored_factors(), LU(large), LDL(large + large.mT)]:
        stored = pickle.dumps(f)
        texts = [text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)]
        assert not [text for text in texts if "_fastopt" in text or "fastopt." in text]
        g = pickle.loads(stored)
        b = np.arange(f.shape[-1])
        assert_array_equal(g.solve(b), f.solve(b))
        assert_array_equal(g.to_array(), f.to_array())
        assert_array_equal(g.rcond(), f.rcond())


def test_a_pickle_remembers_failed_items():
    a = np.array([np.eye(2), np.ones((2, 2)), np.full((2, 2), np.nan)])
    for kind in (Cholesky, LU, LDL):
        f = pickle.loads(pickle.dumps(kind(a, errors="nan")))
        assert_array_equal(f.solve([1, 2]), [[1, 2], [np.nan] * 2, [np.nan] * 2])


def test_pickles_of_the_first_release_open():
    stored = pickle.loads((Path(__file__).parents[1] / "samples" / "factors.pickle").read_bytes())
    for old, new in zip(stored, stored_factors(), strict=True):
        b = np.arange(old.shape[-1])
        assert_allclose(old.solve(b), new.solve(b), 1e-3 if old.dtype == np.float32 else 1e-7)
