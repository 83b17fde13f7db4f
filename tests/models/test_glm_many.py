"""Each fit of a batch is the fit made alone."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from glm_problems import fit, problem
from numpy.testing import assert_allclose, assert_array_equal

from fastopt import ConvergenceWarning, NegativeBinomial, Status, glm_many


@pytest.mark.parametrize(
    ("family", "link", "options"),
    [
        ("binomial", None, {}),
        ("binomial", "probit", {"l2": 2.0}),
        ("binomial", "log", {}),
        ("binomial", None, {"firth": True}),
        ("gamma", None, {}),
        ("gaussian", None, {"intercept": False}),
        ("multinomial", None, {}),
        ("multinomial", None, {"l2": 1.0}),
        (NegativeBinomial(), None, {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("batched", ["X", "y", "weights", "X y weights"])
def test_each_fit_equals_the_one_made_alone(rng, family, link, options, batched):
    X, y = map(np.array, zip(*(problem(rng, family, link, 150) for _ in range(5)), strict=True))
    stacks = {"X": np.asfortranarray(X * rng.lognormal(size=(5, 1, 3))), "y": y}
    stacks["weights"] = rng.integers(0, 4, (5, 150))
    arrays = {
        name: stack if name in batched.split() else stack[0] for name, stack in stacks.items()
    }
    fits = glm_many(family=family, link=link, **arrays, **options)
    assert fits.success.all()
    for i in range(5):
        own = {name: stack[i if name in batched.split() else 0] for name, stack in stacks.items()}
        alone = fit(family=family, link=link, **own, **options)
        for name in ("params", "se", "deviance", "nit"):
            assert_allclose(fits[name][i], getattr(alone, name), 1e-12)


def test_bad_items_do_not_affect_the_rest(rng):
    X, y = problem(rng)
    X, y = np.tile(X, (6, 1, 1)), np.tile(y, (6, 1))
    X[1, 7, 0] = y[2, 3] = np.nan
    X[3, :, 1] = y[3] * (np.arange(300) < 20)
    X[4, :, 2] = X[4, :, 0]
    with pytest.warns(ConvergenceWarning, match="3 of 6") as caught:
        fits = glm_many(X, y)
    assert len(caught) == 1
    assert fits.status.tolist() == [0, Status.NOT_FINITE, Status.NOT_FINITE, Status.SEPARATED, 0, 0]
    assert np.argwhere(fits.separated).tolist() == [[3, 2]]
    assert np.isnan(fits.params[1:3]).all()
    assert np.isnan(fits.params[4]).tolist() == [False, False, False, True]
    assert_array_equal(fits.params[5], fits.params[0])
    assert_array_equal(pickle.loads(pickle.dumps(fits)).se, fits.se)


@pytest.mark.parametrize("l2", [0, 3.0])
@pytest.mark.parametrize("gap", [1, 1e-2, 1e-6, 0])
def test_gaussian_responses_on_one_design(rng, gap, l2):
    X = rng.normal(size=(40, 3)) + 100
    X[:, 2] = X[:, 0] + gap * rng.normal(size=40)
    y, offset = rng.normal(size=(2, 8, 40))
    y[1] += 1e9
    y[2] = offset[2] + X[:, 1] + 1e-9 * y[2]
    y[3] *= 1e-170
    offset[3], y[4, 5] = 0, np.inf
    given = {"family": "gaussian", "weights": rng.integers(0, 4, 40), "l2": l2}
    with pytest.warns(ConvergenceWarning, match="6 of 8"):
        fits = glm_many(X, y, offset=offset, **given)
    assert fits.status[3] == fits.status[4] == Status.NOT_FINITE
    assert np.isnan(fits.params[4]).all()
    for i in 0, 1, 2, 5, 6, 7:
        alone = fit(X, y[i], offset=offset[i], **given)
        for name in ("params", "se", "deviance"):
            assert_allclose(fits[name][i], getattr(alone, name), 1e-7 if gap == 1e-6 else 1e-10)


def test_a_stored_batch_opens():
    fits = pickle.loads((Path(__file__).parents[1] / "samples/glm_batch.pickle").read_bytes())
    assert fits.success.all()
    assert_allclose(np.exp(fits.params), [[2, 2], [3, 3]])


def test_same_bits_on_any_thread_count(rng, on_each_thread_count):
    X, y = problem(rng)
    counts = rng.poisson(1, (500, 300))
    serial, threaded = on_each_thread_count(lambda: glm_many(X, y, weights=counts))
    assert_array_equal(serial.params, threaded.params)
    assert_array_equal(serial.se, threaded.se)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-1.0, 1.0], [False, True]])
@pytest.mark.parametrize("family", [None, "binomial"])
def test_any_two_labels(rng, labels, family):
    X, y = problem(rng)
    fits = glm_many(X, np.array(labels)[y.astype(int)][None], family)
    assert_allclose(fits.params[0], fit(X, y).params)


def test_an_empty_batch_and_a_budget_do_not_warn(rng):
    X, y = problem(rng)
    with warnings.catch_warnings(action="error"):
        assert glm_many(X, np.empty((0, 300))).params.shape == (0, 4)
        assert glm_many(X, y, maxiter=1).status.tolist() == [Status.MAX_ITERATIONS]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.ones((2, 3))}, r"y must have shape \(4,\)"),
        ({"weights": np.ones((3, 4))}, "y has 2, weights has 3"),
        ({"X": [[1], [2], [np.nan], [4]]}, r"X\[2, 0\] is NaN"),
        ({"y": [[0, 1, 2, 3]] * 2}, "name its family"),
        ({"family": "gamma"}, "must be positive"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        glm_many(**{"X": [[1], [2], [3], [4]], "y": [[0, 1, 0, 1]] * 2, **arguments})
