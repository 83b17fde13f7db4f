import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from fastopt import curve_fit

T = np.linspace(0, 4, 30)
Y = 2.5 * np.exp(-1.3 * T) + 0.5 + 0.02 * np.random.default_rng(1).normal(size=30)
SIGMA = 0.02 + 0.01 * T
CORRELATED = 4e-4 * 0.6 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))


def decay(t, amplitude, rate, floor):
    return amplitude * np.exp(-rate * t) + floor


def decay_jacobian(t, amplitude, rate, floor):
    return np.column_stack([np.exp(-rate * t), -amplitude * t * np.exp(-rate * t), t**0])


def line(t, a, b):
    return a + b * t


@pytest.mark.parametrize("jac", [None, decay_jacobian])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("sigma", [None, SIGMA, CORRELATED])
def test_matches_scipy(sigma, absolute, jac):
    popt, pcov = curve_fit(decay, T, Y, None, sigma, absolute, jac=jac)
    theirs = scipy.optimize.curve_fit(
        decay, T, Y, None, sigma, absolute, jac=decay_jacobian, ftol=1e-15, xtol=1e-15
    )
    assert_allclose(popt, theirs[0], rtol=1e-7)
    assert_allclose(pcov, theirs[1], rtol=1e-5)


def test_bounds_match_scipy():
    bounds = (0, [2, np.inf, 5])
    fit = curve_fit(decay, T, Y, bounds=bounds)
    popt, pcov = scipy.optimize.curve_fit(decay, T, Y, bounds=bounds, ftol=1e-15, xtol=1e-15)
    assert fit["amplitude"] == 2 and "amplitude is on a bound" in fit.summary()
    assert_allclose(fit[0], popt, rtol=1e-6)
    assert_allclose(fit[1], pcov, rtol=1e-4)


def test_data_as_users_hold_them():
    pandas = pytest.importorskip("pandas")
    expected = curve_fit(decay, T, Y).x
    frame = pandas.DataFrame({"t": T, "y": Y}, index=np.arange(30)[::-1])
    for t, y in [(list(T), tuple(Y)), (frame.t, frame.y), (T.astype(">f8"), Y.repeat(2)[::2])]:
        assert_array_equal(curve_fit(decay, t, y).x, expected)
    assert_array_equal(curve_fit(lambda f, a, b, c: decay(f.t, a, b, c), frame, Y).x, expected)
    assert_array_equal(curve_fit(decay, T.reshape(5, 6), Y.reshape(5, 6)).x, expected)


def test_nan_is_named_or_omitted():
    y = np.where(np.arange(30) == 3, np.nan, Y)
    with pytest.raises(ValueError, match=r"ydata\[3\] is NaN"):
        curve_fit(decay, T, y)
    kept = curve_fit(decay, np.delete(T, 3), np.delete(Y, 3), sigma=np.delete(SIGMA, 3))
    assert_array_equal(curve_fit(decay, T, y, sigma=SIGMA, nan_policy="omit").cov, kept.cov)


def test_intervals_and_bands_match_linear_regression():
    fit, exact = curve_fit(line, T, Y), scipy.stats.linregress(T, Y)
    quantile = scipy.stats.t.ppf(0.975, 28)
    assert_allclose(fit.conf_int()[1], exact.slope + np.array([-1, 1]) * quantile * exact.stderr)

    new = np.array([-1.0, 2.0, 9.0])
    leverage = 1 / 30 + (new - T.mean()) ** 2 / (30 * T.var())
    variance = fit.fun @ fit.fun / 28
    for interval, extra in [(0.95, 0), ("confidence", 0), ("prediction", 1)]:
        value, lower, upper = fit.predict(new, interval=interval)
        assert_allclose(value, exact.intercept + exact.slope * new)
        assert_allclose((upper - lower) / 2, quantile * np.sqrt(variance * (leverage + extra)))
    assert_allclose(fit.predict(2.0, interval=0.9), np.ravel(fit.predict([2.0], interval=0.9)))


def test_an_undetermined_parameter_is_reported():
    with pytest.warns(scipy.optimize.OptimizeWarning, match="do not determine a, b"):
        fit = curve_fit(lambda t, a, b, slope: a + b + slope * t, T, Y)
    plain = curve_fit(line, T, Y)
    assert fit.undetermined == ["a", "b"] and "do not determine a, b" in fit.summary()
    assert_allclose(fit.se, [np.inf, np.inf, plain.se[1]])
    assert_allclose(fit.predict(interval=0.9), plain.predict(interval=0.9), rtol=1e-6, atol=1e-8)


