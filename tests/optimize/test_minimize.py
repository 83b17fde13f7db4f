"""The interface of `minimize`: arguments, results, callbacks and errors."""

import os
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.linalg
from scipy.optimize import rosen, rosen_der, rosen_hess

import fastopt
from fastopt import ConvergenceWarning, Status, minimize

START = [-1.2, 1, 0.5]
METHODS = ["gd", "momentum", "nesterov", "newton", "bfgs", "sr1", "lbfgs"]
every_method = pytest.mark.parametrize("method", METHODS)


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)


@every_method
@pytest.mark.parametrize("maxiter", [0, 1, 7, 500])
def test_the_result_belongs_to_its_point_and_counts_every_call(method, maxiter):
    fun, jac, hess = Counted(rosen), Counted(rosen_der), Counted(rosen_hess)
    given = hess if method == "newton" else None
    result = minimize(fun, START, (), method, jac, given, options={"maxiter": maxiter})
    assert result.fun == rosen(result.x)
    np.testing.assert_array_equal(result.jac, rosen_der(result.x))
    assert (result.nfev, result.njev, result.nhev) == (fun.calls, jac.calls, hess.calls)
    assert result.success or (result.nit, result.status) == (maxiter, Status.MAX_ITERATIONS)


@every_method
@pytest.mark.parametrize("jac", [None, rosen_der])
def test_maxfun_is_a_hard_limit(method, jac):
    for maxfun in range(25):
        fun = Counted(rosen)
        result = minimize(fun, START, (), method, jac, options={"maxfun": maxfun})
        assert result.status == Status.MAX_EVALUATIONS
        assert fun.calls == result.nfev <= maxfun
        assert maxfun == 0 or result.fun == rosen(result.x)


@pytest.mark.parametrize("jac", [None, False, "2-point", "3-point"])
@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Newton", "SR1"])
def test_differences_reach_six_digits(method, jac):
    result = minimize(rosen, START, method=method, jac=jac)
    assert result.success
    np.testing.assert_allclose(result.x, 1, rtol=1e-6)


def test_eps_fixes_the_differencing_step():
    result = minimize(lambda x: x[0] ** 2, [1], options={"eps": 0.5, "maxiter": 0})
    assert result.jac == [2.5]


@pytest.mark.parametrize(
    "x0", [3, 3.0, [3], np.float32([3]), np.array(3), np.array([3], ">f8"), np.broadcast_to(3.0, 1)]
)
def test_any_spelling_of_a_start(x0):
    result = minimize(lambda x, a: np.cosh(x - a), x0, args=2, method="secant")
    np.testing.assert_allclose(result.x, [2], rtol=1e-7)


@every_method
def test_no_variables(method):
    result = minimize(lambda x: 4.0, [], method=method)
    assert (result.success, result.fun, result.x.shape) == (True, 4, (0,))


def test_the_default_method():
    assert minimize(rosen, START, jac=rosen_der, hess=rosen_hess).nhev > 0
    assert isinstance(minimize(rosen, START).hess_inv, np.ndarray)
    assert hasattr(minimize(rosen, START, bounds=[(0, 2)] * 3).hess_inv, "todense")
    assert hasattr(minimize(lambda x: (x @ x, 2 * x), np.ones(500), jac=True).hess_inv, "todense")


@pytest.mark.parametrize(
    "wrap",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        scipy.sparse.csr_array,
        scipy.sparse.linalg.aslinearoperator,
    ],
)
def test_any_spelling_of_a_hessian(wrap):
    result = minimize(rosen, START, jac=rosen_der, hess=lambda x: wrap(rosen_hess(x)))
    np.testing.assert_allclose(result.hess_inv, np.linalg.inv(rosen_hess(np.ones(3))), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "test"),
    [
        ({"tol": 1e-2}, "gtol"),
        ({"options": {"gtol": 1e-11}}, "gtol"),
        ({"options": {"ftol": 1e-3}}, "ftol"),
    ],
)
def test_given_tolerances_stop_the_run_as_in_scipy(arguments, test):
    result = minimize(rosen, START, jac=rosen_der, history=True, **arguments)
    limit = arguments.get("tol") or arguments["options"][test]
    f = result.history.fun
    measure = (
        result.history.gradient_norm if test == "gtol" else -np.diff(f) / np.maximum(f[:-1], 1)
    )
    assert result.success
    assert test in result.message
    assert measure[-1] <= limit < measure[:-1].min()


def test_a_tolerance_below_rounding_is_no_failure():
    result = minimize(lambda x: (np.exp(x) - 3 * x, np.exp(x) - 3), 0, jac=True, tol=0)
    assert result.success
    np.testing.assert_allclose(result.x, np.log(3), rtol=1e-14)


def test_both_forms_of_callback_see_every_iteration():
    points, results = [], []
    result = minimize(rosen, START, callback=points.append, history=True)
    minimize(rosen, START, callback=lambda intermediate_result: results.append(intermediate_result))
    np.testing.assert_array_equal(points, result.history.x[1:])
    np.testing.assert_array_equal([each.x for each in results], points)
    np.testing.assert_array_equal([each.fun for each in results], result.history.fun[1:])


@pytest.mark.filterwarnings("error")
def test_a_callback_stops_the_run_without_a_warning():
    def stop(intermediate_result):
        if intermediate_result.nit == 3:
            raise StopIteration

    result = minimize(rosen, START, callback=stop)
    assert (result.success, result.status, result.nit) == (False, Status.STOPPED, 3)


def test_the_default_budget_warns_at_the_callers_line():
    with pytest.warns(ConvergenceWarning, match="maxiter") as caught:
        minimize(lambda x: (x @ x, 2 * x), [1], (), "gd", True, options={"step": 1e-9})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("method", ["gd", "momentum", "nesterov"])
