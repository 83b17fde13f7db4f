"""Carrying on from an earlier result."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from fastopt import Status, minimize

D = np.logspace(0, 3, 20)
RUNS = [
    {"method": "gd"},
    {"method": "momentum"},
    {"method": "nesterov"},
    {"method": "momentum", "options": {"step": 1e-3, "momentum": 0.5}},
    {"method": "nesterov", "options": {"step": 1e-3}},
    {"method": "newton"},
    {"method": "newton", "options": {"step": 0.1}},
    {"method": "bfgs"},
    {"method": "bfgs", "options": {"form": "direct"}},
    {"method": "sr1"},
    {"method": "lbfgs", "options": {"maxcor": 3}},
    {"method": "lbfgs", "bounds": [(0.1 if i % 3 else None, 2) for i in range(20)]},
]


def bowl(x):
    return D @ x**2 / 2


def slope(x):
    return D * x


def start(run, jac=slope, **budget):
    return minimize(
        bowl, np.ones(20), jac=jac, **run | {"options": run.get("options", {}) | budget}
    )


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("jac", [slope, None])
def test_twenty_runs_of_five_iterations_equal_one_of_a_hundred(run, jac):
    whole, result = start(run, jac, maxiter=100), start(run, jac, maxiter=5)
    for _ in range(19):
        stored = pickle.dumps(result)
        result = minimize(bowl, pickle.loads(stored), jac=jac, options={"maxiter": 5})
    assert b"_fastopt" not in stored
    np.testing.assert_array_equal(result.x, whole.x)
    assert (result.nit, result.status) == (whole.nit, whole.status)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_cut_short_by_maxfun_resumes_on_the_same_path(run):
    for maxfun in (5, 12, 23):
        cut = start(run, maxfun=maxfun)
        assert cut.status == Status.MAX_EVALUATIONS
        resumed = minimize(bowl, cut, jac=slope, options={"maxiter": 10})
        np.testing.assert_array_equal(resumed.x, start(run, maxiter=cut.nit + 10).x)


def test_resuming_leaves_the_earlier_result_as_it_was():
    earlier = start({"method": "lbfgs"}, maxiter=12)
    first = minimize(bowl, earlier, jac=slope)
    earlier.x[:] = 7
    np.testing.assert_array_equal(minimize(bowl, earlier, jac=slope).x, first.x)


def test_the_history_carries_on():
    earlier = start({"history": True}, maxiter=3)
    resumed = minimize(bowl, earlier, jac=slope, options={"maxiter": 4})
    np.testing.assert_array_equal(resumed.history.x, start({"history": True}, maxiter=7).history.x)


def test_a_new_question_starts_from_the_earlier_point():
    earlier = start({})
    moved = minimize(lambda x: bowl(x - 1), earlier, jac=lambda x: slope(x - 1))
    np.testing.assert_allclose(moved.x, 1)
    boxed = minimize(bowl, start({}, maxiter=3), (), "lbfgs", slope, bounds=[(2, 3)])
    np.testing.assert_array_equal(boxed.x, 2)
    assert abs(minimize(bowl, start({"tol": 1}), jac=slope, tol=1e-9).jac).max() <= 1e-9


def test_the_stored_samples_open():
    stored = pickle.loads((Path(__file__).parents[1] / "samples/minimize.pickle").read_bytes())
    for result in stored["results"]:
        assert len(result.history) == 4
        resumed = minimize(bowl, result, jac=slope, options={"maxiter": 3})
        assert resumed.nit == 6
        assert resumed.fun < result.fun
    for model in stored["models"]:
        np.testing.assert_allclose(model.solve([4, 1]), [1, 0.5])
