"""Formulas give the fit of the design that they describe."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastopt import glm

RNG = np.random.default_rng(8)
X, Z = RNG.random((2, 400))
RACE, SHOP = RNG.integers(1, 4, 400), RNG.integers(20, size=400)
SEX = RNG.choice(["f", "m"], 400)
Y = 1.0 * (RNG.random(400) < 0.3 + 0.4 * X)
COLUMNS = {"y": Y, "x": X, "z z": Z, "race": RACE, "shop": SHOP, "sex": SEX, "unused": np.nan * X}
DATA = pd.DataFrame(COLUMNS, index=RNG.integers(50, size=400))
MALE = SEX == "m"


def halved(values):
    return values / 2


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ x + C(race)", [X, RACE == 2, RACE == 3]),
        ("y ~ C(race, contr.treatment(3))", [RACE == 1, RACE == 2]),
        ("y ~ x * sex", [X, MALE, X * MALE]),
        ("y ~ np.log(x) + `z z` + I(Q('z z') ** 2)", [np.log(X), Z, Z**2]),
        ("y ~ center(x) + halved(`z z`)", [X - X.mean(), Z / 2]),
        ("y ~ x + C(shop) + `z z`", [X, *(k == SHOP for k in range(1, 20)), Z]),
        ("y ~ C(race) + log(x) + sex + x:`z z`", [RACE == 2, RACE == 3, np.log(X), MALE, X * Z]),
        (
            "y ~ C(shop // 1) + I(1e9 + 1e3 * x)",
            [*(k == SHOP for k in range(1, 20)), 1e9 + 1e3 * X],
        ),
        ("C(y) ~ x", [X]),
        ("I(y > 0.5) ~ x", [X]),
        ("cbind(y, 1 - y) ~ x", [X]),
        ("y ~ 1", []),
    ],
)
@pytest.mark.parametrize("data", [DATA, pl.DataFrame(COLUMNS)], ids=["pandas", "polars"])
def test_a_formula_gives_the_fit_and_predictions_of_its_design(formula, columns, data):
    design = np.array(columns, float).reshape(-1, 400).T
    result, expected = glm(formula, data=data), glm(design, Y)
    assert_allclose(result.params, expected.params, rtol=1e-9)
    assert_allclose(result.se, expected.se, rtol=1e-9)
    restored = pickle.loads(pickle.dumps(result))
    assert_allclose(restored.predict(DATA.drop(columns="y")[:2]), expected.predict(design[:2]))


@pytest.mark.parametrize("term", ["I(k**2)", "I(k**11)", "k:j", "log(k)", "I(k - 100)"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i8", "f4"])
def test_a_term_does_not_compute_in_the_type_that_stores_its_columns(term, dtype):
    exact = DATA.assign(k=6.0 * SHOP + 1, j=40.0 * RACE)
    result = glm(f"y ~ {term}", data=exact.astype({"k": dtype, "j": dtype}))
    assert_allclose(result.params, glm(f"y ~ {term}", data=exact).params, rtol=1e-12)


def test_whole_numbers_name_their_levels_in_an_interaction():
    assert "x:C(race)[T.2]" in glm("y ~ x * C(race)", data=DATA).names


def test_a_series_of_the_caller_pairs_with_the_rows_of_the_data():
    data = DATA.reset_index(drop=True).sample(frac=1, random_state=0)
    z = data["z z"]
    assert_allclose(glm("y ~ I(x * z)", data=data).params, glm(X * Z, Y).params)
    z = z.sort_index()
    with pytest.raises(ValueError, match="index of z differs"):
        glm("y ~ I(x * z)", data=data)


def test_a_dot_means_every_other_column_and_a_zero_drops_the_intercept():
    assert glm("y ~ .", data=DATA[["x", "y", "sex"]]).names == ["Intercept", "x", "sex[T.m]"]
    assert glm("y ~ 0 + sex", data=DATA).names == ["sex[f]", "sex[m]"]


def test_the_response_keeps_its_labels():
    assert glm("sex ~ x", data=DATA).classes == ["f", "m"]
    assert glm("race ~ x", data=DATA, family="multinomial").classes == [1, 2, 3]


def test_a_variable_of_the_caller_keeps_the_value_it_had_at_the_fit():
    power = 2
    result = glm("y ~ I(x ** power)", data=DATA)
    power = 3  # noqa: F841
    assert_allclose(result.predict(DATA), glm(X**2, Y).predict(X**2))


@pytest.mark.parametrize("term", ["sex", "C(race)", "C(shop)", "C(shop // 10)"])
def test_an_unseen_level_is_an_error_at_predict(term):
    result = glm(f"y ~ {term}", data=DATA)
    with pytest.raises(ValueError, match="in row 0, which the fit did not see"):
        result.predict(DATA.assign(sex="x", race=4, shop=30))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + agee", "uses 'agee'"),
        ("x + sex", "must look like"),
        ("y ~ x +* sex", "cannot be used"),
        ("y ~ unknown(x)", "cannot be used"),
        ("y ~ log(x - 0.5)", r"'log\(x - 0.5\)' is missing"),
        ("y ~ pd.cut(x, [0, 0.3, 0.6])", r"pd.cut.* is missing"),
        ("y ~ I(race ^ 2)", r"with \*\*"),
        ("y ~ unused", "'unused' is missing"),
    ],
)
def test_a_bad_formula_says_why(formula, message):
    with pytest.raises(ValueError, match=message):
        glm(formula, data=DATA)


def test_the_offset_of_a_formula_is_not_counted_twice():
    fit = glm("race ~ x + offset(`z z`)", data=DATA, family="poisson")
    with pytest.raises(ValueError, match="twice"):
        fit.predict(DATA, offset=Z)


def test_a_function_may_map_text_to_numbers():
    score = {"f": 0.5, "m": 2.0}  # noqa: F841
    fit = glm("y ~ I(sex.map(score))", data=DATA)
    assert_allclose(fit.params, glm(np.where(MALE, 2, 0.5)[:, None], Y).params)
