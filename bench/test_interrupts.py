"""Longest wait for Ctrl-C."""

import signal
import time

import numpy as np
import pytest

import fastopt as fo


def square(rng, n=7000):
    return rng.random((n, n)) + n * np.eye(n)


def labels(rng, n):
    return rng.random(n) < 0.5


def symmetric(rng):
    a = square(rng)
    return a + a.T


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


JOBS = {
    "inv, n = 7000": lambda rng: (fo.inv, square(rng)),
    "Cholesky, n = 7000": lambda rng: (fo.Cholesky, symmetric(rng)),
    "LDL, n = 7000": lambda rng: (fo.LDL, symmetric(rng)),
    "QR, n = 7000": lambda rng: (fo.QR, square(rng)),
    "inv, 300 of n = 600": lambda rng: (fo.inv, np.broadcast_to(square(rng, 600), (300, 600, 600))),
    "lstsq, 20,000 × 4000": lambda rng: (fo.lstsq, rng.random((20_000, 4000)), rng.random(20_000)),
    "glm, 50,000 × 2000": lambda rng: (fo.glm, rng.random((50_000, 2000)), labels(rng, 50_000)),
    "glm_path, 2000 × 20,000": lambda rng: (
        fo.glm_path,
        rng.random((2000, 20_000)),
        labels(rng, 2000),
    ),
    "glm_many, 100 of 50,000 × 200": lambda rng: (
        fo.glm_many,
        rng.random((50_000, 200)),
        labels(rng, (100, 50_000)),
    ),
    "minimize, compiled, n = 3000": lambda rng: (
        fo.minimize,
        fo.compiled(rosenbrock),
        np.zeros(3000),
    ),
    "minimize_many, compiled, n = 300": lambda rng: (
        fo.minimize_many,
        fo.compiled(rosenbrock),
        np.zeros((1000, 300)),
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_longest_wait(record, rng, job):
    """Signals arrive all the time; the longest gap between two runs of the handler is the wait."""
    function, *arguments = JOBS[job](rng)
    handled = [time.perf_counter()]

    def handle(*_):
        handled.append(time.perf_counter())
        if handled[-1] > handled[0] + 4:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    record(job, 1, np.diff([*handled, time.perf_counter()]).max(), "the limit", 1)
