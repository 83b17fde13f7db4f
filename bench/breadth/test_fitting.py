"""Curve fitting, batches and roots."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats
from scipy.optimize import brentq, elementwise, newton

import fastopt

TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}


def decay(t, a, b, c):
    return a * np.exp(-b * t) + c


def decay_jacobian(t, a, b, c):
    e = np.exp(-b * t)
    return np.column_stack([e, -a * t * e, np.ones_like(t)])


def saturation(t, top, half):
    return top * t / (half + t)


def bell(t, height, at, width, floor):
    return height * np.exp(-0.5 * ((t - at) / width) ** 2) + floor


def sigmoid(t, top, at, rate, floor):
    return top / (1 + np.exp(-rate * (t - at))) + floor


def ringing(t, a, rate, frequency, phase, floor):
    return a * np.exp(-rate * t) * np.cos(frequency * t + phase) + floor


def peaks(t, *p):
    height, at, width = np.reshape(p, (3, -1, 1))
    return (height * np.exp(-(((len(at) * t / 4 - at) / width) ** 2))).sum(axis=0)


def peaks_jacobian(t, *p):
    height, at, width = np.reshape(p, (3, -1, 1))
    u = (len(at) * t / 4 - at) / width
    e = np.exp(-u * u)
    return np.concatenate([e, 2 * height * e * u / width, 2 * height * e * u * u / width]).T


def peaks_case(count):
    truth = np.concatenate([np.full(count, 2), 0.5 + np.arange(count), np.full(count, 0.3)])
    return peaks, truth, truth + 0.08 * np.cos(np.arange(3 * count))


# A model, its true parameters and a start.
MODELS = {
    "rate": (lambda t, b: np.exp(-b * t), [1.3], [1.0]),
    "line": (lambda t, a, b: a + b * t, [1.5, 0.7], [1.0, 1.0]),
    "saturation": (saturation, [2.5, 0.6], [1.0, 1.0]),
    "decay": (decay, [2.5, 1.3, 0.5], [1.0, 1.0, 1.0]),
    "bell": (bell, [3, 2.2, 0.4, 0.5], [2.5, 2.0, 0.5, 0.3]),
    "sigmoid": (sigmoid, [3, 2.2, 4, 0.5], [2.5, 2.0, 3, 0.3]),
    "ringing": (ringing, [2, 0.5, 6, 0.7, 0.5], [1.5, 0.4, 5.8, 0.5, 0.3]),
    "5 peaks": peaks_case(5),
    "20 peaks": peaks_case(20),
    "66 peaks": peaks_case(66),
}


def draw(fresh, name, m):
    f, truth, start = MODELS[name]
    t = np.linspace(0, 4, m)
    return f, t, f(t, *truth) + 0.05 * fresh.normal(size=m), np.array(start)


def near(best, se):
    """A check that a fit is within a hundredth of a standard error of the best."""
    return lambda x: np.testing.assert_array_less(np.abs(x - best), 0.01 * se + 1e-7)


def race_fits(sweep, job, f, t, y, start, model=None, **settings):
    best, cov = scipy.optimize.curve_fit(f, t, y, start, **TIGHT, **settings)
    sweep(
        f"curve_fit, {job}, {len(y):,} points",
        lambda: fastopt.curve_fit(model or f, t, y, start, **settings)[0],
        {"curve_fit": lambda: scipy.optimize.curve_fit(f, t, y, start, **settings)[0]},
        near(best, np.sqrt(cov.diagonal())),
    )


@pytest.mark.parametrize(
    "name, low, high",
    [
        *[(name, 30, 300) for name in list(MODELS)[:7]],
        *[(name, 1000, 10_000) for name in ("line", "decay", "bell")],
        *[(name, 30_000, 100_000) for name in ("line", "decay")],
        ("saturation", 10, 15),
        ("saturation", 700_000, 1_000_000),
        ("5 peaks", 300, 3000),
        ("20 peaks", 400, 600),
    ],
)
def test_models(sweep, fresh, size, name, low, high):
    race_fits(sweep, name, *draw(fresh, name, size(low, high)))


@pytest.mark.parametrize(
    "name, low, high",
    [
        ("decay", 30, 300),
        ("decay", 30_000, 100_000),
        ("5 peaks", 300, 3000),
        ("20 peaks", 500, 2000),
        ("66 peaks", 1000, 1500),
    ],
)
def test_jacobians(sweep, fresh, size, name, low, high):
    jac = decay_jacobian if name == "decay" else peaks_jacobian
    race_fits(sweep, f"{name} with jac", *draw(fresh, name, size(low, high)), jac=jac)


SETTINGS = {
    "sigma": lambda t: {"sigma": 0.05 + 0.01 * t},
    "bounds": lambda t: {"bounds": (0, 10)},
    "an active bound": lambda t: {"bounds": (0, [2.3, 10, 10])},
    "soft_l1": lambda t: {"loss": "soft_l1", "f_scale": 0.05, "method": "trf"},
    "huber": lambda t: {"loss": "huber", "f_scale": 0.05, "method": "trf"},
    "cauchy": lambda t: {"loss": "cauchy", "f_scale": 0.2, "method": "trf"},
    "nan_policy": lambda t: {"nan_policy": "omit"},
}


@pytest.mark.parametrize("low, high", [(30, 300), (10_000, 30_000)])
@pytest.mark.parametrize("name", SETTINGS)
def test_settings(sweep, fresh, size, name, low, high):
    f, t, y, start = draw(fresh, "decay", size(low, high))
    race_fits(sweep, name, f, t, y, start, **SETTINGS[name](t))


@pytest.mark.parametrize("low, high", [(20, 100), (300, 1000)])
def test_correlated_errors(sweep, fresh, size, low, high):
    f, t, y, start = draw(fresh, "decay", size(low, high))
    lags = np.abs(np.subtract.outer(np.arange(len(t)), np.arange(len(t))))
    race_fits(sweep, "a matrix for sigma", f, t, y, start, sigma=0.0025 / (1 + lags) ** 2)


FORMS = {
    "lists": np.ndarray.tolist,
    "Series": pd.Series,
    "float32": np.float32,
    "strided": lambda a: a.repeat(2)[::2],
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_data(sweep, fresh, size, form):
    f, t, y, _ = draw(fresh, "decay", size(30, 300))
    race_fits(sweep, f"{form}, no p0", f, FORMS[form](t), FORMS[form](y), None)


@pytest.fixture(scope="module")
def compiled_decay():
    model = fastopt.compiled(lambda t, a, b, c: a * math.exp(-b * t) + c)
    fastopt.curve_fit(model, [0, 1, 2, 3], [3, 1.2, 0.7, 0.5])
    return model


@pytest.mark.parametrize("low, high", [(30, 300), (1000, 10_000), (30_000, 100_000)])
def test_compiled_model(sweep, fresh, size, compiled_decay, low, high):
    race_fits(sweep, "compiled", *draw(fresh, "decay", size(low, high)), model=compiled_decay)


@pytest.mark.parametrize("low, high", [(30, 300), (10_000, 100_000)])
def test_bands(sweep, fresh, size, low, high):
    fit = fastopt.curve_fit(*draw(fresh, "decay", 50))
    t = np.linspace(0, 5, size(low, high))

    def by_hand():
        jacobian = scipy.optimize.approx_fprime(fit.x, lambda p: decay(t, *p))
        deviation = np.sqrt(np.einsum("ij,ij->i", jacobian @ fit.cov, jacobian))
        value, width = decay(t, *fit.x), scipy.stats.t.ppf(0.975, 47) * deviation
        return value, value - width, value + width

    expected = by_hand()
    sweep(
        f"predict with a band, {len(t):,} points",
        lambda: fit.predict(t, interval=0.95),
        {"approx_fprime": by_hand},
        lambda band: np.testing.assert_allclose(band, expected, atol=1e-6),
    )


def test_summary(sweep, fresh):
    fit = fastopt.curve_fit(*draw(fresh, "decay", 50))

    def by_hand():
        width = scipy.stats.t.ppf(0.975, 47) * fit.se
        return "\n".join(
            f"{x:.6g} {se:.3g} {x - w:.6g} {x + w:.6g}"
            for x, se, w in zip(fit.x, fit.se, width, strict=True)
        )

    def check(text):
        assert f"{fit.conf_int()[1, 0]:.6g}" in text

    sweep("summary of a curve", lambda: repr(fit), {"t.ppf": by_hand}, check)


def race_squares(sweep, job, fun, start, jac=None):
    best = scipy.optimize.least_squares(fun, start, jac or "3-point", **TIGHT).x
    peers = {
        "leastsq": lambda: scipy.optimize.leastsq(fun, start, Dfun=jac)[0],
        "least_squares": lambda: scipy.optimize.least_squares(fun, start, jac or "2-point").x,
    }
    sweep(
        f"least_squares, {job}",
        lambda: fastopt.least_squares(fun, start, jac).x,
        peers,
        near(best, 0.01),
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("low, high", [(30, 300), (3000, 30_000)])
def test_residuals(sweep, fresh, size, low, high, exact):
    f, t, y, start = draw(fresh, "decay", size(low, high))
    jac = (lambda p: decay_jacobian(t, *p)) if exact else None
    job = f"{len(t):,} residuals{' with jac' * exact}"
    race_squares(sweep, job, lambda p: f(t, *p) - y, start, jac)


def test_rosenbrock(sweep):
    race_squares(sweep, "Rosenbrock", lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1])


@pytest.mark.parametrize("low, high", [(5, 20), (100, 200)])
def test_square_systems(sweep, size, low, high):
    def broyden(x):
        r = (3 - 2 * x) * x + 1
        r[1:] -= x[:-1]
        r[:-1] -= 2 * x[1:]
        return r

    n = size(low, high)
    race_squares(sweep, f"{n} equations in as many unknowns", broyden, np.full(n, -1.0))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("count", [2, 100])
def test_batches_of_fits(sweep, fresh, size, compiled_decay, compiled, count):
    f, t, y, start = draw(fresh, "decay", size(30, 300))
    rows = y + 0.02 * fresh.normal(size=(count, len(t)))

    def loop():
        return np.array([scipy.optimize.curve_fit(f, t, row, start)[0] for row in rows])

    sweep(
        f"curve_fit_many, {'compiled' if compiled else 'Python'}, {count} × {len(t)}",
        lambda: fastopt.curve_fit_many(compiled_decay if compiled else f, t, rows, start).x,
        {"a loop": loop},
        near(loop(), 0.01),
    )


@pytest.mark.parametrize("compiled", [False, True])
def test_batches_of_minima(sweep, fresh, compiled):
    def bowl(x, centre):
        return math.cosh(x[0] - centre[0]) + math.cosh(x[1] + x[0] - centre[1] - centre[0])

    fun = fastopt.compiled(bowl) if compiled else bowl
    for count in (2, 20):
        centres = fresh.uniform(-1, 1, (count, 2))
        sweep(
            f"minimize_many, {'compiled' if compiled else 'Python'}, {count} problems",
            lambda data=centres: fastopt.minimize_many(fun, [0, 0], data=data).x,
            {
                "a loop": lambda data=centres: [
                    scipy.optimize.minimize(bowl, [0, 0], (row,)).x for row in data
                ]
            },
            near(centres, 0.01),
        )


def kepler(e, m):
    return e - 0.3 * np.sin(e) - m


def kepler_slope(e, m):
    return 1 - 0.3 * np.cos(e)


def solved(f, *args):
    return lambda x: np.testing.assert_array_less(np.abs(f(x, *args)), 1e-10)


@pytest.mark.parametrize("way", ["Newton", "secant", "a bracket"])
@pytest.mark.parametrize("low, high", [(1, 1), (5, 50), (1000, 10_000), (100_000, 200_000)])
def test_roots(sweep, fresh, size, way, low, high):
    count = size(low, high)
    m = fresh.uniform(1, 5, count if count > 1 else None)
    slope = kepler_slope if way == "Newton" else None
    if way != "a bracket":
        given, peers = {"x0": m}, {"newton": lambda: newton(kepler, m, slope, (m,))}
    elif count == 1:
        given, peers = {"bracket": (0, 7)}, {"brentq": lambda: brentq(kepler, 0, 7, (m,))}
    else:
        ends = m - 1, m + 1
        given = {"bracket": ends}
        peers = {"elementwise": lambda: elementwise.find_root(kepler, ends, args=(m,)).x}
    sweep(
        f"find_root, {way}, {count:,} of Kepler's equation",
        lambda: fastopt.find_root(kepler, fprime=slope, args=(m,), **given).x,
        peers,
        solved(kepler, m),
    )


@pytest.mark.parametrize("way", ["Newton", "secant"])
def test_roots_blurred_by_rounding(sweep, fresh, size, way):
    prices = fresh.uniform(90, 110, size(1000, 30_000))

    def excess(y):
        last = (1 + y) ** -10
        return 5 * (1 - last) / y + 100 * last - prices

    def slope(y):
        last = (1 + y) ** -10
        return (50 / y - 1000) * last / (1 + y) - 5 * (1 - last) / y**2

    given = excess, np.full_like(prices, 0.05), slope if way == "Newton" else None
    sweep(
        f"find_root, {way}, {len(prices):,} bond yields",
        lambda: fastopt.find_root(*given).x,
        {"newton": lambda: newton(*given)},
        solved(excess),
    )


@pytest.mark.parametrize("low, high", [(1, 1), (10_000, 100_000)])
def test_compiled_roots(sweep, fresh, size, low, high):
    count = size(low, high)
    m = fresh.uniform(1, 5, count if count > 1 else None)
    f = fastopt.compiled(kepler)
    fastopt.find_root(f, m, args=(m,))
    sweep(
        f"find_root, compiled, {count:,} of Kepler's equation",
        lambda: fastopt.find_root(f, m, args=(m,)).x,
        {"newton": lambda: newton(kepler, m, args=(m,))},
        solved(kepler, m),
    )
