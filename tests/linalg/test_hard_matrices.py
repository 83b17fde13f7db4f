"""Singular matrices are noticed; scaling, growth and extreme entries cost no accuracy."""

import numpy as np
import pytest
from matrices import exact_solution, general, kkt, lower_triangle, positive, precisions, wilkinson
from numpy.testing import assert_allclose

import fastopt
from fastopt import LDL, LU, Cholesky, SingularMatrixError

pytestmark = pytest.mark.kernels

SOLVERS = {
    "solve": fastopt.solve,
    "stack": lambda a, b: fastopt.solve([a] * 3, b)[1],
    "LU": lambda a, b: LU(a).solve(b),
    "transposed LU": lambda a, b: LU(np.transpose(a)).solve(b, transpose=True),
    "columns": lambda a, b: fastopt.solve(a, np.stack([b, b], 1))[:, 1],
}
solvers = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


@solvers
def test_singular_without_a_zero_pivot(solver):
    with pytest.raises(SingularMatrixError):
        solver([[3, 5, 8], [7, 2, 9], [6, 1, 7]], [1, 0, 0])


@precisions
@pytest.mark.parametrize("spread", [0, 20])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 20, 50])
def test_no_exactly_singular_matrix_passes(rng, n, spread, dtype):
    count = 6000 // n
    left, right = rng.integers(-9, 10, (2, count, n, n - 1))
    rows, columns = 2.0 ** rng.integers(-spread, spread + 1, (2, count, n, 1))
    signs = rng.choice([-1, 1], n - 1)
    b = np.ones(n, dtype)
    a = (rows * (left @ right.mT) * columns.mT).astype(dtype)
    assert np.isnan(fastopt.solve(a, b, errors="nan")).all()
    assert np.isnan(LU(a, errors="nan").solve(b)).all()
    a = (rows * (left * signs @ left.mT) * rows.mT).astype(dtype)
    assert np.isnan(LDL(a, errors="nan").solve(b)).all()
    a = (rows * (left @ left.mT) * rows.mT).astype(dtype)
    assert np.isnan(Cholesky(a, errors="nan").solve(b)).all()


def test_semidefinite():
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky([[2, 2], [2, 2]]).solve([1, 0])


@solvers
@pytest.mark.parametrize("shuffled", [False, True])
def test_singular_although_every_pivot_is_one(rng, solver, shuffled):
    a = np.eye(60) - np.triu(np.ones((60, 60)), 1)
    if shuffled:
        a = a[rng.permutation(60)][:, rng.permutation(60)]
    with pytest.raises(SingularMatrixError):
        solver(a, rng.normal(size=60))


@solvers
@precisions
@pytest.mark.parametrize("n", [5, 9, 20, 60, 200])
def test_pivot_growth_costs_no_accuracy(rng, solver, n, dtype):
    x = rng.normal(size=n).round(2).astype(dtype)
    for a in (wilkinson(n), wilkinson(n).T):
        found = solver(a.astype(dtype), (a @ x).astype(dtype))
        assert_allclose(found, x, 0, (50 + 2 * n) * np.finfo(dtype).eps)


def test_the_determinant_survives_growth_that_overflows():
    f = LU(wilkinson(200).astype(np.float32))
    assert_allclose(f.slogdet(), (1, 199 * np.log(2)), 1e-6)
    assert_allclose(f.to_array(), wilkinson(200))


def tridiagonal(n):
    return 4 * np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)


def sparse(rng, n):
    a = rng.normal(size=(n, n)) * (rng.random((n, n)) < 2 / n)
    return (a + np.diag(1 + np.abs(a).sum(1)))[rng.permutation(n)]


@solvers
def test_one_huge_column_beside_zeros(solver):
    scale = np.array([1e-12, 1e-12, 1e12])
    a = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]]) * scale
    assert_allclose(solver(a, [4, 8, 8]) * scale, [1, 2, 3], 2e-15)


@solvers
@pytest.mark.parametrize("decades", [3, 6, 12, 100])
@pytest.mark.parametrize("sides", ["rows", "columns", "both"])
def test_bad_scaling_costs_no_accuracy(rng, solver, sides, decades):
    for n in (3, 6, 15, 48) * 3:
        for core in (general(rng, n, 10), tridiagonal(n), sparse(rng, n), lower_triangle(rng, n)):
            rows = 10.0 ** (rng.uniform(-decades, decades, n) * (sides != "columns"))
            columns = 10.0 ** (rng.choice([-decades, 0, decades], n) * (sides != "rows"))
            x = rng.uniform(1, 2, n)
            found = solver(rows[:, None] * core * columns, rows * (core @ x))
            assert_allclose(found * columns, x, 1e-13)


@pytest.mark.parametrize("decades", [3, 12, 100])
def test_symmetric_scaling_costs_no_accuracy(rng, decades):
    for n in (3, 6, 15, 48) * 3:
        path = np.eye(2 * n, k=1) * (1 + (np.arange(2 * n) % 2))
        cases = [
            (Cholesky, positive(rng, n, 10)),
            (Cholesky, tridiagonal(n)),
            (LDL, tridiagonal(n)),
        ]
        for kind, core in (*cases, (LDL, kkt(rng, n, n // 3)), (LDL, path + path.T)):
            scale = 10.0 ** rng.uniform(-decades, decades, len(core))
            x = rng.uniform(1, 2, len(core))
            a, b = core * np.outer(scale, scale), scale * (core @ x)
            assert_allclose(kind(a).solve(b) * scale, x, 1e-12)
            assert_allclose(fastopt.solve(a, b) * scale, x, 1e-12)


def test_a_vandermonde_matrix_is_solved_as_accurately_as_its_scaled_condition_allows():
    a = np.vander(np.arange(1000.0, 9000, 1000))
    b = np.sin(np.arange(8.0))
    assert_allclose(fastopt.solve(a, b), exact_solution(a, b), 1e-9)


@precisions
@pytest.mark.parametrize("where", ["largest", "smallest normal", "subnormal"])
def test_entries_at_the_limits_of_the_range(where, dtype):
    info = np.finfo(dtype)
    unit = {"largest": 2.0 ** (info.maxexp - 3), "smallest normal": info.tiny}.get(where)
    unit = unit or info.smallest_subnormal
    spd = np.array([[7, 3, 1], [3, 6, 2], [1, 2, 5]])
    x = np.array([1, -1, 1])
    cases = [
        (spd, lambda a, b: Cholesky(a).solve(b)),
        (spd - 4 * np.eye(3), lambda a, b: LDL(a).solve(b)),
        (np.tril(spd), fastopt.solve_triangular),
        (np.diag([3, 5, 7]), fastopt.solve),
        (spd, fastopt.solve),
        *((spd[::-1], solver) for solver in SOLVERS.values()),
    ]
    for core, solver in cases:
        found = solver((core * float(unit)).astype(dtype), (core @ x * float(unit)).astype(dtype))
        assert_allclose(found, x, 20 * info.eps)


@solvers
def test_a_partial_sum_may_overflow(solver):
    a = np.array([[1, 1], [-1, 1.0]])
    assert_allclose(solver(a, [1.5e308, 1.5e308]), [0, 1.5e308])
