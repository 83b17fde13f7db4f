import math
import os
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastopt
from fastopt import Status, curve_fit, curve_fit_many, minimize, minimize_many

pytest.importorskip("numba")

T = np.linspace(0, 4, 50)


@fastopt.compiled
def decay(t, a, b, c):
    if a > 1e6:
        raise ValueError("too high")
    return a * math.exp(-b * t) + c


@fastopt.compiled
def valley(x, row):
    if row[0] < 0:
        raise ValueError("negative")
    return 100 * (x[1] - x[0] ** 2) ** 2 + (row[0] - x[0]) ** 2


@pytest.fixture
def curves(rng):
    a, b, c = rng.uniform(0.5, 3, (3, 5000, 1))
    return a * np.exp(-b * T) + c + 0.02 * rng.normal(size=(5000, 50))


def test_each_fit_is_the_fit_alone_on_any_thread_count(curves, on_each_thread_count):
    serial, fits = on_each_thread_count(lambda: curve_fit_many(decay, T, curves, [1, 1, 0]))
    assert_array_equal(serial.x, fits.x)
    assert_array_equal(serial.cov, fits.cov)
    for index in range(0, 5000, 97):
        alone = curve_fit(decay, T, curves[index], [1, 1, 0])
        assert_array_equal(fits.x[index], alone.x)
        assert_array_equal(fits.se[index], alone.se)
        assert (fits.cost[index], fits.nfev[index]) == (alone.cost, alone.nfev)


def test_threads_share_the_points_of_one_fit(rng, on_each_thread_count):
    t = np.linspace(0, 4, 20_011)
    y = 2 * np.exp(-t) + 1 + 0.02 * rng.normal(size=len(t))
    serial, fit = on_each_thread_count(lambda: curve_fit(decay, t, y))
    assert_array_equal(serial.cov, fit.cov)
    assert_allclose(fit.fun + y, fit["a"] * np.exp(-fit["b"] * t) + fit["c"], rtol=1e-14)
    with pytest.raises(RuntimeError, match="raised an exception"):
        curve_fit(decay, t, y, [2e6, 1, 1])


def test_a_loss_function_serves_a_batch_and_its_errors_come_out(curves):
    def cauchy(z):
        return [np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2]

    own, named = (curve_fit_many(decay, T, curves[:4], loss=k) for k in (cauchy, "cauchy"))
    assert_allclose(own.x, named.x, rtol=1e-6)
    with pytest.raises(ZeroDivisionError):
        curve_fit_many(decay, T, curves[:4], loss=lambda z: 1 / 0)
    with pytest.raises(TypeError, match="no callback"):
        curve_fit_many(decay, T, curves[:4], callback=print)


@pytest.mark.parametrize("model", [decay, decay.py_func, lambda t, a, b, c: a * np.exp(-b * t) + c])
def test_each_fit_may_have_its_own_points_start_and_sigma(model, curves, rng):
    t, starts = T + rng.uniform(0, 0.01, (6, 50)), rng.uniform(0.5, 1, (6, 3))
    sigma = rng.uniform(1, 2, (6, 50))
    settings = {"bounds": (0, 2), "loss": "huber", "f_scale": 0.05}
    fits = curve_fit_many(model, t, curves[:6], starts, sigma, **settings)
    for index in range(6):
        alone = curve_fit(decay, t[index], curves[index], starts[index], sigma[index], **settings)
        assert_allclose(fits.x[index], alone.x, rtol=1e-6)
        assert_allclose(fits.se[index], alone.se, rtol=1e-5)


def test_a_start_far_too_small_does_not_cross_a_pole(rng):
    truth = rng.uniform([1, 0.05], [100, 3], (200, 2))
    y = truth[:, :1] * T / (truth[:, 1:] + T)
    assert_allclose(curve_fit_many(lambda t, top, half: top * t / (half + t), T, y).x, truth)


@pytest.mark.parametrize("loss", ["linear", "soft_l1", "huber", "cauchy", "arctan"])
def test_standard_errors_match_the_scatter_of_repeated_fits(loss, rng):
    y = 2 * np.exp(-T) + 1 + 0.02 * rng.standard_t(4, (2000, 50))
    fits = curve_fit_many(decay, T, y, [2, 1, 1], loss=loss, f_scale=0.05)
    assert_allclose(np.sqrt(np.mean(fits.se**2, axis=0)), fits.x.std(axis=0), rtol=0.15)


