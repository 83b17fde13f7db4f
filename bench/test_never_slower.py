"""Never slower."""

import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import fastopt


def mean_time(function, seconds=1.0):
    """The mean, since the best round would hide the stalls that these rows are about."""
    function()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        function()
        calls += 1
    return (time.perf_counter() - start) / calls


@pytest.fixture
def against_one_thread(record):
    def run(job, function):
        threads, times = fastopt.get_num_threads(), {}
        for count in (1, threads) * 2:
            fastopt.set_num_threads(count)
            time.sleep(0.3)
            times[count] = min(times.get(count, np.inf), mean_time(function))
        record(job, 0.8, times[threads], "fastopt, 1 thread", times[1])

    return run


@contextmanager
def a_busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def lbfgs(fun, n):
    return lambda: fastopt.minimize(
        fun, np.ones(n), method="lbfgs", jac=True, options={"maxiter": 30}
    )


@pytest.mark.parametrize("job", ["glm", "Cholesky", "solve", "L-BFGS"])
def test_another_process_keeps_a_core_busy(against_one_thread, rng, job):
    X, y = rng.normal(size=(10_000, 20)), rng.random(10_000) < 0.5
    a = np.cov(rng.normal(size=(400, 1000)))
    d = np.logspace(0, 4, 100_000)
    calls = {
        "glm": lambda: fastopt.glm(X, y),
        "Cholesky": lambda: fastopt.Cholesky(a),
        "solve": lambda: fastopt.solve(X.reshape(400, 500)[:, :400], a[0]),
        "L-BFGS": lbfgs(lambda x: ((d * x * x).sum() / 2, d * x), d.size),
    }
    with a_busy_core():
        against_one_thread(f"{job}, one core busy", calls[job])


@pytest.mark.parametrize("n", [20_000, 200_000])
def test_the_objective_calls_threaded_numpy(against_one_thread, rng, n):
    a, d = rng.normal(size=(30, n)) / n**0.5, np.logspace(0, 4, n)

    def fun(x):
        gradient = a.T @ (a @ x) + d * x
        return x @ gradient / 2, gradient

    against_one_thread(f"L-BFGS, n = {n:,}, objective on threaded BLAS", lbfgs(fun, n))


def test_import(record):
    script = "import time, numpy; t = time.time(); import fastopt; print(time.time() - t)"
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7)]
    record("import fastopt, beyond NumPy", 1, min(times), "the limit", 0.03)
