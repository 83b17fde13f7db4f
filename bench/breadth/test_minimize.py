"""Minimisers, whole calls."""

import pickle
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
import scipy.differentiate
import scipy.optimize
from scipy.special import expit

import fastopt

pytestmark = pytest.mark.filterwarnings("ignore")


class Problem(NamedTuple):
    fun: Any
    jac: Any
    hess: Any
    x0: np.ndarray
    args: tuple = ()


def bowl(rng, n):
    """Cheap and separable, with curvatures that span two decades."""
    return Problem(
        lambda x, d, c: np.sum(d * np.sqrt(1 + (x - c) ** 2)),
        lambda x, d, c: d * (x - c) / np.sqrt(1 + (x - c) ** 2),
        lambda x, d, c: np.diag(d * (1 + (x - c) ** 2) ** -1.5),
        np.zeros(n),
        (np.logspace(0, 2, n), rng.uniform(0.2, 1, n)),
    )


def valley(rng, n):
    """Rosenbrock's function, from a start that leads to its global minimum."""
    o = scipy.optimize
    return Problem(o.rosen, o.rosen_der, o.rosen_hess, rng.uniform(0.2, 0.6, n))


def likelihood(rng, n):
    """A logistic loss, which is costly: its evaluations are all of the time."""
    a = rng.normal(size=(max(3000, 6 * n), n)) * np.logspace(0, -0.7, n)
    a *= np.where(rng.random(len(a)) < expit(a.sum(axis=1) / n**0.5), 1, -1)[:, None]
    return Problem(
        lambda x: np.logaddexp(0, -(a @ x)).sum(),
        lambda x: -expit(-(a @ x)) @ a,
        lambda x: a.T * (expit(a @ x) * expit(-(a @ x))) @ a,
        np.zeros(n),
    )


def arguments_of(problem, given):
    fun, jac, hess, x0, args = problem
    extras = {
        "jac": {"jac": jac},
        "jac=True": {"fun": lambda *x: (fun(*x), jac(*x)), "jac": True},
        "hess": {"jac": jac, "hess": hess},
        "bounds": {"bounds": scipy.optimize.Bounds(-0.1, np.linspace(0.3, 2, len(x0)))},
        "pairs": {"bounds": [(0, None if i % 2 else 0.5) for i in range(len(x0))]},
        "callback": {"callback": lambda x: None},
        "result callback": {"callback": lambda intermediate_result: None},
        "list": {"x0": x0.tolist()},
        "float32": {"x0": x0.astype(np.float32)},
        "no jac": {},
    }
    arguments = {"fun": fun, "x0": x0, "args": args}
    for name in given.split(", "):
        arguments |= extras[name]
    return arguments


def race(sweep, job, ours, problem, arguments, methods):
    """Each of SciPy's methods gets the loosest power of ten as tolerance that gives six digits."""
    exact = {"jac": problem.jac, "args": problem.args, "bounds": arguments.get("bounds")}
    best = fastopt.minimize(problem.fun, ours().x, tol=0, **exact).x

    def is_accurate(result):
        return abs(result.x - best).max() <= 1e-6 * max(1, abs(best).max())

    def check(result):
        assert is_accurate(result)

    def candidates(method):
        for scheme in [{}] if "jac" in arguments else [{}, {"jac": "3-point"}]:
            for tol in np.logspace(-3, -11, 9):
                options = {"ftol": 0, "maxfun": 10**6} if method == "L-BFGS-B" else {}
                settings = {"method": method, "tol": tol, "options": options, **scheme}
                yield partial(scipy.optimize.minimize, **arguments, **settings)

    peers = {}
    for method in methods:
        # One that rounding stops short of six digits is timed to where it stops.
        for candidate in candidates(method):
            peers[method] = candidate
            if is_accurate(candidate()):
                break
    check(ours())
    sweep(job, ours, peers, lambda result: np.testing.assert_allclose(result.x, best, atol=1e-4))