def test_a_bad_row_fails_alone_with_one_warning(curves):
    clean = curve_fit_many(decay, T, curves[:9], [1, 1, 0])
    y, t, starts = curves[:9].copy(), np.tile(T, (9, 1)), np.tile([1.0, 1, 0], (9, 1))
    y[1, 4], t[2, 0], starts[3, 0] = np.nan, np.inf, np.nan
    y[4] *= 1e9  # the model raises on the way there
    with pytest.warns(fastopt.ConvergenceWarning, match="4 ended with NOT_FINITE") as caught:
        fits = curve_fit_many(decay, t, y, starts)
    assert len(caught) == 1
    assert (fits.status[1:5] == Status.NOT_FINITE).all() and np.isnan(fits.se[1:5]).all()
    assert_array_equal(fits.x[fits.success], np.delete(clean.x, [1, 2, 3, 4], axis=0))


def test_an_image_keeps_its_axes_and_an_empty_batch_is_empty(curves):
    image = curve_fit_many(decay, T, curves[:12].reshape(3, 4, 50))
    assert_array_equal(image.x.reshape(12, 3), curve_fit_many(decay, T, curves[:12]).x)
    assert image.success.shape == (3, 4) and image.cov.shape == (3, 4, 3, 3)
    assert curve_fit_many(decay, T, curves[:0]).x.shape == (0, 3)
    assert minimize_many(valley, [0, 0], data=np.empty((0, 1))).x.shape == (0, 2)


def test_a_progress_bar_changes_nothing(curves, capsys):
    pytest.importorskip("tqdm")
    fits = curve_fit_many(decay, T, curves[:500], progress=True)
    assert "500/500" in capsys.readouterr().err
    assert_array_equal(fits.x, curve_fit_many(decay, T, curves[:500]).x)


@pytest.mark.parametrize("method", [None, "lbfgs", "newton", "sr1"])
def test_each_minimum_is_the_minimum_alone(method, rng, on_each_thread_count):
    starts, data = rng.normal(size=(200, 2)), rng.uniform(0.5, 2, (200, 1))
    serial, found = on_each_thread_count(
        lambda: minimize_many(valley, starts, data=data, method=method)
    )
    assert_array_equal(serial.x, found.x)
    assert_allclose(found.x, data ** [1, 2], rtol=1e-5)
    for index in range(0, 200, 19):
        alone = minimize(valley, starts[index], args=(data[index],), method=method)
        assert_array_equal(found.x[index], alone.x)
        assert (found.fun[index], found.nit[index]) == (alone.fun, alone.nit)


def test_bad_data_or_an_exception_fails_one_minimisation():
    with pytest.warns(fastopt.ConvergenceWarning, match=r"NOT_FINITE \(at 1, 2\)"):
        found = minimize_many(valley, [0, 0], data=[[1], [np.nan], [-1], [2]])
    assert_allclose(found.x, [[1, 1], [np.nan] * 2, [np.nan] * 2, [2, 4]], rtol=1e-6)


def test_python_objectives_with_gradients_and_bounds():
    found = minimize_many(
        lambda x, c: (x[0] - c) ** 2,
        [0],
        data=[1, 5],
        jac=lambda x, c: 2 * (x - c),
        bounds=[(0, 3)],
    )
    assert_allclose(found.x, [[1], [3]])


def test_the_callers_budget_gives_no_warning():
    found = minimize_many(valley, [0, 0], data=[[2]], options={"maxiter": 2})
    assert found.status[0] == Status.MAX_ITERATIONS


@pytest.mark.skipif(os.name == "nt", reason="needs a signal sent to this process")
def test_ctrl_c_ends_a_long_batch():
    starts = np.zeros((2_000_000, 2))
    minimize_many(valley, [0, 0], data=[[1.0]])
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        minimize_many(valley, starts, data=starts[:, :1] + 2, method="gd")
    timer.join()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"Y": T}, r"shape \(batch, m\)"),
        ({"xdata": T[1:]}, "each row of Y has 50"),
        ({"p0": np.ones((3, 3))}, r"p0 has shape \(3, 3\)"),
        ({"sigma": np.ones(7)}, "sigma has shape"),
        ({"xdata": T * np.nan}, r"xdata\[0\] is NaN"),
    ],
)
def test_bad_input_is_named(arguments, text):
    with pytest.raises(ValueError, match=text):
        curve_fit_many(**{"f": decay, "xdata": T, "Y": np.ones((4, 50)), **arguments})
