"""Machine limits and growth."""

import time

import machine
import numpy as np
import pytest
from glm_peers import bernoulli, correlated, signal
from machine import best, peak_memory

import fastopt

# Each job makes a call, and gives the bytes that it must move and the flops that it must do.


def logistic(rng, rows, columns):
    """Each pass reads X, and the standard errors need one exact Gram triangle."""
    X = correlated(rng, rows, columns)
    y = bernoulli(rng, signal(rng, X, 1))
    return lambda: fastopt.glm(X, y), fastopt.glm(X, y).passes * X.nbytes, rows * columns**2


def least_squares(rng, rows, columns):
    """No method takes fewer flops than the normal equations."""
    a, b = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    return lambda: fastopt.lstsq(a, b), a.nbytes, rows * columns**2


def stack(rng, count, n):
    a, b = rng.normal(size=(count, n, n)) + n * np.eye(n), rng.normal(size=(count, n, 1))
    return lambda: fastopt.solve(a, b), a.nbytes + 2 * b.nbytes, count * 2 * n**3 / 3


def general(rng, n):
    a, b = rng.normal(size=(n, n)), rng.normal(size=n)
    return lambda: fastopt.solve(a, b), a.nbytes, 2 * n**3 / 3


def positive(rng, n):
    a = rng.normal(size=(n, n))
    a = a + a.T + 5 * n**0.5 * np.eye(n)
    return lambda: fastopt.Cholesky(a).solve(a[0]), a.nbytes, n**3 / 3


def symmetric(rng, n):
    a = rng.normal(size=(n, n))
    a = a + a.T
    return lambda: fastopt.LDL(a).solve(a[0]), a.nbytes, n**3 / 3


def triangular(rng, n):
    a, b = rng.normal(size=(n, n)) + n * np.eye(n), rng.normal(size=n)
    return lambda: fastopt.solve_triangular(a, b, lower=True), a.nbytes / 2, n**2


def lbfgs(rng, n, iterations):
    """An iteration reads its pairs twice; the function's products move five vectors more."""
    d = rng.permutation(np.logspace(0, 4, n))

    def fun(x):
        gradient = d * x
        return np.einsum("i,i", gradient, x) / 2, gradient

    def run():
        return fastopt.minimize(fun, np.ones(n), jac=True, options={"maxiter": iterations})

    pairs = sum(min(k, 10) for k in range(iterations))
    return run, 8 * n * (4 * pairs + 5 * run().nfev), 8 * n * pairs


def roots(rng, count):
    c = rng.uniform(1, 100, count)
    return lambda: fastopt.find_root(lambda x: x * x - c, c / 2, lambda x: 2 * x), None, None


@pytest.fixture(scope="module")
def limits():
    rates = machine.peak_flop_rate(), machine.bandwidth()
    time.sleep(0.3)
    return rates


@pytest.mark.parametrize(
    ("job", "make", "sizes"),
    [
        ("logistic, 1,000,000 × 20", logistic, (1_000_000, 20)),
        ("logistic, 200,000 × 100", logistic, (200_000, 100)),
        ("logistic, 20,000 × 500", logistic, (20_000, 500)),
        ("solve, n = 4000", general, (4000,)),
        ("Cholesky, n = 4000", positive, (4000,)),
        ("LDL, n = 4000", symmetric, (4000,)),
        ("solve_triangular, n = 8000", triangular, (8000,)),
        ("lstsq, 1,000,000 × 50", least_squares, (1_000_000, 50)),
        ("solve, 1,000,000 of n = 8", stack, (1_000_000, 8)),
        ("L-BFGS, n = 1,000,000, 30 iterations", lbfgs, (1_000_000, 30)),
    ],
)
def test_share_of_the_limit(record, rng, limits, job, make, sizes):
    call, moved, flops = make(rng, *sizes)
    flop_rate, bandwidth = limits
    seconds, limit = max(
        (flops / flop_rate, f"peak FMA rate, {flop_rate / 1e9:.0f} GFLOP/s"),
        (moved / bandwidth, f"memory bandwidth, {bandwidth / 1e9:.0f} GB/s"),
    )
    time.sleep(0.3)
    record(f"share of the limit: {job}", None, best(call), limit, seconds)


@pytest.mark.parametrize(
    ("job", "make", "sizes", "time_power", "memory_power"),
    [
        ("logistic, 10,000,000 × 20", logistic, (1_000_000, 20), 1, 1),
        ("lstsq, 1,000,000 × 50", least_squares, (100_000, 50), 1, 1),
        ("solve, n = 6000", general, (600,), 3, 2),
        ("Cholesky, n = 6000", positive, (600,), 3, 2),
        ("solve, 1,000,000 of n = 8", stack, (100_000, 8), 1, 1),
        ("L-BFGS, n = 5,000,000", lbfgs, (500_000, 12), 1, 1),
        ("find_root, 10,000,000 at once", roots, (1_000_000,), 1, 1),
    ],
)
def test_growth(record, rng, job, make, sizes, time_power, memory_power):
    """Set a job beside what its algorithm's order predicts from a tenth of the size."""
    small, large = (make(rng, scale * sizes[0], *sizes[1:])[0] for scale in (1, 10))
    time.sleep(0.3)
    peer = "{} × ours at a tenth of the size"
    factor = 10**time_power
    record(f"time: {job}", None, best(large, 2), peer.format(factor), factor * best(small))
    factor = 10**memory_power
    used, before = (max(peak_memory(call), 4096) / 1e6 for call in (large, small))
    record(f"memory: {job}", None, used, peer.format(factor), factor * before, "MB")
