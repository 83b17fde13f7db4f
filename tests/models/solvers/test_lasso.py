"""The lasso and the elastic net, against their optimality conditions and other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import FAMILIES, assert_optimal, correlated, response, violation

import fastopt


@pytest.mark.parametrize("family, link", FAMILIES)
@pytest.mark.parametrize("l1, l2", [(6, 0), (0.2, 0), (2, 3)])
def test_every_family_is_optimal(rng, family, link, l1, l2):
    X = correlated(rng, 400, 25)
    y, weights = response(rng, X, family), rng.integers(0, 4, 400)
    fit = fastopt.glm(X, y, family, link, weights=weights, l1=l1, l2=l2)
    assert_optimal(fit, X, y, weights=weights)
    assert np.isnan(fit.se).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("intercept", [True, False])
def test_offsets_and_no_intercept(rng, family, intercept):
    X = correlated(rng, 300, 12) + 1
    y, offset = response(rng, X, family), rng.normal(size=300) / 3
    fit = fastopt.glm(X, y, family, offset=offset, intercept=intercept, l1=4)
    assert_optimal(fit, X, y, offset=offset, intercept=intercept)


def test_orthogonal_columns_are_soft_thresholded():
    X = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    fit = fastopt.glm(X, 7 + X @ [3, -1, 0.25], "gaussian", l1=2, l2=4)
    assert_allclose(fit.params, [7, 10 / 8, -2 / 8, 0], rtol=1e-13)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize("shared", [30, 3000])
def test_nearly_collinear_columns(rng, family, shared):
    X = correlated(rng, 2000, 60, shared) / shared
    y = response(rng, X, family)
    assert_optimal(fastopt.glm(X, y, family, l1=3 / shared), X, y)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_repeated_constant_and_complete_dummy_columns(rng, family):
    X = correlated(rng, 500, 5)
    X = np.hstack([X, X[:, :2], np.eye(4)[rng.integers(0, 4, 500)], np.ones((500, 1)), 0 * X])
    y = response(rng, X, family)
    fit = fastopt.glm(X, y, family, l1=0.1)
    assert_optimal(fit, X, y)
    assert not fit.params[..., 12:].any()


@pytest.mark.parametrize("unit", [1e-120, 1e-6, 1e9, 1e120])
def test_the_penalty_is_in_the_callers_units(rng, unit):
    X = correlated(rng, 200, 10)
    y = response(rng, X, "binomial")
    plain = fastopt.glm(X, y, l1=3, l2=2)
    scaled = fastopt.glm(X * unit, y, l1=3 * unit, l2=2 * unit**2)
    assert_allclose(scaled.params[1:] * unit, plain.params[1:], rtol=1e-9)
    assert_allclose(fastopt.glm(X + 1e6, y, l1=3, l2=2).params[1:], plain.params[1:], rtol=1e-7)


def test_columns_of_very_different_sizes(rng):
    X = correlated(rng, 300, 13)
    y, units = response(rng, X, "binomial"), np.logspace(-3, 3, 13)
    assert_optimal(fastopt.glm(X * units, y, l1=1), X * units, y)


@pytest.mark.parametrize("l1", [1, 1e-4, 1e-9])
def test_separable_data_have_a_finite_lasso_fit(l1):
    X, y = np.array([[-3.0], [-2], [-1], [1], [2], [3]]), np.array([0, 0, 0, 1, 1, 1])
    fit = fastopt.glm(X, y, l1=l1)
    assert fit.success
    assert violation(fit, X, y) < 1e-6 * l1


def test_one_class_is_still_separated(rng):
    with pytest.warns(fastopt.ConvergenceWarning):
        fit = fastopt.glm(rng.normal(size=(20, 3)), np.zeros(20), "poisson", l1=1)
    assert fit.status == fastopt.Status.SEPARATED


def test_a_strong_penalty_leaves_the_null_fit(rng):
    X = correlated(rng, 100, 5)
    y = response(rng, X, "poisson")
    fit = fastopt.glm(X, y, "poisson", l1=1e300)
    assert_allclose(fit.params, [np.log(y.mean()), 0, 0, 0, 0, 0])
    assert_allclose(fit.deviance, fit.null_deviance)


def test_any_start_gives_the_same_fit(rng):
    X = correlated(rng, 200, 6)
    y = response(rng, X, "binomial")
    expected = fastopt.glm(X, y, l1=2).params
    for size in (1, 30, 1e4):
        fit = fastopt.glm(X, y, l1=2, start=size * rng.normal(size=7))
        assert_allclose(fit.params, expected, atol=1e-10)


def test_history_and_budget(rng):
    X = correlated(rng, 200, 6)
    y = response(rng, X, "binomial")
    fit = fastopt.glm(X, y, l1=2, history=True)
    objective = fit.history["deviance"] / 2 + 2 * abs(fit.history["params"][:, 1:]).sum(axis=1)
    assert len(objective) == fit.nit + 1
    assert (np.diff(objective) < 1e-10).all()
    assert fastopt.glm(X, y, l1=2, maxiter=1).status == fastopt.Status.MAX_ITERATIONS


def test_elastic_net_matches_scikit_learn(rng):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X = correlated(rng, 150, 30)
    y = response(rng, X, "gaussian")
    peer = linear_model.ElasticNet(0.1, l1_ratio=0.7, tol=1e-14, max_iter=10_000).fit(X, y)
    fit = fastopt.glm(X, y, "gaussian", l1=150 * 0.07, l2=150 * 0.03)
    assert_allclose(fit.params, [peer.intercept_, *peer.coef_], atol=1e-10)
    assert_array_equal(fit.params[1:] == 0, peer.coef_ == 0)


def test_multinomial_matches_scikit_learn(rng):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X = correlated(rng, 120, 6)
    y = response(rng, X, "multinomial")
    settings = {"C": 0.25, "l1_ratio": 0.5, "tol": 1e-13, "max_iter": 10_000, "random_state": 0}
    peer = linear_model.LogisticRegression(solver="saga", **settings).fit(X, y)
    fit = fastopt.glm(X, y, "multinomial", l1=2, l2=2)
    assert_allclose(fit.params, np.column_stack([peer.intercept_, peer.coef_]), atol=1e-8)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_matches_glum(rng, family):
    glum = pytest.importorskip("glum")
    X = correlated(rng, 300, 15)
    y, link = response(rng, X, family), "logit" if family == "binomial" else "log"
    settings = {"alpha": 0.02, "l1_ratio": 0.5, "gradient_tol": 1e-10}
    peer = glum.GeneralizedLinearRegressor(family=family, link=link, **settings).fit(X, y)
    fit = fastopt.glm(X, y, family, link, l1=3, l2=3)
    assert_allclose(fit.params, [peer.intercept_, *peer.coef_], atol=1e-8)


def test_same_bits_on_any_thread_count(rng, on_each_thread_count):
    X = correlated(rng, 8000, 80)
    y = response(rng, X, "binomial")
    fits = on_each_thread_count(lambda: fastopt.glm(X, y, l1=5))
    assert_array_equal(fits[0].params, fits[1].params)
    assert_optimal(fits[0], X, y)


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"l1": -1}, "l1 must be"),
        ({"l1": np.nan}, "l1 must be"),
        ({"l1": 1, "l2": np.inf}, "l2 must be"),
        ({"l1": 1, "firth": True}, "firth"),
        ({"l1": 1, "start": [0]}, "start"),
        ({"l1": 1, "cov": "HC1"}, "no standard errors"),
    ],
)
def test_bad_arguments_raise(arguments, text):
    with pytest.raises(ValueError, match=text):
        fastopt.glm([[0], [1], [0], [1]], [0, 0, 1, 1], **arguments)


@pytest.mark.parametrize("columns", [3, 300])
def test_an_optimum_on_the_boundary(rng, columns):
    # The second group's mean would go below zero. The first's is then at 4 − 12 / μ + l1 = 0.
    X = np.column_stack([np.repeat([0.0, 1.0], 4), 1e-3 * rng.normal(size=(8, columns - 1))])
    fit = fastopt.glm(X, [2, 3, 1, 6, 0, 0, 0, 0], "poisson", "identity", l1=1)
    assert fit.success
    assert fit.on_boundary
    assert_allclose(fit.params, [2.4, -2.4] + [0] * (columns - 1), atol=1e-8)


def test_a_column_with_a_slope_and_no_curvature():
    # Under the log link a success has none. The second group's mean is 1; the first's is the
    # minimum of −ln μ − ln(1 − μ) − l1 ln μ.
    fit = fastopt.glm([[0], [0], [1]], [1, 0, 1], "binomial", "log", l1=0.5)
    assert fit.success
    assert_allclose(fit.params, [np.log(0.6), -np.log(0.6)], atol=1e-8)
