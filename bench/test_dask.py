"""GLMs on Dask and memory maps."""

import time
import tracemalloc
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
import pytest
from dask_glm import algorithms
from distributed import Client, LocalCluster, wait
from scipy.special import expit

import fastopt

COLUMNS = 20
CHUNK = 250_000
WORKER_LIMIT = 500e6


@contextmanager
def two_workers(**options):
    options |= {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as c:
        yield c


def draw(seed):
    """One chunk of correlated columns, and its response."""
    rng = np.random.default_rng(seed)
    X = rng.random((CHUNK, COLUMNS)) + rng.random((CHUNK, 1)) - 1
    return X, 1.0 * (rng.logistic(size=CHUNK) < 0.3 + X @ np.cos(np.arange(COLUMNS)))


def stacked(blocks, *shape):
    return da.concatenate([da.from_delayed(block, (CHUNK, *shape), float) for block in blocks])


def newton_step(X, y, params):
    """How far params are from the exact estimate, computed without fastopt."""
    mean = (X @ params).map_blocks(expit)
    hessian = da.blockwise(
        lambda x, w: ((x.T * w) @ x)[None], "nij", X, "nk", mean * (1 - mean), "n",
        new_axes={"i": COLUMNS + 1, "j": COLUMNS + 1}, adjust_chunks={"n": 1}, concatenate=True,
        dtype=float,
    ).sum(axis=0)  # fmt: skip
    return np.linalg.solve(*dask.compute(hessian, (y - mean) @ X))


def best_of(rounds, function):
    times = []
    for _ in range(rounds):
        time.sleep(0.3)
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_memory(function):
    """The most megabytes that a call holds in this process, beyond those held before it."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def test_beside_dask_glm(record):
    with two_workers():
        chunks = [dask.delayed(draw)(seed) for seed in range(10**7 // CHUNK)]
        X, y = stacked([c[0] for c in chunks], COLUMNS), stacked([c[1] for c in chunks])
        with_ones = X.map_blocks(np.insert, 0, 1, 1, chunks=(CHUNK, COLUMNS + 1), dtype=float)
        X, y, with_ones = dask.persist(X, y, with_ones)
        wait([X, y, with_ones])

        ours, fit = best_of(4, lambda: fastopt.glm(X, y))
        # Its lbfgs takes twice as long and ends short of 1e-6. No looser tol will do.
        theirs, params = best_of(
            2, lambda: algorithms.newton(with_ones, y, tol=1e-3, normalize=False)
        )
        assert abs(newton_step(with_ones, y, fit.params)).max() < 1e-9
        assert abs(params - fit.params).max() < 1e-6
    job = f"logistic, 10⁷ × 20 on 2 worker processes, {fit.passes} passes"
    record(job, 5, ours, "dask-glm newton", theirs)


@pytest.fixture
def files(tmp_path):
    """Chunks on disk that add up to four times the memory of both workers."""
    count = int(np.ceil(4 * 2 * WORKER_LIMIT / (8 * COLUMNS * CHUNK)))
    paths = [(tmp_path / f"X{k}.npy", tmp_path / f"y{k}.npy") for k in range(count)]
    for seed, pair in enumerate(paths):
        for path, array in zip(pair, draw(seed), strict=True):
            np.save(path, array)
    yield paths
    for path in tmp_path.iterdir():
        path.unlink()


def test_more_than_the_workers_memory(record, files):
    def fit(rows):
        blocks = [[dask.delayed(np.load)(path) for path in pair] for pair in files[: rows // CHUNK]]
        X, y = zip(*blocks, strict=True)
        result = fastopt.glm(stacked(X, COLUMNS), stacked(y))
        assert abs(result.params[1:] - np.cos(np.arange(COLUMNS))).max() < 5 * result.se.max()

    most = len(files) * CHUNK
    with two_workers(memory_limit=WORKER_LIMIT) as client:
        workers = set(client.nthreads())
        each = {
            n: best_of(1 + (n < 10**7), lambda n=n: fit(n))[0] / n for n in (10**6, 10**7, most)
        }
        memory = {n: peak_memory(lambda n=n: fit(n)) for n in (10**6, most)}
        assert set(client.nthreads()) == workers  # none was restarted for lack of memory

    assert memory[most] < 2 * memory[10**6]  # for 25 times the rows
    job = "4 GB of files on 1 GB of workers"
    record("10⁷ × 20 from files, time per row", 0.8, each[10**7], "itself at 10⁶", each[10**6])
    record(f"{job}, time per row", 0.8, each[most], "itself at 10⁷", each[10**7])
    record(f"{job}, the client's memory", None, memory[most], "itself at 10⁶", memory[10**6], "MB")


def test_memory_map(record, tmp_path):
    X, y = map(np.concatenate, zip(*map(draw, range(4)), strict=True))
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert (fastopt.glm(mapped, y).params == fastopt.glm(X, y).params).all()
    held = peak_memory(lambda: fastopt.glm(mapped, y))
    record("memory map, 10⁶ × 20, arrays allocated", 4, held, "a copy of X", X.nbytes / 1e6, "MB")
