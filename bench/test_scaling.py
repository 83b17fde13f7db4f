"""Machine limits and growth."""

import timeit

import numpy as np
import pytest
from glm_peers import bernoulli, correlated, signal

import fastopt


def best(function):
    return min(timeit.repeat(function, number=1, repeat=5))


@pytest.fixture(scope="module")
def bandwidth():
    """Bytes a second that BLAS reads from memory, on all threads."""
    a, x = np.ones((50_000, 1000)), np.ones(1000)
    return a.nbytes / best(lambda: a @ x)


@pytest.fixture(scope="module")
def flop_rate():
    a = np.ones((3000, 3000))
    return 2 * len(a) ** 3 / best(lambda: a @ a)


def logistic(rng, rows, columns):
    X = correlated(rng, rows, columns)
    y = bernoulli(rng, signal(rng, X, 1))
    return lambda: fastopt.glm(X, y)


def least_squares(rng, rows, columns):
    a, b = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    return lambda: fastopt.lstsq(a, b)


def stack(rng, count, n):
    a = rng.normal(size=(count, n, n)) + n * np.eye(n)
    return lambda: fastopt.solve(a, a[0, 0])


def lbfgs(rng, n, iterations):
    d = rng.permutation(np.logspace(0, 4, n))
    return lambda: fastopt.minimize(
        lambda x: ((d * x * x).sum() / 2, d * x),
        np.ones(n),
        jac=True,
        options={"maxiter": iterations},
    )


@pytest.mark.parametrize("rows, columns", [(1_000_000, 20), (200_000, 100), (20_000, 500)])
def test_share_of_the_limit(record, rng, bandwidth, flop_rate, rows, columns):
    """A fit must read X on each pass, and form one exact Gram triangle for its errors."""
    fit = logistic(rng, rows, columns)
    reading = fit().passes * 8 * rows * columns / bandwidth
    multiplying = rows * columns**2 / flop_rate
    limit = f"its passes at {bandwidth / 1e9:.0f} GB/s, one Gram at {flop_rate / 1e9:.0f} GFLOP/s"
    record(f"logistic, {rows:,} × {columns}", None, best(fit), limit, reading + multiplying)


@pytest.mark.parametrize(
    "job, make, size, other",
    [
        ("logistic, 10,000,000 × 20", logistic, 1_000_000, 20),
        ("lstsq, 1,000,000 × 50", least_squares, 100_000, 50),
        ("solve, 1,000,000 of n = 8", stack, 100_000, 8),
        ("L-BFGS, n = 3,000,000", lbfgs, 300_000, 15),
    ],
)
def test_growth(record, rng, job, make, size, other):
    small, large = (best(make(rng, count, other)) for count in (size, 10 * size))
    record(job, None, large, "10 × our time at a tenth of the size", 10 * small)
