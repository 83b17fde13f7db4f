"""Fixtures that time fastopt beside its peers. Each call of one adds a row to the report."""

import copy
import json
import secrets
import time
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from report import Row, describe_machine, table
from threadpoolctl import threadpool_limits

PAUSE = 0.3  # seconds for idle BLAS and OpenMP threads to stop spinning
rows = []


def pytest_addoption(parser):
    parser.addoption("--rows", type=Path, help="write the measured rows to this JSON file")
    parser.addoption("--seed", type=int, default=secrets.randbelow(10**6), help="for `fresh`")


def pytest_terminal_summary(terminalreporter, config):
    seed = config.getoption("--seed")
    terminalreporter.write_line(table(sorted(rows, key=lambda row: row.ratio / (row.target or 1))))
    terminalreporter.write_line(f"--seed {seed}")
    if path := config.getoption("--rows"):
        path.write_text(json.dumps({"machine": describe_machine(), "seed": seed, "rows": rows}))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fresh(request):
    """A generator that differs between runs, so that nobody has tuned to what it draws."""
    test = zlib.crc32(request.node.name.encode())
    return np.random.default_rng([request.config.getoption("--seed"), test])


@pytest.fixture
def size(fresh):
    """`size(low, high)` draws a log-uniform integer."""
    return lambda low, high: round(low * (high / low) ** fresh.random())


@pytest.fixture
def record(request):
    """`record(job, target, ours, peer, theirs, unit)` adds a row whose ratio is theirs / ours."""
    area = request.module.__doc__.splitlines()[0].rstrip(".")

    def add(job, target, ours, peer, theirs, unit="s"):
        rows.append(Row(area, job, target, float(ours), peer, float(theirs), unit))

    return add


def time_once(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def best_time(benchmark, function, budget, own_clock, to_beat):
    """Return the best of the rounds that fit in `budget` seconds, and a result."""
    shortest_round = budget / 40
    cold, result = time_once(function)
    warm = time_once(function)[0] if cold < budget else cold
    reported = []
    call = (lambda: reported.append(function()[0])) if own_clock else function

    # A slow peer that is far behind the best one needs no more rounds.
    best = result[0] if own_clock else warm
    if warm < budget or best < 2 * to_beat:
        iterations = max(1, int(shortest_round / warm))
        rounds = max(3, int(budget / (warm * iterations)))
        benchmark.pedantic(call, rounds=rounds, iterations=iterations)
        best = min(reported) if own_clock else benchmark.stats["min"]
    return best, result[1] if own_clock else result


def threads_are_spinning():
    start = time.process_time()
    time.sleep(0.011)  # other threads' time is counted at ticks up to 10 ms apart
    return time.process_time() - start > 0.001


def pause_until_idle():
    deadline = time.perf_counter() + PAUSE
    while threads_are_spinning() and time.perf_counter() < deadline:
        pass


def pause_in_full():
    if threads_are_spinning():
        time.sleep(PAUSE)


@pytest.fixture
def race(benchmark, record):
    def run(budget, pause, job, target, ours, peers, check, *, own_clock=False, per=1):
        def measure(name, function, to_beat=np.inf):
            contender = copy.copy(benchmark)
            contender.group, contender.name = job, name
            pause()
            seconds, result = best_time(contender, function, budget, own_clock, to_beat)
            check(result)
            return seconds, name

        mine, _ = measure("fastopt", ours)
        best = np.inf, ""
        for limit, suffix in ((1, ", 1 thread"), (None, "")):
            with threadpool_limits(limit):
                for name, function in peers.items():
                    best = min(best, measure(name + suffix, function, best[0]))
        record(job, target, mine / per, best[1], best[0] / per)

    yield run
    benchmark.skipped = True  # its copies did the timing


@pytest.fixture
def compare(race):
    """`compare(job, target, ours, peers, check)` times calls without arguments and adds a row.

    `peers` maps names to calls; each is tried on one thread and on all, and the fastest counts.
    `check(result)` asserts the accuracy that every contender, ours too, must reach. With
    `own_clock=True` a call returns `(seconds, result)`, to count only a part of its time. Times
    are divided by `per`, the number of items in a call.
    """
    return partial(race, 0.15, pause_in_full)


@pytest.fixture
def sweep(race):
    """`sweep(job, ours, peers, check)` is a quicker `compare`, whose target is not to lose."""
    return lambda job, *calls, **options: race(0.02, pause_until_idle, job, 1, *calls, **options)