def rivals(n, arguments):
    if "bounds" in arguments or n > 100:
        return ["L-BFGS-B"]
    return ["L-BFGS-B", "trust-exact" if "hess" in arguments else "BFGS"]


CALLS = [
    *[(bowl, 1, 1, given, None) for given in ("jac", "no jac", "hess", "jac, bounds")],
    (bowl, 1, 1, "jac", "secant"),
    *[(valley, 2, 6, given, None) for given in ("jac", "no jac", "hess", "pairs", "jac, list")],
    *[(valley, 2, 6, f"jac, {given}", None) for given in ("callback", "result callback")],
    *[(valley, 8, 30, "jac", method) for method in ("bfgs", "sr1", "lbfgs", "newton")],
    *[(bowl, 8, 30, given, None) for given in ("jac, float32", "no jac", "bounds", "hess, bounds")],
    *[(bowl, 40, 100, given, None) for given in ("jac", "jac=True", "hess", "jac, pairs")],
    *[(bowl, 200, 600, given, None) for given in ("jac", "hess", "jac, callback")],
    *[(bowl, 2000, 5000, given, None) for given in ("jac=True", "jac, pairs")],
    (bowl, 50_000, 100_000, "jac", None),
    *[(likelihood, 3, 8, given, None) for given in ("jac", "no jac", "hess", "jac, bounds")],
    *[(likelihood, 15, 25, given, None) for given in ("jac=True", "no jac", "hess")],
    *[(likelihood, 50, 100, given, None) for given in ("jac=True", "jac, bounds")],
    (likelihood, 150, 300, "jac=True", None),
]


@pytest.mark.parametrize(("make", "low", "high", "given", "method"), CALLS)
def test_python_functions(sweep, fresh, size, make, low, high, given, method):
    n = size(low, high)
    problem = make(fresh, n)
    arguments = arguments_of(problem, given)
    ours = partial(fastopt.minimize, **arguments, method=method)
    job = f"{method or 'minimize'}, {make.__name__}, {given}, n = {n:,}"
    race(sweep, job, ours, problem, arguments, rivals(n, arguments))


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_first_order_methods(sweep, fresh, size, method):
    n = size(20, 200)
    problem = bowl(fresh, n)
    problem = problem._replace(args=(problem.args[0] ** 0.5, problem.args[1]))
    arguments = arguments_of(problem, "jac")
    ours = partial(fastopt.minimize, **arguments, method=method)
    race(sweep, f"{method}, round bowl, jac, n = {n}", ours, problem, arguments, ["CG"])


def test_compiled_functions(sweep, fresh, size):
    fun, jac = map(fastopt.compiled, bowl(fresh, 1)[:2])
    for n, given in [(size(2, 6), "no jac"), (size(10, 50), "jac"), (size(1000, 3000), "jac")]:
        problem = bowl(fresh, n)._replace(fun=fun.jitted, jac=jac.jitted)
        ours = partial(fastopt.minimize, **arguments_of(problem._replace(fun=fun, jac=jac), given))
        arguments = arguments_of(problem, given)
        job = f"minimize, compiled bowl, {given}, n = {n:,}"
        race(sweep, job, ours, problem, arguments, rivals(n, arguments))


def test_scipy_method(sweep, fresh, size):
    n = size(2, 6)
    problem = valley(fresh, n)
    for method, given in [("BFGS", "jac"), ("L-BFGS-B", "jac, pairs")]:
        arguments = arguments_of(problem, given)
        ours = partial(scipy.optimize.minimize, **arguments, method=fastopt.scipy_method(method))
        race(
            sweep, f"scipy_method({method!r}), valley, n = {n}", ours, problem, arguments, [method]
        )


