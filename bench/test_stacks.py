"""Stacks of small matrices.

Times are for each matrix. A stack has 20,000 matrices, or as many as make up a million entries.
"""

import numpy as np
import pytest
import scipy.linalg

import fastopt

CASES = [(n, "float64") for n in (2, 3, 8, 13, 21, 32)] + [(4, "float32"), (27, "float32")]
each_case = pytest.mark.parametrize(("n", "dtype"), CASES)
few_cases = pytest.mark.parametrize(
    ("n", "dtype"), [(4, "float64"), (13, "float32"), (32, "float64")]
)


def draw(rng, rows, columns, dtype):
    count = min(20_000, 1_000_000 // (rows * columns))
    return (rng.standard_normal((count, rows, k), dtype) for k in (columns, 1))


def positive(a):
    return a @ a.mT + a.shape[-1] * np.eye(a.shape[-1], dtype=a.dtype)


def solves(a, b):
    def check(x):
        rounding = 100 * np.finfo(a.dtype).eps * (np.abs(a) @ np.abs(x)).max(axis=1)
        assert (np.abs(a @ x - b).max(axis=1) <= rounding).all()

    return check


@each_case
def test_solve(compare, rng, n, dtype):
    a, b = draw(rng, n, n, dtype)
    peers = {"numpy.linalg.solve": lambda: np.linalg.solve(a, b)}
    job = f"solve, n = {n}, {dtype}"
    compare(job, 8, lambda: fastopt.solve(a, b), peers, solves(a, b), per=len(a))


@each_case
def test_inv(compare, rng, n, dtype):
    a, _ = draw(rng, n, n, dtype)
    peers = {"numpy.linalg.inv": lambda: np.linalg.inv(a)}
    job = f"inv, n = {n}, {dtype}"
    compare(job, 8, lambda: fastopt.inv(a), peers, solves(a, np.eye(n)), per=len(a))


@each_case
def test_cholesky(compare, rng, n, dtype):
    a = positive(next(draw(rng, n, n, dtype)))

    def check(factor):
        assert np.abs(factor @ factor.mT - a).max() < 20 * np.finfo(dtype).eps * a.max()

    peers = {"numpy.linalg.cholesky": lambda: np.linalg.cholesky(a)}
    compare(
        f"Cholesky, n = {n}, {dtype}", 8, lambda: fastopt.Cholesky(a).L, peers, check, per=len(a)
    )


@few_cases
def test_solve_triangular(compare, rng, n, dtype):
    a, b = draw(rng, n, n, dtype)
    a = np.linalg.cholesky(positive(a))
    peers = {"scipy": lambda: scipy.linalg.solve_triangular(a, b, lower=True)}
    compare(
        f"solve_triangular, n = {n}, {dtype}",
        30,
        lambda: fastopt.solve_triangular(a, b, lower=True),
        peers,
        solves(a, b),
        per=len(a),
    )


@pytest.mark.parametrize(
    ("m", "n", "dtype"),
    [(4, 4, "float64"), (11, 4, "float32"), (50, 7, "float64"), (40, 24, "float64")],
)
def test_lstsq(compare, rng, m, n, dtype):
    a, b = (v[:4000] for v in draw(rng, m, n, dtype))
    peers = {
        f"scipy {driver}": lambda driver=driver: scipy.linalg.lstsq(a, b, lapack_driver=driver)[0]
        for driver in ("gelsy", "gelsd")
    }
    check = solves(a.mT @ a, a.mT @ b)
    compare(
        f"lstsq, {m} × {n}, {dtype}", 30, lambda: fastopt.lstsq(a, b).x, peers, check, per=len(a)
    )
