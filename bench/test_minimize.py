"""Minimisers."""

import time
import timeit
import tracemalloc

import lbfgs
import nlopt
import numpy as np
import pytest
import scipy.optimize

import fastopt

pytestmark = pytest.mark.filterwarnings("ignore:The algorithm routine reaches")


class Quadratic:
    """A badly conditioned function and its gradient, which keeps the time spent inside it."""

    def __init__(self, n, decades=5):
        rng = np.random.default_rng(n)
        self.curvatures = np.logspace(0, decades, n)
        self.centre = rng.uniform(-1, 1, n)
        self.x0 = rng.uniform(-0.4, 0.4, n)
        self.seconds = self.calls = 0

    def evaluate(self, x, out=None):
        start = time.perf_counter()
        offset = x - self.centre
        gradient = np.multiply(self.curvatures, offset, out=out)
        value = np.einsum("i,i", offset, gradient) / 2
        del offset
        self.calls += 1
        self.seconds += time.perf_counter() - start
        return (value, gradient) if out is None else value

    def solver_time(self, run):
        """Wrap a run so that it returns its seconds an evaluation outside the function, and x."""

        def call():
            self.seconds = self.calls = 0
            start = time.perf_counter()
            x = run()
            return (time.perf_counter() - start - self.seconds) / self.calls - METERING, x

        return call

    def through(self, minimize, method, bounds=None, **options):
        arguments = {"jac": True, "method": method, "bounds": bounds, "options": options}
        return self.solver_time(lambda: minimize(self.evaluate, self.x0, **arguments).x)

    def check(self, x, share=0.2):
        assert self.evaluate(x)[0] < share * self.evaluate(self.x0)[0]


def metering_cost():
    """The part of a call that its own clock misses, which belongs to no solver."""
    problem = Quadratic(1)
    scope = {"evaluate": problem.evaluate, "x": problem.x0}
    costs = []
    for _ in range(9):
        problem.seconds = 0
        costs.append(timeit.timeit("evaluate(x)", number=500, globals=scope) - problem.seconds)
    return min(costs) / 500


METERING = metering_cost()


def iterations_for(n):
    return 200 if n < 20_000 else 50 if n <= 100_000 else 25


@pytest.mark.parametrize("n", [10, 101, 300, 1000, 10_007, 100_000, 1_000_000])
def test_lbfgs_against_compiled_peers(compare, n):
    problem, iterations = Quadratic(n), iterations_for(n)

    def liblbfgs():
        return lbfgs.fmin_lbfgs(problem.evaluate, problem.x0, m=10, max_iterations=iterations)

    def nlopt_lbfgs():
        solver = nlopt.opt(nlopt.LD_LBFGS, n)
        solver.set_min_objective(problem.evaluate)
        solver.set_vector_storage(10)
        solver.set_maxeval(iterations)
        return solver.optimize(problem.x0)

    compare(
        f"L-BFGS solver time, n = {n:,}",
        2 if n >= 300 else 1,
        problem.through(fastopt.minimize, "lbfgs", maxiter=iterations),
        {"liblbfgs": problem.solver_time(liblbfgs), "NLopt": problem.solver_time(nlopt_lbfgs)},
        problem.check,
        own_clock=True,
    )


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("n", [10, 1000, 100_000, 1_000_000])
def test_lbfgs_against_scipy(compare, n, bounded):
    problem, iterations = Quadratic(n), iterations_for(n)
    bounds = scipy.optimize.Bounds(-0.7, 0.7) if bounded else None
    compare(
        f"L-BFGS solver time{', active bounds' * bounded}, n = {n:,}, beside SciPy",
        3 if bounded else 4,
        problem.through(fastopt.minimize, "lbfgs", bounds, maxiter=iterations),
        {
            "L-BFGS-B": problem.through(
                scipy.optimize.minimize, "L-BFGS-B", bounds, maxiter=iterations
            )
        },
        problem.check,
        own_clock=True,
    )


