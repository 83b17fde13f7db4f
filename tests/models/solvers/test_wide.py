"""More columns than rows, or too many for a Gram matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import FAMILIES, assert_optimal, correlated, response, words

import fastopt
from fastopt.models.data.blocks import Blocks, Indicators


@pytest.mark.parametrize("family, link", FAMILIES)
@pytest.mark.parametrize("l1, l2", [(2, 0), (1, 5), (0, 20)])
def test_dense_fits_are_optimal(rng, family, link, l1, l2):
    X = correlated(rng, 60, 1100)
    y = response(rng, X, family)
    assert_optimal(fastopt.glm(X, y, family, link, l1=l1, l2=l2), X, y)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("l1, l2", [(1, 0), (0.1, 1), (0, 1)])
def test_sparse_fits_are_optimal(rng, family, l1, l2):
    X = words(rng, 600, 9000)
    y, weights = response(rng, X, family), rng.integers(0, 3, 600)
    fit = fastopt.glm(X, y, family, weights=weights, l1=l1, l2=l2)
    assert_optimal(fit, X, y, weights=weights)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("layout", ["C", "F", "float32"])
def test_ridge_matches_the_dual_formula(rng, intercept, layout):
    X = rng.normal(3, 1, (40, 5000)) * rng.lognormal(size=5000)
    X = X.astype(np.float32) if layout == "float32" else np.asarray(X, order=layout)
    X[7] = X[3]
    y = rng.normal(size=40)
    centred = X - intercept * X.mean(axis=0, dtype=float)
    w = centred.T @ np.linalg.solve(centred @ centred.T + 9 * np.eye(40), y - intercept * y.mean())
    fit = fastopt.glm(X, y, "gaussian", l2=9, intercept=intercept)
    assert_allclose(fit.params[intercept:], w, atol=1e-9 * abs(w).max())
    assert np.isnan(fit.se).all()


@pytest.mark.parametrize("penalty", [{"l1": 2}, {"l2": 5}])
def test_a_shift_of_the_columns_changes_only_the_intercept(rng, penalty):
    X = correlated(rng, 50, 1200).round(3)
    y = response(rng, X, "binomial")
    expected = fastopt.glm(X, y, **penalty).params[1:]
    assert_allclose(fastopt.glm(X + 1e7, y, **penalty).params[1:], expected, atol=1e-6)


@pytest.mark.parametrize("penalty", [{"l1": 0.5}, {"l2": 1}])
def test_a_million_columns(rng, penalty):
    X = words(rng, 300, 1_000_000, 10)
    y = response(rng, X, "binomial")
    assert_optimal(fastopt.glm(X, y, **penalty), X, y)


def test_levels_beyond_a_gram_matrix_need_no_penalty(rng):
    levels = 20_000
    codes = np.arange(3 * levels) % levels
    y = rng.poisson(5, len(codes)) + 1
    fit = fastopt.glm(Blocks([Indicators(codes - 1, levels - 1)]), y, "poisson")
    logs = np.log(np.bincount(codes, y) / 3)
    assert fit.success
    assert_allclose(fit.params, [logs[0], *(logs[1:] - logs[0])], atol=1e-8)

    y[codes == 5] = 0
    with pytest.warns(fastopt.ConvergenceWarning):
        fit = fastopt.glm(Blocks([Indicators(codes - 1, levels - 1)]), y, "poisson")
    assert fit.separated == [fit.names[5]]
    with pytest.raises(ValueError, match="collinear"):
        fastopt.glm(Blocks([Indicators(codes, levels)]), y, "poisson")


def test_no_penalty_on_far_more_columns_than_rows_raises(rng):
    with pytest.raises(ValueError, match="l2 or l1"):
        fastopt.glm(rng.normal(size=(5, 9000)), rng.normal(size=5), "gaussian")


@pytest.mark.parametrize("penalty", [{"l1": 3}, {"l2": 1}])
def test_a_value_that_is_not_finite_is_named(rng, penalty):
    X = rng.normal(size=(30, 2000))
    X[11, 1500] = np.nan
    with pytest.raises(ValueError, match=r"X\[11, 1500\]"):
        fastopt.glm(X, rng.random(30) < 0.5, **penalty)


@pytest.mark.parametrize("l1, l2", [(2, 0), (0, 2)])
@pytest.mark.parametrize("dense", [True, False])
def test_the_size_of_the_weights_and_the_start_do_not_matter(rng, l1, l2, dense):
    X = correlated(rng, 50, 1100) if dense else words(rng, 400, 1100)
    y = response(rng, X, "binomial")
    expected = fastopt.glm(X, y, l1=l1, l2=l2).params
    for size in (1e-200, 1e200):
        fit = fastopt.glm(X, y, weights=np.full(len(y), size), l1=l1 * size, l2=l2 * size)
        assert_allclose(fit.params, expected, atol=1e-9)
    fit = fastopt.glm(X, y, l1=l1, l2=l2, start=np.full(1101, 100))
    assert_allclose(fit.params, expected, atol=1e-9)


def test_history_and_budget_span_the_working_sets(rng):
    X = correlated(rng, 100, 1500)
    y = response(rng, X, "binomial")
    fit = fastopt.glm(X, y, l1=0.5, history=True)
    assert fit.history["params"].shape == (fit.nit + 1, 1501)
    short = fastopt.glm(X, y, l1=0.5, maxiter=fit.nit // 2)
    assert (short.status, short.nit) == (fastopt.Status.MAX_ITERATIONS, fit.nit // 2)


@pytest.mark.parametrize("penalty", [{"l1": 0.5}, {"l2": 1}])
@pytest.mark.parametrize("dense", [True, False])
def test_same_bits_on_any_thread_count(rng, on_each_thread_count, penalty, dense):
    X = correlated(rng, 200, 3000) if dense else words(rng, 4000, 9000)
    y = response(rng, X, "binomial")
    assert_array_equal(*on_each_thread_count(lambda: fastopt.glm(X, y, **penalty).params))
