"""Single matrices.

Each peer gets its matrix in Fortran order, which suits it best. Ours alternates between orders.
"""

import numpy as np
import pytest
import scipy.linalg
from scipy.linalg import blas, lapack

import fastopt

SMALL = [(2, "float64", "C"), (13, "float64", "F"), (32, "float64", "C"), (77, "float32", "C")]
MEDIUM = [
    (128, "float64", "F"),
    (255, "float64", "C"),
    (547, "float32", "F"),
    (1000, "float64", "C"),
]
LARGE = [(2001, "float64", "F"), (4000, "float64", "C"), (6000, "float32", "C")]


def cases(*groups):
    return pytest.mark.parametrize(("n", "dtype", "order"), sum(groups, []))


def draw(rng, kind, n, dtype, order):
    """A matrix for us, the same for the peers, and a right-hand side."""
    a = rng.standard_normal((n, n), dtype)
    if kind != "general":
        a += a.T
    # Large random matrices are singular to single precision, so those get a stronger diagonal too.
    if kind == "positive":
        a[np.diag_indices(n)] += 4 * n**0.5 + 4
    elif n > 2000 and dtype == "float32":
        a[np.diag_indices(n)] += 4 * n**0.5 * rng.choice([-1, 1], n)
    if kind == "lower":
        a = np.tril(a) + n * np.eye(n, dtype=dtype)
    return np.asarray(a, order=order), np.asfortranarray(a), rng.standard_normal(n, dtype)


def solves(a, b):
    rounding = 100 * np.finfo(a.dtype).eps * np.linalg.norm(a, np.inf)

    def check(x):
        assert np.abs(a @ x - b).max() <= rounding * np.abs(x).max()

    return check


def add_rows(compare, job, a, b, target, ours, peers, raw):
    n = len(a)
    job = f"{job}, n = {n}, {a.dtype}, {'C' if a.flags.c_contiguous else 'F'} order"
    if n >= 2000:
        compare(job, 1.3, ours, peers | raw, solves(a, b))
        return
    compare(job, target, ours, peers, solves(a, b))
    if n >= 32:
        compare(f"{job}, against raw LAPACK", 1.5 if n >= 100 else 1, ours, raw, solves(a, b))


@cases(SMALL, MEDIUM, LARGE)
def test_solve(compare, rng, n, dtype, order):
    a, f, b = draw(rng, "general", n, dtype, order)
    gesv = lapack.get_lapack_funcs("gesv", (f,))
    peers = {
        "scipy.linalg.solve": lambda: scipy.linalg.solve(f, b),
        "numpy.linalg.solve": lambda: np.linalg.solve(f, b),
    }
    raw = {"gesv": lambda: gesv(f, b)[2]}
    add_rows(compare, "solve", a, b, 2, lambda: fastopt.solve(a, b), peers, raw)


@cases(SMALL, MEDIUM, LARGE)
def test_cholesky(compare, rng, n, dtype, order):
    a, f, b = draw(rng, "positive", n, dtype, order)
    posv = lapack.get_lapack_funcs("posv", (f,))
    peers = {"cho_solve": lambda: scipy.linalg.cho_solve(scipy.linalg.cho_factor(f, lower=True), b)}
    if n <= 1000:
        peers["numpy.linalg.solve"] = lambda: np.linalg.solve(f, b)
    raw = {"posv": lambda: posv(f, b, lower=True)[1]}
    target = 3 if 100 <= n <= 600 else 2
    add_rows(compare, "Cholesky", a, b, target, lambda: fastopt.Cholesky(a).solve(b), peers, raw)


@cases(SMALL, MEDIUM, LARGE)
def test_ldl(compare, rng, n, dtype, order):
    a, f, b = draw(rng, "symmetric", n, dtype, order)
    sysv, query = lapack.get_lapack_funcs(("sysv", "sysv_lwork"), (f,))
    room = int(query(n)[0])
    peers = {"scipy.linalg.solve": lambda: scipy.linalg.solve(f, b, assume_a="sym")}
    raw = {"sysv": lambda: sysv(f, b, lwork=room, lower=True)[2]}
    add_rows(compare, "LDL", a, b, 2, lambda: fastopt.LDL(a).solve(b), peers, raw)


@cases(SMALL[1:], MEDIUM)
@pytest.mark.parametrize("columns", ["one column", "n columns"])
def test_solve_triangular(compare, rng, columns, n, dtype, order):
    a, f, b = draw(rng, "lower", n, dtype, order)
    peers = {
        "scipy.linalg.solve_triangular": lambda: scipy.linalg.solve_triangular(f, b, lower=True)
    }
    if columns == "n columns":
        b = rng.standard_normal((n, n), dtype).T
        trsm = blas.get_blas_funcs("trsm", (f,))
        peers["trsm"] = lambda: trsm(1, f, b, lower=True)
    compare(
        f"solve_triangular, {columns}, n = {n}, {dtype}, {order} order",
        3 if b.ndim == 1 else 1.2,
        lambda: fastopt.solve_triangular(a, b, lower=True),
        peers,
        solves(a, b),
    )


@pytest.mark.parametrize(
    ("kind", "factor", "flops"),
    [("general", "LU", 2 / 3), ("positive", "Cholesky", 1 / 3), ("symmetric", "LDL", 1 / 3)],
)
def test_share_of_the_matrix_product_rate(compare, rng, kind, factor, flops):
    n = 4000
    a, _, b = draw(rng, kind, n, "float64", "C")
    depth = round(flops * n / 2)
    left, right, out = a[:, :depth], a[:depth], np.empty_like(a)

    def check(result):
        if result is not out:
            solves(a, b)(result.solve(b))

    peers = {"a matrix product of as many flops": lambda: np.matmul(left, right, out=out)}
    job = f"{factor} as a share of the dgemm rate, n = {n}"
    compare(job, 0.85, lambda: getattr(fastopt, factor)(a), peers, check)