@pytest.mark.parametrize("sizes", [(2, 10), (100, 400)])
@pytest.mark.parametrize("name", ["BFGS", "direct BFGS", "SR1", "LBFGS"])
def test_models(sweep, fresh, size, name, sizes):
    n = size(*sizes)
    s = fresh.normal(size=(min(n, 8), n))
    y = s * fresh.uniform(1, 2, n)
    make = getattr(fastopt, name.split()[-1])

    def ours(read):
        model = make(n, form="direct") if "direct" in name else make(n)
        for pair in zip(s, y, strict=True):
            model.update(*pair)
        return read(model)

    def theirs(kind, read):
        model = getattr(scipy.optimize, name.split()[-1].lstrip("L"))(init_scale=3.0)
        model.initialize(n, kind)
        for pair in zip(s, y, strict=True):
            model.update(*pair)
        return read(model)

    peers = {"SciPy": lambda: theirs("inv_hess", lambda model: model.dot(y[-1]))}
    if name == "LBFGS":
        peers = {"LbfgsInvHessProduct": lambda: scipy.optimize.LbfgsInvHessProduct(s, y) @ y[-1]}
    sweep(
        f"{name}: {len(s)} updates and a solve, n = {n}",
        lambda: ours(lambda model: model.solve(y[-1])),
        peers,
        lambda step: np.testing.assert_allclose(step, s[-1], atol=1e-6),
    )
    sweep(
        f"{name}: {len(s)} updates and to_array, n = {n}",
        lambda: ours(lambda model: model.to_array()),
        {"SciPy": lambda: theirs("hess", lambda model: model.get_matrix())},
        lambda matrix: np.testing.assert_allclose(matrix @ s[-1], y[-1], atol=1e-6),
    )


@pytest.mark.parametrize("sizes", [(2, 4), (15, 30)])
def test_derivatives(sweep, fresh, size, sizes):
    """approx_fprime and check_grad take n + 1 evaluations, and give only half the digits."""
    n = size(*sizes)
    fun, jac, hess, x, _ = valley(fresh, n)
    each = partial(np.apply_along_axis, fun, 0)

    def near(exact, digits):
        return lambda found: np.testing.assert_allclose(found, exact, atol=100 * 0.1**digits)

    peer = {"scipy.differentiate": lambda: scipy.differentiate.jacobian(each, x).df}
    sweep(f"gradient, n = {n}", lambda: fastopt.gradient(fun, x), peer, near(jac(x), 8))
    peer = {"approx_fprime": lambda: scipy.optimize.approx_fprime(x, fun)}
    sweep(f"gradient, rough peer, n = {n}", lambda: fastopt.gradient(fun, x), peer, near(jac(x), 5))
    peer = {"scipy.differentiate": lambda: scipy.differentiate.hessian(fun, x).ddf}
    sweep(f"hessian, n = {n}", lambda: fastopt.hessian(fun, x), peer, near(hess(x), 4))
    peer = {"approx_fprime": lambda: scipy.optimize.approx_fprime(x, jac)}
    ours = partial(fastopt.hessian, fun, x, jac=jac)
    sweep(f"hessian from jac, rough peer, n = {n}", ours, peer, near(hess(x), 5))
    peer = {"check_grad": lambda: scipy.optimize.check_grad(fun, jac, x)}
    ours = partial(fastopt.check_gradient, fun, jac, x)
    sweep(f"check_gradient, rough peer, n = {n}", ours, peer, near(0, 5))


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B"])
def test_results(sweep, fresh, size, method):
    n = size(10, 60)
    arguments = arguments_of(bowl(fresh, n), "jac") | {"method": method}
    ours, theirs = fastopt.minimize(**arguments), scipy.optimize.minimize(**arguments)
    uses = {
        "repr": repr,
        "pickle": lambda result: pickle.loads(pickle.dumps(result)).x.size,
        "hess_inv @ x": lambda result: (result.hess_inv @ result.x).size,
        "['x']": lambda result: result["x"].size,
    }

    def check(answer):
        assert answer == n or "success: True" in answer

    for name, use in uses.items():
        peer = {"OptimizeResult": partial(use, theirs)}
        sweep(f"{method} result, {name}, n = {n}", partial(use, ours), peer, check)