def test_no_covariance_without_spare_points():
    with pytest.warns(scipy.optimize.OptimizeWarning, match="too few points"):
        popt, pcov = curve_fit(line, [0, 1], [1, 3])
    assert_allclose(popt, [1, 2])
    assert np.isinf(pcov).all()


def test_a_failure_raises():
    with pytest.raises(RuntimeError, match="MAX_EVALUATIONS"):
        curve_fit(decay, T, Y, maxfev=6)
    with pytest.raises(RuntimeError, match="not finite at the start"):
        curve_fit(lambda t, a: np.log(t - a), T, Y)


def test_the_summary_names_the_parameters():
    summary = curve_fit(decay, T, Y).summary()
    assert [row[0] for row in summary.rows] == ["amplitude", "rate", "floor"]
    assert curve_fit(lambda t, *p: line(t, *p), T, Y, [1, 1]).names == ["p0", "p1"]


def test_the_plot_shows_data_curve_and_band():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit = curve_fit(decay, T, Y, sigma=SIGMA)
    ax = fit.plot()
    x, y = ax.lines[-1].get_data()
    assert_allclose(y, decay(x, *fit.x))
    assert len(ax.get_legend().get_texts()) == 3
    plane = curve_fit(lambda x, a, b: a * x[0] + b * x[1], [T, T**2], Y)
    assert plane.plot().get_xlabel() == "fitted y"
    pyplot.close("all")


def test_a_pickle_keeps_the_model_if_it_can():
    fit = curve_fit(scipy.stats.norm.cdf, T, scipy.stats.norm.cdf(T, 2, 0.5) + Y / 99, [1, 1])
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(T), fit.predict(T))

    fit = curve_fit(lambda t, a, b: a + b * t, T, Y)
    assert_array_equal(copy.deepcopy(fit).predict(), fit.predict())
    loaded = pickle.loads(pickle.dumps(fit))
    assert repr(loaded) == repr(fit)
    with pytest.raises(ValueError, match="Assign it"):
        loaded.predict(T)
    loaded.model = line
    assert_array_equal(loaded.predict(T, interval=0.9), fit.predict(T, interval=0.9))


def test_stored_samples_open():
    path = Path(__file__).parents[1] / "samples" / "fitting.pickle"
    fit, batch = pickle.loads(path.read_bytes())
    fit.model = line
    assert fit.names == ["a", "b"] and batch.success.all()
    assert_allclose(fit.predict([1.5], interval=0.95), [[4], [3.72787], [4.27213]], rtol=1e-5)
    assert_allclose(batch.x[0], fit.x)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"xdata": T[1:]}, r"shape \(29,\), not \(30,\)"),
        ({"xdata": T[:, None]}, r"shape \(30, 1\), not \(30,\)"),
        ({"xdata": [], "ydata": []}, "empty"),
        ({"sigma": SIGMA[1:]}, "sigma has shape"),
        ({"sigma": T}, r"sigma\[0\] is 0.0"),
        ({"sigma": np.ones((30, 30))}, "positive definite"),
        ({"f": lambda t, *p: t}, "Give p0"),
    ],
)
def test_bad_input_is_named(arguments, text):
    with pytest.raises(ValueError, match=text):
        curve_fit(**{"f": decay, "xdata": T, "ydata": Y, **arguments})


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (decay, 2 + 0.5 * T),
        (decay, 1e3 - T),
        (decay, 1e-6 * (3 - T)),
        (lambda t, top, half: top * t / (half + t), 2 * T),
        (lambda t, top, rate: top * (1 - np.exp(-rate * t)), T + 0.02 * T**2),
    ],
)
def test_a_valley_to_infinity_is_a_failure(model, y):
    with pytest.raises(RuntimeError, match="heading for infinity"):
        curve_fit(model, T, y)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (lambda t, a, b, c: a + b * (t + 2e4) + c, 3 * T),
        (lambda t, a, b, c, d: (a + b * t) / (c + d * t), 1e4 * (1 + 3 * T) / (2 + T)),
        (decay, 1e3 * np.exp(-1e-3 * T) - 997),
    ],
)
def test_large_terms_that_cancel_can_have_a_minimum(model, y):
    found, _ = curve_fit(model, T, y)
    assert_allclose(model(T, *found), y, atol=1e-8 * y.max())
