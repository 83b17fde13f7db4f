"""The recurrences and the rates of convergence that define each method."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import fastopt

START = np.array([-1.2, 1, 0.5])


def iterates(fun, x0, method, count, jac=True, hess=None, **options):
    options["maxiter"] = count
    result = fastopt.minimize(fun, x0, (), method, jac, hess, options=options, history=True)
    return result.history


@pytest.mark.parametrize(
    ("method", "momentum"), [("gd", 0), ("momentum", 0), ("momentum", 0.7), ("nesterov", 0.7)]
)
def test_a_given_step_and_momentum_give_the_recurrence(method, momentum):
    options = {"step": 4e-4} if method == "gd" else {"step": 4e-4, "momentum": momentum}
    x, v, expected = START, 0, [START]
    for _ in range(300):
        v = momentum * v - 4e-4 * rosen_der(x + momentum * v if method == "nesterov" else x)
        x = x + v
        expected.append(x)
    np.testing.assert_allclose(
        iterates(rosen, START, method, 300, rosen_der, **options).x, expected, atol=1e-12
    )

    unwatched = fastopt.minimize(
        rosen, START, (), method, rosen_der, options=options | {"maxiter": 300}
    )
    np.testing.assert_allclose(unwatched.x, x, atol=1e-12)
    assert unwatched.njev < 330


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_a_given_step_converges_without_leaving_its_recurrence(method):
    d = np.array([1, 10, 100.0])
    result = fastopt.minimize(
        lambda x: (d @ (x - 1) ** 2 / 2, d * (x - 1)),
        START,
        (),
        method,
        True,
        options={"step": 0.005},
    )
    assert result.success
    np.testing.assert_allclose(result.x, 1, rtol=1e-6)


def worst_function(x):
    """Nesterov's hardest convex function for first-order methods, with L = 4."""
    padded = np.concatenate([[0], x, [0]])
    g = -np.diff(padded, 2)
    g[0] -= 1
    return np.sum(np.diff(padded) ** 2) / 2 - x[0], g


@pytest.mark.parametrize("options", [{"step": 1 / 4}, {}])
def test_first_order_methods_keep_within_their_bounds(options):
    n, k = 200, np.arange(1, 1001)
    best = 1 - np.arange(1, n + 1) / (n + 1)
    # Backtracking may settle for half of the step 1 / L.
    scale = (4 if options else 8) * best @ best
    plain, fast = (
        iterates(worst_function, np.zeros(n), method, 1000, **options).fun[1:]
        - worst_function(best)[0]
        for method in ("gd", "nesterov")
    )
    fast_bound = 2 * scale / (k + 1) ** 2
    assert (plain <= scale / (2 * k)).all()
    assert (fast <= fast_bound[: len(fast)]).all()
    assert plain[-1] > fast_bound[-1]


def test_newton_solves_the_newton_equation_and_damps_it():
    x = np.array([0.9, 0.7, 0.4])
    step = np.linalg.solve(rosen_hess(x), -rosen_der(x))
    path = iterates(rosen, x, "newton", 1, rosen_der, rosen_hess, step=0.3).x
    np.testing.assert_allclose(path[1], x + 0.3 * step, rtol=1e-13)


def smooth(x):
    return np.sum(np.exp(x) - 2 * x), np.exp(x) - 2


def errors_of(method, x0, hess=None, **options):
    errors = abs(iterates(smooth, x0, method, 50, hess=hess, **options).x - np.log(2)).max(axis=1)
    return errors[(errors > 1e-14) & (errors < 0.3)]


@pytest.mark.parametrize("x0", [1.5, [1.5, 0.4]])
def test_newton_converges_quadratically(x0):
    errors = errors_of("newton", x0, lambda x: np.diag(np.exp(x)))
    assert len(errors) >= 3
    # The constant is f‴ / 2f″.
    np.testing.assert_allclose(errors[1:] / errors[:-1] ** 2, 0.5, rtol=0.1)


def test_the_secant_method_converges_at_the_golden_rate():
    errors = errors_of("secant", 2.5, gtol=1e-14)  # so that no step is the review's
    assert len(errors) >= 4
    # eₖ₊₁ ≈ eₖ eₖ₋₁ f‴ / 2f″, whose order is (1 + √5) / 2.
    np.testing.assert_allclose(errors[2:] / (errors[1:-1] * errors[:-2]), 0.5, rtol=0.15)


def test_the_forms_of_bfgs_take_the_same_steps():
    def path(method, **options):
        return iterates(rosen, START, method, 15, rosen_der, **options).x

    inverse = path("bfgs", init_scale=1)
    np.testing.assert_allclose(path("bfgs", init_scale=1, form="direct"), inverse, atol=1e-7)
    np.testing.assert_allclose(path("lbfgs", init_scale=1, maxcor=15), inverse, atol=1e-7)
    np.testing.assert_allclose(path("bfgs", form="direct"), path("bfgs"), atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"form": "direct"}, {"init_scale": 2}])
@pytest.mark.parametrize("method", ["bfgs", "sr1", "lbfgs"])
def test_a_run_meets_the_secant_equation_at_every_step(method, options):
    options = {} if "form" in options and method != "bfgs" else options
    for count in range(1, 13):
        result = fastopt.minimize(
            rosen, START, (), method, rosen_der, options=options | {"maxiter": count}, history=True
        )
        before, after = result.history.x[-2:]
        change = rosen_der(after) - rosen_der(before)
        np.testing.assert_allclose(result.hess_inv @ change, after - before, atol=1e-11)


@pytest.mark.parametrize("method", ["bfgs", "sr1", "lbfgs", "newton"])
def test_every_searched_step_meets_the_strong_wolfe_conditions(method):
    path = iterates(rosen, START, method, 12, rosen_der).x
    for before, after in zip(path[:-1], path[1:], strict=True):
        slope = rosen_der(before) @ (after - before)
        assert rosen(after) <= rosen(before) + 1e-4 * slope
        if method != "newton":  # whose test allows for negative curvature
            assert abs(rosen_der(after) @ (after - before)) <= -0.9 * slope
