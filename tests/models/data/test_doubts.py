"""A column that looks like a misread file gets a warning, and a clean one gets none."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastopt import glm

Y = np.random.default_rng(0).normal(size=24)
MISREAD = [
    (["1,5", "2,25", "3,0"], "numbers or dates as text"),
    (["1.5", "n.a.", "2.5", "4"], "numbers or dates as text, such as .*n.a."),
    (["$1,200", "$90", "($15)"], "numbers or dates as text"),
    (["2020-01-31", "2020-02-29"], "numbers or dates as text"),
    (["north", "North", "south"], "both 'North' and 'north'"),
    (["north", "north ", "south"], "both 'north' and 'north '"),
    (["St", "St.", "Rd"], "both 'St' and 'St.'"),
    (["K\u00f6ln", "Ko\u0308ln"], r"both 'Ko\\u0308ln' and 'K\\xf6ln'"),
    (["Ulm", "\uff35lm"], "both 'Ulm' and"),
    (["Ulm", "\ufeffUlm"], "both 'Ulm' and"),
    (["north", " ", "south"], "blank level"),
]


def filled(levels):
    return levels * (len(Y) // len(levels))


def quietly(*arguments, **keywords):
    with warnings.catch_warnings(action="error"):
        return glm(*arguments, family="gaussian", **keywords)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(("levels", "message"), MISREAD)
def test_text_that_looks_misread_warns_at_the_line_of_the_call(make, levels, message):
    with pytest.warns(UserWarning, match=f"'x'.*{message}") as caught:
        glm(make({"x": filled(levels)}), Y, "gaussian")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("levels", [levels for levels, _ in MISREAD])
def test_declared_categories_are_not_in_doubt(levels):
    fit = quietly(pd.DataFrame({"x": pd.Categorical(filled(levels))}), Y)
    means = Y.reshape(-1, len(levels)).mean(axis=0)
    assert_allclose(fit.predict({"x": levels}), means)


@pytest.mark.parametrize("levels", [["01", "02", "10"], ["a", "b"], ["0-9", "10-19", "20+"]])
def test_codes_and_labels_are_not_in_doubt(levels):
    assert len(quietly({"x": filled(levels)}, Y).params) == len(levels)


def test_a_formula_may_say_that_numbers_are_levels():
    data = pd.DataFrame({"x": filled(["1.5", "2.5"]), "y": Y})
    assert len(quietly("y ~ C(x)", data=data).params) == 2
    with pytest.warns(UserWarning, match="numbers or dates as text"):
        glm("y ~ x", data=data, family="gaussian")


def test_labels_of_the_response_that_differ_only_in_spelling_warn():
    with pytest.warns(UserWarning, match="y has both 'Yes' and 'yes'"):
        glm({"x": Y}, filled(["yes", "no", "Yes"]), "multinomial")


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_row_labels_that_came_with_a_file_warn(read):
    text = pd.DataFrame({"x": Y**2}).to_csv()
    with pytest.warns(UserWarning, match="row labels"):
        glm(read(io.StringIO(text)), Y, "gaussian")
