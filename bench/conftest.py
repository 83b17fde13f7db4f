"""Fixtures that time fastopt beside its peers. Each call of one adds a row to the report."""

import copy
import json
import time
from pathlib import Path

import numpy as np
import pytest
from report import Row, describe_machine, table
from threadpoolctl import threadpool_limits

PAUSE = 0.3  # seconds for idle BLAS and OpenMP threads to stop spinning
ROUND = 0.004  # quick calls repeat until a round is this long
BUDGET = 0.15  # seconds of rounds for each contender
rows = []


def pytest_addoption(parser):
    parser.addoption("--rows", type=Path, help="write the measured rows to this JSON file")


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(table(rows))
    if path := config.getoption("--rows"):
        path.write_text(json.dumps({"machine": describe_machine(), "rows": rows}))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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


def best_time(benchmark, function, own_clock, to_beat):
    """Return the best of several rounds, and a result."""
    wall, cpu = time.perf_counter(), time.process_time()
    cold, result = time_once(function)
    warm = time_once(function)[0] if cold < ROUND else cold
    reported = []
    call = (lambda: reported.append(function()[0])) if own_clock else function

    # A slow peer that is far behind the best one needs no more rounds.
    best = result[0] if own_clock else warm
    if warm < BUDGET or best < 2 * to_beat:
        iterations = max(1, int(ROUND / warm))
        rounds = max(3, int(BUDGET / (warm * iterations)))
        benchmark.pedantic(call, rounds=rounds, iterations=iterations)
        best = min(reported) if own_clock else benchmark.stats["min"]
    if time.process_time() - cpu > 1.05 * (time.perf_counter() - wall):
        time.sleep(PAUSE)
    return best, result[1] if own_clock else result


@pytest.fixture
def compare(benchmark, record):
    """`compare(job, target, ours, peers, check)` times calls without arguments and adds a row.

    `peers` maps names to calls; each is tried on one thread and on all, and the fastest counts.
    `check(result)` asserts the accuracy that every contender, ours too, must reach. With
    `own_clock=True` a call returns `(seconds, result)`, to count only a part of its time. Times
    are divided by `per`, the number of items in a call.
    """

    def run(job, target, ours, peers, check, *, own_clock=False, per=1):
        def measure(name, function, to_beat=np.inf):
            contender = copy.copy(benchmark)
            contender.group, contender.name = job, name
            seconds, result = best_time(contender, function, own_clock, to_beat)
            check(result)
            return seconds, name

        time.sleep(PAUSE)
        mine, _ = measure("fastopt", ours)
        best = np.inf, ""
        for limit, suffix in ((1, ", 1 thread"), (None, "")):
            with threadpool_limits(limit):
                for name, function in peers.items():
                    best = min(best, measure(name + suffix, function, best[0]))
        record(job, target, mine / per, best[1], best[0] / per)

    yield run
    benchmark.skipped = True  # its copies did the timing
