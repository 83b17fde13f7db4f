"""R's results on real data sets, at default settings."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastopt
from fastopt import Status

REGULAR = [
    "auto_gamma_inverse",
    "birthwt_logit",
    "brca10_logit",
    "esoph_logit",
    "houseprices_invgauss_log",
    "insurance_poisson",
    "leuk_gamma_log",
    "menarche_cloglog",
    "mroz_logit_aliased",
    "swisslabor_probit",
    "titanic_logbin",
    "trees_gaussian_log",
    "urine_logit",
    "wells_logit",
    "womenlf_multinomial",
]


@pytest.fixture
def case(reference_data):
    """`case(name)` gives our fit and R's results."""
    references = json.loads((reference_data / "glm/reference.json").read_text())

    def load(name, order="C"):
        table = np.genfromtxt(reference_data / f"glm/{name}.csv", delimiter=",", names=True)
        columns = {column: table[column] for column in table.dtype.names}
        y, weights, offset = (columns.pop(key, None) for key in ("y", "weights", "offset"))
        X = np.array(np.column_stack(list(columns.values())), order=order)
        expected = references[name]
        model = expected["family"], expected["link"]
        return fastopt.glm(X, y, *model, weights=weights, offset=offset), expected

    return load


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", REGULAR)
def test_matches_r(case, name, order):
    fit, expected = case(name, order)
    assert fit.status == Status.CONVERGED
    assert not fit.on_boundary
    assert_allclose(fit.params, np.array(expected["params"], float), rtol=1e-10)
    assert_allclose(fit.se, np.array(expected["se"], float), rtol=2e-9)
    for key in ("deviance", "null_deviance", "aic"):
        assert_allclose(getattr(fit, key), expected[key], rtol=1e-7)
    # R's own dispersion and sandwich use the weights of its last iteration but one.
    assert_allclose(fit.dispersion, expected["dispersion"], rtol=1e-5)
    if expected["se_hc0_r"]:
        robust = np.sqrt(fit.cov("HC0").diagonal())
        assert_allclose(robust, np.array(expected["se_hc0_r"], float), rtol=1e-5)


def test_optimum_on_the_boundary(case):
    fit, expected = case("birthwt_logbin")
    assert fit.status == Status.CONVERGED
    assert fit.on_boundary
    assert np.isnan(fit.se).all()
    assert_allclose(fit.deviance, expected["deviance"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "columns"), [("endometrial_separated", (1,)), ("brca30_separated", tuple(range(31)))]
)
def test_separation(case, name, columns):
    with pytest.warns(fastopt.ConvergenceWarning, match="firth=True"):
        fit, _ = case(name)
    assert fit.status == Status.SEPARATED
    assert list(fit.separated) == [fit.names[j] for j in columns]
    assert np.flatnonzero(np.isnan(fit.se)).tolist() == list(columns)
