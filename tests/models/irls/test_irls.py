"""Fits that have an ordinary optimum: against mpmath, statsmodels and closed forms."""

import warnings

import numpy as np
import pytest
from glm_problems import (
    LINKS,
    MODELS,
    POWER_LINKS,
    Pieces,
    chunk_of,
    exact_newton,
    family_of,
    fit,
    problem,
    with_ones,
)
from numpy.testing import assert_allclose
from scipy import special

from fastopt import NegativeBinomial, Status, Tweedie
from fastopt.models.families import resolve
from fastopt.models.irls import core

Z = np.repeat([0.0, 1.0], 8)
V = np.array([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0])


def statsmodels_fit(X, y, family, **arguments):
    sm = pytest.importorskip("statsmodels.api")
    with warnings.catch_warnings(action="ignore"):
        model = sm.GLM(y, with_ones(X), family(sm.families, sm.families.links), **arguments)
        return model.fit(tol=1e-13, tol_criterion="params", maxiter=300)


@pytest.mark.parametrize(("family", "link"), MODELS, ids=str)
def test_every_model_reaches_its_optimum_with_a_falling_deviance(rng, family, link):
    X, y = problem(rng, family, link, rows=60, columns=1)
    deviances = []
    result = fit(X, y, family, link, callback=lambda _, __, deviance: deviances.append(deviance))
    assert result.status == Status.CONVERGED
    assert np.all(np.diff(deviances) <= 1e-12 * deviances[0])
    step, _ = exact_newton(X, y, resolve(family, link), result.params)
    assert np.all(np.abs(step) < 1e-10 * result.se)


@pytest.mark.parametrize(
    ("family", "link", "theirs"),
    [
        ("binomial", "probit", lambda f, links: f.Binomial(links.Probit())),
        ("poisson", "sqrt", lambda f, links: f.Poisson(links.Sqrt())),
        ("poisson", "identity", lambda f, links: f.Poisson(links.Identity())),
        ("gaussian", None, lambda f, _: f.Gaussian()),
        ("gamma", "identity", lambda f, links: f.Gamma(links.Identity())),
        ("inverse_gaussian", None, lambda f, _: f.InverseGaussian()),
        (Tweedie(1.4), None, lambda f, _: f.Tweedie(var_power=1.4)),
        (NegativeBinomial(3.0), None, lambda f, _: f.NegativeBinomial(alpha=1 / 3)),
    ],
    ids=lambda value: "" if callable(value) else str(value),
)
def test_matches_statsmodels_with_weights_and_an_offset(rng, family, link, theirs):
    X, y = problem(rng, family, link)
    weights, offset = rng.uniform(0.5, 2, 300), rng.uniform(0, 0.01, 300)
    ours = fit(X, y, family, link, weights=weights, offset=offset)
    expected = statsmodels_fit(X, y, theirs, var_weights=weights, offset=offset)
    assert_allclose(ours.params, expected.params, 1e-8)
    assert_allclose(ours.se, expected.bse, 1e-8)
    assert_allclose([ours.deviance, ours.dispersion], [expected.deviance, expected.scale], 1e-9)
    null = statsmodels_fit(X[:, :0], y, theirs, var_weights=weights, offset=offset)
    assert_allclose(ours.null_deviance, null.deviance, 1e-9)
    if ours.family.fixed_dispersion or family == "gaussian":
        assert_allclose(ours.loglike, expected.llf, 1e-9)


def test_multinomial_matches_statsmodels(rng):
    sm = pytest.importorskip("statsmodels.api")
    X, y = problem(rng, "multinomial")
    ours, expected = fit(X, y, "multinomial"), sm.MNLogit(y, with_ones(X)).fit(disp=0, tol=1e-13)
    assert_allclose(ours.params, expected.params.T, 1e-9)
    assert_allclose(ours.se, expected.bse.T, 1e-8)
    assert_allclose([ours.loglike, ours.aic], [expected.llf, expected.aic], 1e-11)


@pytest.mark.parametrize("fraction", [0, 0.25])
def test_theta_maximises_the_likelihood(rng, fraction):
    X, y = problem(rng, "poisson")
    y += fraction
    result = fit(X, y, NegativeBinomial())

    def loglike(theta):
        mean = np.exp(with_ones(X) @ fit(X, y, NegativeBinomial(theta)).params)
        ways = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
        return np.sum(ways - theta * np.log1p(mean / theta) - y * np.log1p(theta / mean))

    theta = result.family.theta
    below, at, above = (loglike(theta * factor) for factor in (1 - 1e-4, 1, 1 + 1e-4))
    assert abs(above - below) < 1e-3 * (2 * at - above - below)
    assert_allclose([result.loglike, result.aic], [at, 10 - 2 * at], 1e-11)


