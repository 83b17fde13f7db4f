"""GLMs on dense arrays."""

import subprocess
import sys
import timeit

import numpy as np
import pytest
from conftest import rows as measured
from glm_peers import bernoulli, close_to, contenders, correlated, respond, signal, solvers
from sklearn.linear_model import LogisticRegression

import fastopt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def race(compare, job, target, X, y, family, link):
    exact = fastopt.glm(X, y, family, link, tol=1e-12).params
    peers = contenders(solvers(X, y, family, link), exact)
    compare(job, target, lambda: fastopt.glm(X, y, family, link).params, peers, close_to(exact))
    return exact


@pytest.mark.parametrize(
    ("rows", "columns", "target"),
    [
        (200, 5, 8),
        (1777, 11, 5),
        (10_000, 20, 5),
        (33_333, 57, 5),
        (1_000_000, 20, 8),
        (200_000, 100, 6),
        (20_000, 500, 5),
    ],
)
def test_logistic(compare, record, rng, rows, columns, target):
    # Rounded to single precision, so that every layout poses the same problem.
    X = correlated(rng, rows, columns).astype(np.float32).astype(float)
    y = bernoulli(rng, signal(rng, X, 1.5) - 0.5)
    job = f"logistic, {rows:,} × {columns}"
    exact = race(compare, job, target, X, y, "binomial", "logit")

    peer = measured[-1]
    for layout, array in ("Fortran order", np.asfortranarray(X)), ("float32", np.float32(X)):
        close_to(exact)(fastopt.glm(array, y).params)
        repeats = 5 + 100_000 // rows
        seconds = min(timeit.repeat(lambda x=array: fastopt.glm(x, y), number=1, repeat=repeats))
        record(f"{job}, {layout}", target, seconds, peer.peer, peer.theirs)


def test_against_default_lbfgs_on_its_best_case(compare, rng):
    X = rng.standard_normal((200_000, 100))
    y = bernoulli(rng, signal(rng, X, 1.5))
    compare(
        "logistic, 200,000 × 100, uncorrelated, against default lbfgs",
        1.5,
        lambda: fastopt.glm(X, y).params[1:],
        {"scikit-learn lbfgs": lambda: LogisticRegression(C=np.inf).fit(X, y).coef_[0]},
        close_to(fastopt.glm(X, y).params[1:], 1e-3),
    )


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("binomial", "probit"),
        ("binomial", "cloglog"),
        ("poisson", "log"),
        ("gamma", "log"),
        ("gamma", "inverse"),
        ("gaussian", "identity"),
        ("inverse_gaussian", "log"),
        (fastopt.Tweedie(1.5), "log"),
        (fastopt.NegativeBinomial(2.0), "log"),
    ],
    ids=str,
)
def test_families(compare, rng, family, link):
    X = correlated(rng, 50_000, 20)
    y = respond(rng, X, family, link)
    race(compare, f"{family}, {link} link, 50,000 × 20", 4, X, y, family, link)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(50_000, 20, 4), (5000, 30, 10)])
def test_multinomial(compare, rng, rows, columns, classes):
    X = correlated(rng, rows, columns)
    y = respond(rng, X, "multinomial", classes=classes)
    job = f"multinomial, {rows:,} × {columns}, {classes} classes"
    race(compare, job, 4, X, y, "multinomial", "logit")


def test_many(compare, rng):
    X = correlated(rng, 189, 9)
    y = bernoulli(rng, signal(rng, X, 1) - 0.8)
    resamples = rng.integers(0, 189, (1000, 189))
    stack, responses = X[resamples], y[resamples]
    exact = fastopt.glm_many(stack, responses, tol=1e-12).params

    # A loop costs the same for each fit, so the peers make a tenth of them, timed ten times over.
    def loop(name):
        each = [solvers(stack[i], responses[i], "binomial", "logit")[name] for i in range(100)]
        return lambda tol: np.array([solve(tol) for solve in each])

    def tenfold(call):
        start = timeit.default_timer()
        params = call()
        return (timeit.default_timer() - start) * 1000 / len(params), params[:100]

    peers = contenders(
        {name: loop(name) for name in solvers(X, y, "binomial", "logit")}, exact[:100]
    )
    compare(
        "glm_many, 1,000 refits of 189 × 9",
        20,
        lambda: tenfold(lambda: fastopt.glm_many(stack, responses).params),
        {name: lambda call=call: tenfold(call) for name, call in peers.items()},
        close_to(exact[:100]),
        own_clock=True,
    )


PEAK = """
import resource, numpy as np, fastopt
rng = np.random.default_rng(0)
X = np.empty((1_000_000, 50), "{dtype}", "{order}")
rng.standard_normal(out=X, dtype=X.dtype)
y = X[:, 0] + X[:, 1] > X[:, 2] ** 3
fastopt.glm(X[:1000], y[:1000])
before = int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
open("/proc/self/clear_refs", "w").write("5")
fastopt.glm(X, y)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(int(peak.split()[1]) * 1024 - before, X.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), ("float32", "F")])
def test_memory(record, dtype, order):
    script = PEAK.format(dtype=dtype, order=order)
    extra, size = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    job = f"memory beyond X, 1,000,000 × 50, {dtype}, {order} order"
    record(job, 4, extra / 1e6, "X itself", size / 1e6, "MB")
