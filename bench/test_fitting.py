"""Curve fitting and many small problems."""

import math

import numpy as np
import pytest
import scipy.optimize

import fastopt

T = np.linspace(0, 4, 50)
START = np.array([1.0, 1.0, 0.0])
COUNT = 10_000


def decay(t, a, b, c):
    return a * np.exp(-b * t) + c


def peaks(t, *p):
    return sum(a * np.exp(-(((t - at) / width) ** 2)) for a, at, width in np.reshape(p, (-1, 3)))


def rosenbrock(x):
    total = 0.0
    for i in range(3):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    return jax


def compare_fits(compare, job, target, f, t, y, start, **settings):
    best = scipy.optimize.curve_fit(f, t, y, start, ftol=1e-15, xtol=1e-15, **settings)[0]
    compare(
        job,
        target,
        lambda: fastopt.curve_fit(f, t, y, start, **settings),
        {"SciPy": lambda: scipy.optimize.curve_fit(f, t, y, start, **settings)},
        lambda fit: np.testing.assert_allclose(fit[0], best, rtol=1e-5),
    )


@pytest.mark.parametrize(("bounds", "target"), [((-np.inf, np.inf), 1), ((0, 10), 4)])
def test_curve_fit(compare, rng, bounds, target):
    y = decay(T, 2.5, 1.3, 0.5) + 0.05 * rng.normal(size=50)
    job = "curve_fit, Python model, 50 points" + (", with bounds" if target > 1 else "")
    settings = {"bounds": bounds} if target > 1 else {}
    compare_fits(compare, job, target, decay, T, y, [1.0, 1.0, 0.1], **settings)


@pytest.mark.parametrize(("points", "count"), [(100_000, 1), (2000, 5)])
def test_curve_fit_of_peaks(compare, rng, points, count):
    t = np.linspace(0, count + 1, points)
    truth = np.ravel([(2, 1 + k, 0.3) for k in range(count)])
    y = peaks(t, *truth) + 0.05 * rng.normal(size=points)
    start = truth + 0.1 * rng.uniform(-1, 1, truth.size)
    job = f"curve_fit, Python model, {points:,} points, {truth.size} parameters"
    compare_fits(compare, job, 1, peaks, t, y, start)


def test_curve_fit_many(compare, rng, jax):
    optimistix = pytest.importorskip("optimistix")
    model = fastopt.compiled(lambda t, a, b, c: a * math.exp(-b * t) + c)
    a, b, c = rng.uniform([1, 0.5, 0.1], [3, 2, 1], (COUNT, 3)).T[..., None]
    y = decay(T, a, b, c) + 0.05 * rng.normal(size=(COUNT, 50))
    best = [scipy.optimize.curve_fit(decay, T, row, START, ftol=1e-15)[0] for row in y[:100]]

    def residuals(p, row):
        return p[0] * jax.numpy.exp(-p[1] * T) + p[2] - row

    solver = optimistix.LevenbergMarquardt(rtol=1e-6, atol=1e-6)
    peer = jax.jit(
        jax.vmap(lambda row: optimistix.least_squares(residuals, solver, START, row).value)
    )
    on_device = jax.numpy.asarray(y)
    peer(on_device).block_until_ready()
    fastopt.curve_fit_many(model, T, y[:2], START)
    compare(
        "curve_fit_many, compiled, 50 points, per fit",
        5,
        lambda: fastopt.curve_fit_many(model, T, y, START).x,
        {"optimistix": lambda: np.asarray(peer(on_device))},
        lambda x: np.testing.assert_allclose(x[:100], best, atol=1e-5),
        per=COUNT,
    )


def test_minimize_many(compare, rng, jax):
    optimistix = pytest.importorskip("optimistix")
    fun = fastopt.compiled(rosenbrock)
    starts = rng.uniform(0, 2, (COUNT, 4))
    solver = optimistix.BFGS(rtol=1e-6, atol=1e-6)
    peer = jax.jit(
        jax.vmap(
            lambda x0: (
                optimistix.minimise(lambda x, _: rosenbrock(x), solver, x0, throw=False).value
            )
        )
    )
    on_device = jax.numpy.asarray(starts)
    peer(on_device).block_until_ready()
    fastopt.minimize_many(fun, starts[:2])

    # Some starts lead to the other local minimum.
    other = scipy.optimize.minimize(
        rosenbrock, [-1, 1, 1, 1], jac=scipy.optimize.rosen_der, tol=1e-9
    )

    def check(x):
        error = np.minimum(np.abs(x - 1).max(axis=1), np.abs(x - other.x).max(axis=1))
        assert np.mean(error < 1e-5) > 0.99

    compare(
        "minimize_many, compiled 4-D Rosenbrock, per fit",
        3,
        lambda: fastopt.minimize_many(fun, starts).x,
        {"optimistix": lambda: np.asarray(peer(on_device))},
        check,
        per=COUNT,
    )