@pytest.mark.parametrize("n", [10, 101, 1000])
def test_bfgs(compare, n):
    # SciPy's iterations are too slow at n = 1000 to wait for on the harder problem.
    problem, iterations = (Quadratic(n), 200) if n < 1000 else (Quadratic(n, decades=2), 40)
    compare(
        f"BFGS solver time, n = {n:,}",
        100 if n == 1000 else 20,
        problem.through(fastopt.minimize, "bfgs", maxiter=iterations),
        {"SciPy BFGS": problem.through(scipy.optimize.minimize, "BFGS", maxiter=iterations)},
        problem.check,
        own_clock=True,
    )


@pytest.mark.parametrize("n", [10, 301, 1000, 3000])
def test_bfgs_class(compare, rng, n):
    s = rng.normal(size=n)
    y = s * rng.uniform(1, 2, n)
    ours, theirs = fastopt.BFGS(n), scipy.optimize.BFGS()
    theirs.initialize(n, "inv_hess")
    compare(
        f"BFGS.update + solve, n = {n:,}",
        2,
        lambda: (ours.update(s, y), ours.solve(y))[1],
        {"scipy.optimize.BFGS": lambda: (theirs.update(s, y), theirs.dot(y))[1]},
        lambda step: np.testing.assert_allclose(step, s, atol=1e-9),
    )


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def rosenbrock_gradient(x):
    valley = x[1] - x[0] ** 2
    return np.array([-400 * x[0] * valley - 2 * (1 - x[0]), 200 * valley])


def rosenbrock_hessian(x):
    return np.array([[1200 * x[0] ** 2 - 400 * x[1] + 2, -400 * x[0]], [-400 * x[0], 200]])


@pytest.mark.parametrize(
    ("method", "peer", "target"),
    [("bfgs", "BFGS", 8), ("lbfgs", "L-BFGS-B", 4), ("newton", "trust-exact", 10)],
)
def test_rosenbrock(compare, method, peer, target):
    x0 = np.array([-1.2, 1])
    derivatives = {
        "jac": rosenbrock_gradient,
        "hess": rosenbrock_hessian if method == "newton" else None,
    }
    compare(
        f"Rosenbrock in 2-D, whole call, {method}",
        target,
        lambda: fastopt.minimize(rosenbrock, x0, method=method, **derivatives),
        {peer: lambda: scipy.optimize.minimize(rosenbrock, x0, method=peer, **derivatives)},
        lambda result: np.testing.assert_allclose(result.x, 1, atol=1e-4),
    )


@pytest.mark.parametrize("n", [10, 1000, 100_000, 1_000_000])
@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_first_order(compare, method, n):
    problem, iterations = Quadratic(n, decades=3), 5 * iterations_for(n) // (3 if n > 1e5 else 1)
    step, momentum = 1e-3, 0.8

    def numpy_loop():
        x, v = problem.x0, np.zeros(n)
        for _ in range(iterations):
            f, g = problem.evaluate(x + momentum * v if method == "nesterov" else x)
            if not np.isfinite(f) or np.linalg.norm(g) < 1e-8:
                break
            if method == "gd":
                x = x - step * g
            else:
                v = momentum * v - step * g
                x = x + v
        return x

    options = {"step": step} if method == "gd" else {"step": step, "momentum": momentum}
    compare(
        f"{method} solver time, n = {n:,}",
        3,
        problem.through(fastopt.minimize, method, maxiter=iterations, **options),
        {"NumPy loop with a stopping test": problem.solver_time(numpy_loop)},
        problem.check,
        own_clock=True,
    )


def test_lbfgs_memory(record):
    n = 200_000
    problem, gradient = Quadratic(n, decades=1), np.empty(n)

    def fun(x):
        """Allocate nothing, so that all memory traced is the minimiser's."""
        np.subtract(x, problem.centre, out=gradient)
        value = np.einsum("i,i,i", gradient, gradient, problem.curvatures) / 2
        return value, np.multiply(gradient, problem.curvatures, out=gradient)

    fastopt.minimize(rosenbrock, [0, 0])  # imports the modules
    tracemalloc.start()
    result = fastopt.minimize(fun, problem.x0, jac=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.success
    record(
        f"L-BFGS memory, 10 pairs, n = {n:,}", 1, peak, "(2m + 10) n numbers", 30 * 8 * n, "bytes"
    )
