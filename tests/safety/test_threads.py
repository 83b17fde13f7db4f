import math
import os
import subprocess
import sys
import textwrap

import pytest
from threadpoolctl import threadpool_limits

import fastopt
from _fastopt.dispatch import AVAILABLE
from _fastopt.process import cpu_quota

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and affinity masks")

# Large enough for threads; prints a digest of the result's bits.
WORK = """
import hashlib, numpy as np
def work(_=None):
    import fastopt
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 12)), rng.random(30_000) < 0.4
    a = rng.normal(size=(400, 400))
    results = fastopt.glm(X, y).params, fastopt.solve(a, a[0]), fastopt.lstsq(X, y).x
    return hashlib.md5(np.concatenate(results)).hexdigest()
"""


def output_of(script, **environment):
    command = [sys.executable, "-c", WORK + textwrap.dedent(script)]
    run = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    return (run.stdout if run.returncode == 0 else run.stderr).strip()


@pytest.fixture(scope="module")
def digest():
    return output_of("print(work())", OMP_NUM_THREADS="1")


def test_threadpoolctl_and_set_num_threads_share_one_setting(on_each_thread_count):
    before = fastopt.get_num_threads()
    with threadpool_limits(1):
        assert fastopt.get_num_threads() == 1
    assert on_each_thread_count(fastopt.get_num_threads) == (1, before)


@pytest.mark.parametrize("count, error", [(0, ValueError), (-1, ValueError), (1.5, TypeError)])
def test_an_absurd_thread_count_is_refused(count, error):
    with pytest.raises(error):
        fastopt.set_num_threads(count)


def test_more_threads_than_cores_are_not_started(digest):
    script = "import fastopt, os; print(fastopt.get_num_threads() <= os.cpu_count(), work())"
    assert output_of(script, OMP_NUM_THREADS="500") == f"True {digest}"


@linux_only
def test_an_affinity_mask_is_respected(digest):
    script = """
    import fastopt, os
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(fastopt.get_num_threads(), work())
    """
    assert output_of(script) == f"1 {digest}"


@linux_only
@pytest.mark.parametrize(
    "parent",
    ["work()", "from sklearn.cluster import KMeans; KMeans(2).fit(np.random.rand(5000, 9))"],
    ids=["fastopt", "scikit-learn"],
)
def test_a_forked_child_works_after_the_parent_used_openmp(parent, digest):
    script = f"""
    import multiprocessing
    def child(_):
        import fastopt
        return f"{{fastopt.get_num_threads()}} {{work()}}"
    {parent}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*set(pool.map(child, range(2))))
    """
    assert output_of(script) == f"1 {digest}"


def test_joblib_workers_and_python_threads_get_the_same_bits(digest):
    script = """
    from joblib import Parallel, delayed
    print(*{
        result
        for backend, jobs in [("loky", 2), ("threading", 8)]
        for result in Parallel(jobs, backend)(delayed(work)() for _ in range(2 * jobs))
    })
    """
    assert output_of(script) == digest


@pytest.mark.parametrize(
    "files, cores",
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_cpu_quota_is_read(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == cores


def test_an_instruction_set_can_be_forced_but_not_invented():
    script = "import fastopt; fastopt.show_config()"
    assert output_of(script, FASTOPT_ISA=AVAILABLE[0]).startswith(
        f"instruction set: {AVAILABLE[0]}"
    )
    assert "FASTOPT_ISA is 'sse9'" in output_of(script, FASTOPT_ISA="sse9")