def test_theta_is_infinite_without_overdispersion():
    result = fit([0, 0, 1, 1], [2, 3, 7, 8], NegativeBinomial())
    assert result.family.theta == np.inf
    assert_allclose(result.params, np.log([2.5, 3]))


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
@pytest.mark.parametrize(("rows", "l2"), [(200, 3.0), (15, 0.1), (15, 1e-9)])
def test_ridge_is_stationary_in_the_callers_units(rng, family, rows, l2):
    X, y = problem(rng, family, rows=rows, columns=20)
    y[:4] = np.arange(4) % (4 if family == "multinomial" else 2)
    X *= np.logspace(-1, 2, 20)
    result = fit(X, y, family, l2=l2)
    assert result.status == Status.CONVERGED
    params = np.atleast_2d(result.params)
    observed = np.eye(4)[y] if family == "multinomial" else y[:, None]
    gradient = (result.family.mean(with_ones(X) @ params.T) - observed).T @ with_ones(X)
    gradient[:, 1:] += l2 * params[:, 1:]
    assert_allclose(gradient, 0, atol=1e-9)


@pytest.mark.parametrize(
    ("family", "link", "rows", "columns"),
    [
        ("binomial", "logit", 40_000, 6),
        ("binomial", "logit", 40_000, 70),
        ("binomial", "probit", 3000, 150),
        ("gamma", "log", 30_000, 40),
        ("gaussian", "identity", 30_000, 40),
    ],
)
def test_sampled_and_reused_hessians_do_not_change_the_answer(rng, family, link, rows, columns):
    X, y = problem(rng, family, link, rows, columns)
    X[:, 0] = np.arange(rows) % (rows // 20) == 777 % (rows // 20)  # rare, and easy to miss
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    result = fit(X, y, family, link)
    score, weight = result.family.row_terms(with_ones(X) @ result.params, y)
    inverse = np.linalg.inv(with_ones(X).T * weight @ with_ones(X))
    assert np.all(np.abs(inverse @ (score @ with_ones(X))) < 1e-8 * result.se)
    assert_allclose(result.se, np.sqrt(result.dispersion * inverse.diagonal()), 2e-9)
    quick = fit(X, y, family, link, inference=False)
    assert np.all(np.abs(quick.params - result.params) < 1e-7 * result.se)


@pytest.mark.parametrize("start", [6, 40, -800, 1e300])
def test_a_start_from_which_a_full_step_overshoots(start):
    assert_allclose(fit(np.empty((8, 0)), [1] * 6 + [0] * 2, start=[start]).params, np.log(3))


@pytest.mark.parametrize("family", ["gamma", "poisson"])
@pytest.mark.parametrize("link", POWER_LINKS)
@pytest.mark.parametrize("start", [-50, 1e-9, 0.4, 30, 1e9])
def test_far_starts(family, link, start):
    result = fit(np.empty((4, 0)), [1, 2, 3, 6], family, link, start=[start])
    assert_allclose(result.params, LINKS[link](3.0), 1e-12)


@pytest.mark.parametrize(
    "x",
    [1e-6 * Z, 1e9 * Z, 1.7e9 + 3600 * Z, np.float32(2020 + Z), 1e-200 * Z, 1e200 * Z, 1e12 + Z],
)
def test_units_of_x(x):
    gap = float(x[-1]) - float(x[0])
    result = fit(x, V)
    assert_allclose([result.params[1], result.se[1]], np.array([np.log(9), (4 / 3) ** 0.5]) / gap)


@pytest.mark.parametrize("unit", [1e-180, 1e-9, 1e9, 1e180])
def test_units_of_a_rare_column(rng, unit):
    X, y = problem(rng, rows=2000)
    X[:, 0] = 0
    X[1:31, 0] = 1
    plain, scaled = fit(X, y), fit(X * [unit, 1, 1], y)
    assert_allclose(scaled.params * [1, unit, 1, 1], plain.params, 1e-9)
    assert_allclose(scaled.se * [1, unit, 1, 1], plain.se, 1e-8)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian", "poisson"])
@pytest.mark.parametrize("link", POWER_LINKS)
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_of_y_and_of_the_weights(family, link, unit):
    result = fit([0, 0, 1, 1], np.array([1, 3, 4, 8]) * unit, family, link, weights=[1 / unit] * 4)
    assert result.status == Status.CONVERGED
    assert_allclose(result.family.mean(result.params.cumsum()), [2 * unit, 6 * unit], 1e-11)


def test_a_response_with_a_large_mean(rng):
    x = rng.normal(size=100)
    y = np.round(x + rng.normal(size=100), 2) // 0.25 * 0.25
    near, far = fit(x, y, "gaussian"), fit(x, y + 2.0**32, "gaussian")
    assert_allclose([far.params[1], far.deviance], [near.params[1], near.deviance], 1e-6)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_perfect_fit(link):
    x = np.linspace(0, 1, 9)
    result = fit(x, resolve("gaussian", link).mean(0.3 + 0.7 * x), "gaussian", link)
    assert result.status == Status.CONVERGED
    assert_allclose(result.params, [0.3, 0.7], 1e-14)


@pytest.mark.parametrize(("link", "far"), [("probit", 14), ("cloglog", -45), ("cloglog", 12)])
def test_a_far_misclassified_row(link, far):
    x, y = np.array([-1, 0, 1, far]), np.array([0.16, 0.5, 0.84, far < 0])
    result = fit(x, y, link=link, weights=[1e6, 1e6, 1e6, 1])
    # Where the fit is stationary by SciPy's log-space tails, nothing was clipped.
    eta = with_ones(x) @ result.params
    if link == "probit":
        up, down = (np.exp(-(eta**2) / 2 - special.log_ndtr(s * eta)) for s in (1, -1))
    else:
        up, down = np.exp(eta - np.exp(eta)) / -np.expm1(-np.exp(eta)), np.exp(eta)
    assert_allclose(([1e6, 1e6, 1e6, 1] * (y * up - (1 - y) * down)) @ with_ones(x), 0, atol=1e-6)


@pytest.mark.parametrize(("family", "link"), [("gamma", "inverse"), ("binomial", "log")])
def test_no_start_is_needed_without_an_intercept_or_with_an_offset(rng, family, link):
    X, y = problem(rng, family, link)
    expected = fit(X, y, family, link).params
    assert_allclose(fit(with_ones(X), y, family, link, intercept=False).params, expected, 1e-9)
    shifted = fit(X, y, family, link, offset=50 * X[:, 0])
    assert_allclose(shifted.params + [0, 50, 0, 0], expected, 1e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
@pytest.mark.parametrize("slope", [30, 250, 1e4])
def test_a_huge_offset_that_a_column_cancels(rng, family, slope):
    link = None if family == "binomial" else "log"
    X, y = problem(rng, family, link)
    shifted = fit(X, y, family, link, offset=slope * X[:, 0])
    assert shifted.status == Status.CONVERGED
    assert_allclose(shifted.params + [0, slope, 0, 0], fit(X, y, family, link).params, atol=1e-9)


def test_rows_of_weight_zero_play_no_part(rng):
    X, y = problem(rng, "gamma", "inverse")
    weights = rng.integers(0, 2, 300)
    X[weights == 0] *= 1e4
    kept, result = fit(X[weights > 0], y[weights > 0], "gamma"), fit(X, y, "gamma", weights=weights)
    for name in ("params", "se", "deviance", "null_deviance", "aic", "df_resid"):
        assert_allclose(getattr(result, name), getattr(kept, name), 1e-8)


@pytest.mark.parametrize("maxiter", [0, 1, 2])
def test_a_budget_is_kept(rng, maxiter):
    result = fit(*problem(rng), maxiter=maxiter)
    assert (result.status, result.nit) == (Status.MAX_ITERATIONS, maxiter)
    assert np.isfinite(result.se).all()


@pytest.mark.parametrize(
    ("family", "link", "options"),
    [
        ("binomial", None, {}),
        ("binomial", "probit", {"firth": True}),
        ("binomial", "log", {}),
        ("gamma", "log", {"l2": 2.0}),
        ("gaussian", None, {}),
        ("multinomial", None, {}),
        (NegativeBinomial(), None, {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("has_offset", [False, True])
def test_rows_in_pieces_give_the_same_fit(rng, family, link, options, has_offset):
    X, y = problem(rng, family, link)
    X, weights = np.column_stack([X, X[:, 0] - X[:, 1]]), rng.uniform(0.5, 2, 300)
    offset = rng.normal(0, 0.05, 300) if has_offset and family != "multinomial" else None
    resolved = family_of(y, family, link)
    whole = core.fit(chunk_of(X, y, weights, offset), resolved, **options)
    parts = core.fit(Pieces(X, y, weights, offset), resolved, **options)
    assert parts.status == whole.status == Status.CONVERGED
    for name in ("params", "se", "deviance", "null_deviance", "dispersion", "aic", "nobs"):
        assert_allclose(getattr(parts, name), getattr(whole, name), 1e-8)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_rows_in_pieces_take_three_passes_with_an_offset(rng, family):
    X, y = problem(rng, family, rows=60_000)
    pieces = Pieces(X, y, offset=rng.normal(0, 0.1, 60_000))
    assert core.fit(pieces, family_of(y, family)).passes <= 3
