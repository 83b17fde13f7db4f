"""Each family's vector formulas, against mpmath."""

import functools
import pickle

import mpmath
import numpy as np
import pytest
from glm_problems import EXACT_MEANS, LINKS, MODELS, exact_loss, fit
from numpy.testing import assert_allclose
from scipy import special

from _fastopt.glm.family import terms
from fastopt import NegativeBinomial, Tweedie
from fastopt.models.families import resolve

pytestmark = pytest.mark.kernels


def assert_terms_exact(family, y, eta, rtol):
    with mpmath.workdps(40):
        exact = mpmath.diffs(functools.partial(exact_loss, family, y), mpmath.mpf(eta), 2)
        loss, slope, bend = map(float, exact)
        mean = float(EXACT_MEANS[family.link](mpmath.mpf(eta))[0])
    deviance, score, curvature = terms(family.code, [[eta]], y, None, False)
    assert_allclose([deviance / 2, -score.item(), family.mean(eta)], [loss, slope, mean], rtol)
    assert_allclose(curvature.item(), bend, 1000 * rtol, atol=rtol * abs(slope))


@pytest.mark.parametrize(("name", "link"), MODELS, ids=str)
def test_deviance_and_derivatives(name, link):
    family = resolve(name, link)
    responses = [0, 0.2, 1] if name == "binomial" else [0.05, 7] + [0] * ((family.power or 1) < 2)
    for y in responses:
        for mean in (0.01, 0.9) if name == "binomial" else (0.3, 40.0):
            assert_terms_exact(family, y, LINKS[link](mean), 1e-13)


@pytest.mark.parametrize(("name", "link"), MODELS, ids=str)
def test_expected_curvature_is_the_observed_one_where_y_is_the_mean(name, link):
    family, means = resolve(name, link), np.linspace(0.05, 0.95, 11)
    eta = LINKS[link](means)
    observed = terms(family.code, [eta], means, None, False)[2][0]
    assert_allclose(family.row_terms(eta, 0.5)[1], observed, 1e-12)


@pytest.mark.parametrize(
    ("link", "etas"),
    [
        ("logit", [-600, -40, -1e-3, 37, 230]),
        ("probit", [-35, -12, -5, -0.3, 0, 2, 9, 30]),
        ("cloglog", [-600, -40, -12, -0.37, -0.36, 3, 6]),
        ("log", [-600, -40, -1e-12]),
    ],
)
@pytest.mark.parametrize("y", [0, 1])
def test_binomial_tails_are_not_clipped(link, etas, y):
    for eta in etas:
        assert_terms_exact(resolve("binomial", link), y, eta, 3e-13)


@pytest.mark.parametrize(
    ("name", "link", "y", "eta"),
    [
        ("binomial", "log", 1, 0.1),
        ("binomial", "identity", 0, -0.1),
        ("binomial", "identity", 1, 1.1),
        ("poisson", "identity", 0, -1),
        ("poisson", "sqrt", 2, -1),
        ("gamma", "inverse", 1, -1),
        ("inverse_gaussian", "inverse", 1, -1),
    ],
)
def test_an_invalid_mean_has_no_finite_deviance(name, link, y, eta):
    assert not np.isfinite(terms(resolve(name, link).code, [[eta]], y, None, False)[0])


@pytest.mark.parametrize(
    ("name", "eta"),
    [
        ("poisson", -900),
        ("gamma", 5000),
        ("inverse_gaussian", 900),
        (Tweedie(2.5), 900),
        (NegativeBinomial(3), 900),
        (NegativeBinomial(3), -900),
    ],
    ids=str,
)
def test_a_mean_may_be_out_of_range_where_its_deviance_is_not(name, eta):
    family = resolve(name, "log")
    with mpmath.workdps(40):
        loss, slope = mpmath.diffs(functools.partial(exact_loss, family, 2), mpmath.mpf(eta), 1)
    deviance, score, _ = terms(family.code, [[eta]], 2, None, False)
    assert_allclose([deviance / 2, -score.item()], [float(loss), float(slope)], 1e-13, 1e-30)


def test_softmax(rng):
    eta = rng.normal(size=(21, 4)) * np.logspace(-2, 2.3, 21)[:, None]
    family = resolve("multinomial", None, 4)
    assert_allclose(family.mean(eta), special.softmax(eta, axis=1), 1e-12)
    assert_allclose(family.mean(eta[:, 1:] - eta[:, :1]), special.softmax(eta, axis=1), 1e-12)


def test_r_spellings_and_default_links():
    assert resolve("Gamma").link == "inverse"
    assert resolve("inverse.gaussian", "1/mu^2") == resolve("inverse_gaussian")
    assert pickle.loads(pickle.dumps(resolve(Tweedie(1.5)))).code == resolve(Tweedie(1.5)).code


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resolve("logistic"), "must be 'binomial'"),
        (lambda: resolve("poisson", "probit"), "for the binomial family"),
        (lambda: resolve("multinomial", "probit", 3), "only the logit"),
        (lambda: resolve("gamma", "loglog"), "link must be one of"),
        (lambda: Tweedie(0.5), "0 or at least 1"),
        (lambda: NegativeBinomial(0), "must be positive"),
        (lambda: fit([1, 2, 3], [0, 1, 2]), r"y\[2\] is 2.*between 0 and 1"),
        (lambda: fit([1, 2, 3], [1, -1, 2], "poisson"), r"y\[1\] is -1"),
        (lambda: fit([1, 2, 3], [1, 2, 0], "gamma"), r"y\[2\] is 0.*positive"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
