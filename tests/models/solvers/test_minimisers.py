"""`glm(method=...)`: every minimiser reaches the fit of IRLS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optimality import FAMILIES, assert_optimal, correlated, response, words

import fastopt

METHODS = ["gd", "momentum", "nesterov", "newton", "bfgs", "sr1", "lbfgs"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family, l2", [("binomial", 0), ("binomial", 3), ("multinomial", 3)])
def test_every_method_on_unscaled_columns(rng, method, family, l2):
    X = correlated(rng, 300, 5)
    y = response(rng, X, family)
    X = X * [1, 1e3, 0.5, 20, 1] + [0, 0, 0, 100, 2020]
    fit, expected = (fastopt.glm(X, y, family, l2=l2, method=name) for name in (method, "irls"))
    assert fit.success
    assert_allclose((fit.params - expected.params) / expected.se, 0, atol=1e-5)
    assert_allclose(fit.se, expected.se, rtol=1e-5)
    assert_allclose(fit.aic, expected.aic, rtol=1e-8)


@pytest.mark.parametrize("family, link", FAMILIES[:-1])
@pytest.mark.parametrize("method", ["newton", "L-BFGS-B"])
def test_every_family(rng, family, link, method):
    X = correlated(rng, 300, 4)
    y = response(rng, X, family)
    fit = fastopt.glm(X, y, family, link, method=method)
    assert_allclose(fit.params, fastopt.glm(X, y, family, link).params, rtol=1e-5, atol=1e-7)


def test_a_sparse_ridge_too_wide_for_a_gram_matrix(rng):
    X = words(rng, 100, 20_000)
    y = response(rng, X, "binomial")
    expected = fastopt.glm(X, y, l2=1)
    assert_optimal(expected, X, y)
    assert_allclose(fastopt.glm(X, y, l2=1, method="lbfgs").params, expected.params, atol=1e-6)


def test_a_fixed_step_follows_the_recurrence(rng):
    X = rng.normal(size=(50, 2))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y, Z, w = rng.random(50) < 0.5, np.column_stack([np.ones(50), X]), np.zeros(3)
    fit = fastopt.glm(X, y, method="gd", start=w, maxiter=4, options={"step": 0.02}, history=True)
    assert fit.status == fastopt.Status.MAX_ITERATIONS
    assert len(fit.history["params"]) == 5
    for params in fit.history["params"]:
        assert_allclose(params, w, atol=1e-14)
        w = w - 0.02 * Z.T @ (1 / (1 + np.exp(-Z @ w)) - y)


@pytest.mark.parametrize("method", METHODS)
def test_separation_is_never_a_success(method):
    with pytest.warns(fastopt.ConvergenceWarning):
        fit = fastopt.glm([[0]] * 6 + [[1]] * 4, [0] * 4 + [1] * 6, method=method)
    assert fit.status == fastopt.Status.SEPARATED


@pytest.mark.parametrize("method", ["gd", "newton", "lbfgs"])
def test_collinear_columns_are_aliased(method):
    z, v = np.repeat([0, 1], 8), [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0]
    fit = fastopt.glm(np.column_stack([z, 1 - z]), v, method=method)
    assert_allclose(fit.params, [-np.log(3), np.log(9), np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"method": "saga"}, "method"),
        ({"method": "lbfgs", "l1": 1}, "not smooth"),
        ({"method": "lbfgs", "options": {"maxcorr": 3}}, "maxcor"),
        ({"options": {"step": 1}}, "minimisers"),
        ({"method": "bfgs", "family": fastopt.NegativeBinomial()}, "θ"),
    ],
)
def test_bad_arguments_raise(arguments, text):
    with pytest.raises(ValueError, match=text):
        fastopt.glm([[0], [1], [0], [1]], [0, 0, 1, 1], **arguments)


def test_a_value_that_is_not_finite_is_named():
    with pytest.raises(ValueError, match=r"X\[1, 0\]"):
        fastopt.glm([[0], [np.nan], [1]], [0, 1, 1], method="bfgs")