def test_a_fixed_step_that_diverges_says_so(method):
    with pytest.warns(ConvergenceWarning, match="smaller"), np.errstate(all="ignore"):
        result = minimize(rosen, START, (), method, rosen_der, options={"step": 0.1})
    assert result.status == Status.NOT_FINITE


@every_method
@pytest.mark.parametrize("error", [KeyboardInterrupt, StopIteration, OverflowError])
def test_an_exception_comes_out_unchanged_and_leaks_nothing(method, error):
    seen, extra = [], object()

    def fun(x, _):
        seen.append(weakref.ref(x))
        if len(seen) == 9:
            raise error("mine")
        return rosen(x)

    before = sys.getrefcount(extra)
    with pytest.raises(error, match="mine"):
        minimize(fun, START, (extra,), method)
    assert sys.getrefcount(extra) == before
    assert all(reference() is None for reference in seen)


def test_a_function_may_reshape_its_argument_or_minimise_again():
    def fun(x):
        x.shape = (1, 1)
        x.flags.writeable = False
        return minimize(lambda y: (y[0] - x[0, 0]) ** 2 + (y[0] - 2) ** 2, 0).fun

    np.testing.assert_allclose(minimize(fun, 5).x, 2, rtol=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_compiled_run():
    pytest.importorskip("numba")
    fun = fastopt.compiled(lambda x: x[0] ** 2)
    minimize(fun, 1)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        minimize(fun, 1, method="gd", options={"step": 1e-12, "maxiter": 10**10})


@pytest.mark.kernels
@pytest.mark.parametrize("method", ["momentum", "lbfgs"])
def test_the_same_bits_on_any_thread_count(method, rng, on_each_thread_count):
    d = rng.uniform(1, 50, 100_003)

    def run():
        return minimize(
            lambda x: (np.sum(d * np.cosh(x - 1)), d * np.sinh(x - 1)),
            0 * d,
            (),
            method,
            True,
            bounds=scipy.optimize.Bounds(0, d / 9) if method == "lbfgs" else None,
            options={"maxiter": 8},
        ).x

    np.testing.assert_array_equal(*on_each_thread_count(run))


def test_a_result_reads_as_a_dictionary_and_prints():
    result = minimize(rosen, START)
    assert result["x"] is result.x
    assert {"x", "fun", "jac", "nit", "hess_inv", "message"} <= dict(result).keys()
    assert "status: CONVERGED" in repr(result)
    with pytest.raises(KeyError):
        result["plot"]


def test_the_plot_the_progress_bar_and_disp(capsys):
    pytest.importorskip("matplotlib")
    pytest.importorskip("tqdm")
    result = minimize(rosen, START, options={"disp": True}, history=True, progress=True)
    printed = capsys.readouterr()
    assert result.message in printed.out
    assert f"{result.nit}it" in printed.err
    assert len(result.plot().lines[0].get_ydata()) == result.nit + 1
    with pytest.raises(ValueError, match="history=True"):
        minimize(rosen, START).plot()


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"x0": [1, np.nan]}, ValueError, r"x0\[1\]"),
        ({"x0": np.ones((2, 2))}, ValueError, "one dimension"),
        ({"x0": [1j, 1]}, TypeError, "complex"),
        ({"method": "bgfs"}, ValueError, "Did you mean 'bfgs'"),
        ({"method": "secant"}, ValueError, "one variable"),
        ({"options": {"max_iter": 5}}, ValueError, "Did you mean 'maxiter'"),
        ({"options": {"step": 0.1}}, ValueError, "is for gd"),
        ({"options": {"maxiter": -1}}, ValueError, "maxiter"),
        ({"options": {"maxiter": 2.5}}, ValueError, "whole number"),
        ({"options": {"maxfun": "9"}}, TypeError, "maxfun"),
        ({"options": {"maxcor": 10**15}}, MemoryError, "."),
        ({"options": {"eps": [1, 2]}}, ValueError, "eps"),
        ({"options": {"momentum": 1}, "method": "momentum"}, ValueError, "below 1"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"hessp": rosen}, ValueError, "hessp"),
        ({"constraints": {"type": "eq", "fun": sum}}, ValueError, "constraints"),
        ({"bounds": [(0, 1)] * 3, "method": "bfgs"}, ValueError, "cannot honour bounds"),
        ({"bounds": [(0, 1)] * 2}, ValueError, "2 bounds for 3"),
        ({"bounds": [(0, 1), (2, 1), (0, 1)]}, ValueError, r"bounds\[1\]"),
        ({"bounds": [(0, 1), (0, 1), (np.nan, 1)]}, ValueError, r"bounds\[2\]"),
        ({"jac": "cs"}, ValueError, "2-point"),
        ({"jac": True}, TypeError, "pair"),
        ({"jac": lambda x: x[:2]}, ValueError, "3 numbers as the gradient"),
        ({"hess": lambda x: x}, ValueError, "9 numbers as the Hessian"),
        ({"fun": lambda x: x}, ValueError, "one number"),
        ({"fun": lambda x: None}, TypeError, "None"),
        ({"fun": lambda x: 1j}, TypeError, "complex"),
        ({"fun": 3}, TypeError, "fun must be a function"),
        ({"callback": 3}, TypeError, "callback"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        minimize(**{"fun": rosen, "x0": START} | arguments)


def test_an_unused_hessian_is_not_silently_ignored():
    with pytest.warns(RuntimeWarning, match="does not use hess"):
        minimize(rosen, START, method="bfgs", hess=rosen_hess)
