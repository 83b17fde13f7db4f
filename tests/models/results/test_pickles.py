"""A pickle names only public classes, NumPy and builtins, so later releases can open it."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastopt
from fastopt import NegativeBinomial, glm, glm_many, glm_path

SAMPLES = Path(__file__).parents[2] / "samples"
RNG = np.random.default_rng(5)
X = RNG.normal(size=(300, 2))
COUNTS = RNG.poisson(3 * RNG.gamma(2, 0.5, 300))
COLUMNS = {"x": X[:, 0], "z": X[:, 1], "f": RNG.choice(list("abcdef"), 300)}
DATA = pd.DataFrame(COLUMNS | {"k": RNG.integers(3, size=300), "y": COUNTS})


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module == "fastopt":
            assert name in fastopt.__all__
        else:
            assert module.partition(".")[0] in ("numpy", "builtins"), f"{module}.{name}"
        return super().find_class(module, name)


def opened(stored):
    return PublicOnly(io.BytesIO(stored)).load()


def copied(value):
    """Twice, as what was opened must be fit to store again."""
    return opened(pickle.dumps(opened(pickle.dumps(value))))


@pytest.mark.parametrize("fit", [glm, glm_path])
@pytest.mark.parametrize(
    "features", [X, pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)], ids=["array", "pandas", "polars"]
)
@pytest.mark.parametrize(
    ("y", "family"), [(COUNTS, NegativeBinomial()), (DATA.k.astype(str), "multinomial")]
)
def test_a_fit_to_columns_predicts_the_same(fit, features, y, family):
    result = fit(features, y, family, **({} if fit is glm else {"alphas": [0.1, 0.01]}))
    assert_array_equal(copied(result).predict(features[:3]), result.predict(features[:3]))


@pytest.mark.parametrize("fit", [glm, glm_path])
@pytest.mark.parametrize(
    "terms",
    [
        "bs(x, df=4) + poly(z, 2)",
        "center(x) * f + scale(z):x",
        "0 + C(k, contr.sum) * C(f, contr.helmert) + np.abs(x) + offset(z / 10)",
        "cr(x, df=3, constraints='center') + C(f, contr.treatment('c')) + C(k // 2):z",
    ],
)
def test_a_formula_keeps_its_knots_means_and_levels(fit, terms):
    options = {} if fit is glm else {"alphas": [0.1, 0.01]}
    result = fit(f"y ~ {terms}", data=DATA, family="poisson", **options)
    restored = copied(result)
    assert restored.names == result.names
    # Two rows alone have other means and fewer levels.
    assert_allclose(restored.predict(DATA[:2]), result.predict(DATA)[..., :2], rtol=1e-12)


def test_a_batch_keeps_its_arrays():
    fits = glm_many(X, np.where([COUNTS > 1, COUNTS > 2], "many", "few"))
    restored = copied(fits)
    assert_array_equal(restored.se, fits.se)
    assert_array_equal(restored.classes, fits.classes)


def test_the_data_stay_behind_and_the_chosen_covariance_does_not():
    frame = pd.DataFrame(COLUMNS)
    result = glm(frame, COUNTS, "poisson", cov="HC1")
    assert len(pickle.dumps(result)) < 5000
    restored = copied(result)
    assert_array_equal(restored.predict(frame, interval=0.9), result.predict(frame, interval=0.9))
    assert repr(restored) == repr(result)
    assert_array_equal(restored.cov(), result.cov())
    assert_array_equal(restored.covariance, result.cov("HC1"))
    with pytest.raises(ValueError, match="needs the data"):
        restored.cov("HC3")


def test_a_result_from_the_first_release_opens():
    result = opened((SAMPLES / "glm_result.pickle").read_bytes())
    assert_allclose(result.predict({"arm": ["control", "treated"]}), [0.25, 0.75])
    assert_allclose(result.se, np.sqrt([2 / 3, 4 / 3]))


def test_a_formula_from_the_first_release_opens():
    """It is y ~ center(x) * C(f, contr.sum), where y is 1 + 2x for "a" and 3 − x for "b"."""
    result = opened((SAMPLES / "glm_formula.pickle").read_bytes())
    assert_allclose(result.predict({"x": [10, 20], "f": ["b", "b"]}), [-7, -17])
    assert_allclose(result.predict({"x": [10], "f": ["a"]}), [21])
