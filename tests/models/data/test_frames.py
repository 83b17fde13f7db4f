"""Data as users hold them give the fit of a design written out by hand, or a clear error."""

import tracemalloc
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastopt import glm

N = 300
RNG = np.random.default_rng(5)
AGE = RNG.integers(20, 60, N)
SMOKER = RNG.random(N) < 0.4
TOWN = RNG.choice(list("abcdefg"), N)
SIZE = RNG.choice(["small", "large", "medium"], N)
Y = 1.0 * (RNG.random(N) < 0.2 + 0.3 * SMOKER + 0.2 * (TOWN < "c"))
COLUMNS = {"age": AGE, "town": TOWN, "smoker": SMOKER, "size": SIZE}
FRAME = pd.DataFrame(COLUMNS)
DESIGN = np.column_stack(
    [AGE, *(k == TOWN for k in "bcdefg"), SMOKER, SIZE == "medium", SIZE == "small"]
).astype(float)
NAMES = [
    "Intercept", "age", *(f"town[T.{k}]" for k in "bcdefg"), "smoker", "size[T.medium]",
    "size[T.small]",
]  # fmt: skip
FRAMES = {
    "pandas": FRAME,
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "arrow types": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "categories": FRAME.astype(
        {"town": pd.CategoricalDtype(list("-abcdefgh")), "size": "category"}
    ),
    "decimals": FRAME.assign(age=[Decimal(int(age)) for age in AGE]),
    "sparse column": FRAME.astype({"smoker": pd.SparseDtype(bool, False)}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast(
        {"town": pl.Categorical, "size": pl.Enum(["large", "medium", "small", "unused"])}
    ),
    "lazy polars": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "arrow dictionary": pa.table(COLUMNS | {"town": pa.array(TOWN).dictionary_encode()}),
    "arrow chunks": pa.table(
        COLUMNS
        | {"town": pa.chunked_array([pa.array(k).dictionary_encode() for k in np.split(TOWN, 50)])}
        | {"size": pa.chunked_array(np.split(SIZE, 50))}
    ),
    "dict": COLUMNS,
}


def assert_same_fit(result, expected):
    assert_allclose(result.params, expected.params, rtol=1e-9)
    assert_allclose(result.se, expected.se, rtol=1e-9)


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same_fit(kind):
    result, expected = glm(FRAMES[kind], Y, cov="HC3"), glm(DESIGN, Y, cov="HC3")
    assert result.names == NAMES
    assert_same_fit(result, expected)
    for new in (FRAMES[kind], FRAME):
        assert_allclose(result.predict(new, interval=0.9), expected.predict(DESIGN, interval=0.9))


@pytest.mark.parametrize("rows", [N, 20 * N])
@pytest.mark.parametrize(
    "types",
    [
        float,
        "f4",
        int,
        object,
        "Int64",
        "double[pyarrow]",
        {"b": bool},
        {"a": "f4", "b": "boolean"},
    ],
    ids=str,
)
def test_numbers_of_any_type_give_the_same_fit_at_any_length(types, rows):
    X, y = np.resize(DESIGN[:, [0, 7, 8]], (rows, 3)), np.resize(Y, rows)
    frame = pd.DataFrame(X, columns=list("abc")).astype(types)
    result, expected = glm(frame, y), glm(X, y)
    assert_same_fit(result, expected)
    assert_allclose(result.predict(frame)[-3:], expected.predict(X[-3:]))


def test_columns_keep_their_order_however_pandas_stores_them():
    frame = pd.concat([pd.DataFrame(DESIGN[:, 1:]), pd.DataFrame({"age": AGE})], axis=1)
    for order in ([0, "age", 1], [8, 7, "age", *range(7)], [2, 0, 1]):
        assert_same_fit(glm(frame[order], Y), glm(frame[order].to_numpy(), Y))


@pytest.mark.parametrize("value", [0.5, -1, 2, 1e-300, 2.0**60])
@pytest.mark.parametrize("row", [0, N - 1])
def test_one_other_value_among_zeros_and_ones_needs_a_family(value, row):
    with pytest.raises(ValueError, match="choose a family"):
        glm(AGE, np.where(np.arange(N) == row, value, Y))


@pytest.mark.parametrize("library", [pd.DataFrame.convert_dtypes, pl.from_pandas])
def test_a_frame_of_numbers_alone_names_or_drops_its_missing_values(library):
    frame = library(pd.DataFrame({"a": DESIGN[:, 1], "b": np.where(AGE[5] == AGE, np.nan, AGE)}))
    with pytest.raises(ValueError, match=f"'b' is missing .* row {np.argmax(AGE[5] == AGE)}"):
        glm(frame, Y)
    kept = AGE[5] != AGE
    assert_same_fit(glm(frame, Y, missing="drop"), glm(DESIGN[kept][:, [1, 0]], Y[kept]))


def test_a_dictionary_of_single_values_is_one_row():
    result = glm(FRAME, Y)
    assert_allclose(result.predict(FRAME.iloc[4].to_dict()), result.predict(FRAME[4:5]))


@pytest.mark.parametrize("rows", [N, 1000 * N])
@pytest.mark.parametrize("library", [pd, pl])
def test_numeric_columns_match_by_name_at_predict(library, rows):
    a, b, y = np.resize(AGE, rows), np.resize(SMOKER, rows).astype(np.float32), np.resize(Y, rows)
    result = glm(library.DataFrame({"a": a, "b": b}), library.Series(y))
    expected = glm(np.column_stack([a, b]), y).predict([[30, 1]])
    assert_allclose(result.predict(library.DataFrame({"b": [1], "c": ["?"], "a": [30]})), expected)
    assert_allclose(result.predict(library.DataFrame({"b": [1], "a": [30]})), expected)
    assert_allclose(result.predict([[30, 1]]), expected)
    with pytest.raises(ValueError, match="no column 'b'"):
        result.predict(library.DataFrame({"a": [30], "B": [1]}))


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_gives_the_dense_fit(make):
    result, expected = glm(make(DESIGN), Y, cov="HC2"), glm(DESIGN, Y, cov="HC2")
    assert_same_fit(result, expected)
    assert_allclose(result.predict(make(DESIGN)), expected.predict(DESIGN))
    assert_allclose(result.predict(DESIGN), expected.predict(make(DESIGN)))


def test_categories_that_are_numbers_stay_categories():
    frame = pd.DataFrame({"a": AGE % 2, "b": AGE % 3})
    assert glm(frame.astype({"b": "category"}), Y).names[1:] == ["a", "b[T.1]", "b[T.2]"]
    assert glm(pa.table(frame.astype({"b": "category"})), Y).names[2:] == ["b[T.1]", "b[T.2]"]
    assert glm(frame.astype("category"), Y).names[1:] == ["a[T.1]", "b[T.1]", "b[T.2]"]
    assert glm(frame[["b"]].astype("category"), Y).names[1:] == ["b[T.1]", "b[T.2]"]


def test_one_column_needs_no_frame_and_no_column_is_needed():
    for size in (SIZE, SIZE.tolist(), pd.Series(SIZE), pl.Series("size", SIZE)):
        assert_allclose(glm(size, Y).predict(["small"]), Y[SIZE == "small"].mean())
    assert_allclose(glm({"y": Y}, "y").predict(FRAME[:2]), [Y.mean()] * 2)


def test_none_is_missing_in_a_list_of_rows():
    result = glm([[None], [0], [1], [2]], [9, 1, 3, 5], "gaussian", missing="drop")
    assert_allclose(result.params, [1, 2])


def test_cluster_labels_that_are_large_integers_stay_apart():
    assert glm(DESIGN, Y, groups=2**60 + AGE.astype(object)).clusters == len(set(AGE))


def test_a_declared_order_of_levels_sets_the_base():
    order = ["small", "medium", "large"]
    ordered = pd.Series(pd.Categorical(SIZE, order, ordered=True))
    arrow = pa.array(ordered)
    for size in (
        ordered,
        pl.Series(SIZE, dtype=pl.Enum(order)),
        arrow,
        pd.array(arrow, pd.ArrowDtype(arrow.type)),
    ):
        assert glm({"size": size}, Y).names == ["Intercept", "size[T.medium]", "size[T.large]"]


def test_without_an_intercept_the_first_categorical_column_keeps_every_level():
    result = glm(FRAME[["size"]], Y, intercept=False)
    assert result.names == ["size[large]", "size[medium]", "size[small]"]
    shares = [Y[level == SIZE].mean() for level in ("large", "medium", "small")]
    assert_allclose(1 / (1 + np.exp(-result.params)), shares)


@pytest.mark.parametrize("formula", [False, True])
def test_a_column_with_many_levels_is_never_made_dense(rng, formula):
    frame = pd.DataFrame({"shop": pd.Categorical(rng.integers(400, size=40_000))})
    frame["y"] = rng.poisson(5, len(frame))
    model = ("y ~ shop", frame) if formula else (frame, "y")
    glm(*model[:1], frame[:50] if formula else "y", "gaussian")  # imports are not the fit's memory
    tracemalloc.start()
    result = glm(*model, "poisson")
    fitted = result.predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 400 * 8 / 4
    assert_allclose(fitted, frame.groupby("shop").y.transform("mean"))


@pytest.mark.parametrize(
    ("labels", "modelled"),
    [
        (np.where(Y, "yes", "no"), "yes"),
        (np.where(Y, "yes", "no").tolist(), "yes"),
        (pl.Series(np.where(Y, "yes", "no")), "yes"),
        (pd.Series(pd.Categorical(np.where(Y, "ill", "well"), ["well", "unsure", "ill"])), "ill"),
        (pd.DataFrame({"y": pd.Categorical(np.where(Y, "ill", "well"), ["well", "ill"])}), "ill"),
        (Y == 1, True),
        (pd.Series(Y == 1, dtype="boolean"), True),
        (2 * Y.astype(int) - 1, 1),
        (Y[:, None] + 1, 2.0),
        (pd.DataFrame({"y": np.where(Y, "yes", "no")}), "yes"),
    ],
)
@pytest.mark.parametrize("family", [None, "binomial"])
def test_any_two_labels_work_and_the_summary_says_which_is_modelled(labels, modelled, family):
    result = glm(DESIGN, labels, family)
    assert_same_fit(result, glm(DESIGN, Y))
    assert f"probability of {modelled!r}" in result.summary()


def test_two_proportions_are_not_taken_for_labels_when_the_family_is_given():
    result = glm([0, 1], [0.25, 0.75], "binomial", weights=[8, 8])
    assert_allclose(result.params, [-np.log(3), np.log(9)])
    assert_same_fit(glm([0, 1], [[2, 6], [6, 2]], "binomial"), result)


def test_multinomial_labels_name_the_rows():
    result = glm(FRAME[["smoker"]], SIZE, "multinomial")
    assert result.classes == ["large", "medium", "small"]
    shares = pd.crosstab(SMOKER, SIZE, normalize="index")
    assert_allclose(result.predict({"smoker": [False, True]}), shares)
    assert "small: smoker" in result.summary()


def test_vectors_may_name_columns_of_the_frame():
    frame = FRAME.assign(y=Y, w=1 + AGE % 3, o=AGE % 2 / 4)
    result = glm(frame, "y", weights="w", offset="o")
    expected = glm(DESIGN, Y, weights=frame.w, offset=frame.o)
    assert_same_fit(result, expected)
    assert_allclose(result.predict(frame), expected.predict(DESIGN, offset=frame.o))


def test_a_lazy_frame_is_run_once_so_that_its_columns_stay_in_line():
    lazy = pl.LazyFrame(COLUMNS | {"y": Y})
    shuffled = lazy.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True))
    assert_same_fit(glm(shuffled, "y"), glm(DESIGN, Y))


def test_an_offset_left_out_at_predict_is_an_error():
    result = glm(SMOKER, AGE, "poisson", offset=np.full(N, np.log(2)))
    with pytest.raises(ValueError, match="fitted with an offset"):
        result.predict([0])
    assert_allclose(result.predict([0], offset=0), AGE[~SMOKER].mean() / 2)


@pytest.mark.parametrize("column", [*COLUMNS, "y", "w"])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("formula", [False, True])
def test_a_missing_value_is_an_error_unless_it_is_to_be_dropped(column, library, formula):
    frame = FRAME.assign(y=np.where(Y, "yes", "no"), w=1 + AGE % 3).convert_dtypes()
    frame.loc[7, column] = None
    clean = frame.dropna()
    frame = library(frame)
    model = ("y ~ age + town + smoker + size", frame) if formula else (frame, "y")
    name = "weights" if column == "w" else column
    with pytest.raises(ValueError, match=rf"{name}\b.*\b7\b"):
        glm(*model, weights="w")
    result = glm(*model, weights="w", missing="drop")
    assert_same_fit(result, glm(clean, "y", weights="w"))
    assert "1 dropped" in result.summary()


@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
def test_an_error_after_dropping_names_the_original_row(make):
    X = DESIGN.copy()
    X[2, 0], X[9, 3] = np.nan, np.inf
    with pytest.raises(ValueError, match=r"X\[9, 3\] is infinite"):
        glm(make(X), Y, missing="drop")


@pytest.mark.parametrize("name", ["y", "weights", "offset", "groups"])
def test_an_index_that_disagrees_is_an_error(name):
    vectors = {"y": pd.Series(Y), name: pd.Series(Y).sample(frac=1, random_state=0)}
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        glm(FRAME, **vectors)
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        glm(dict(FRAME.items()), **vectors)


def test_series_must_agree_with_each_other_where_x_has_no_index():
    y, shuffled = pd.Series(Y), FRAME.age.sample(frac=1, random_state=0)
    for call in (
        lambda: glm(DESIGN, y, weights=shuffled),
        lambda: glm(DESIGN, y).cov(groups=shuffled),
        lambda: glm({"smoker": FRAME.smoker, "age": shuffled}, Y),
    ):
        with pytest.raises(ValueError, match="index of .* differs"):
            call()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: glm(FRAME, AGE), ValueError, "choose a family"),
        (lambda: glm(FRAME, SIZE, "binomial"), ValueError, "multinomial"),
        (lambda: glm(FRAME, np.sin(range(N)), "multinomial"), ValueError, "not classes"),
        (lambda: glm(FRAME, SIZE, "poisson"), TypeError, "needs numbers"),
        (lambda: glm(FRAME, [*AGE[1:].astype(str), "n.a."], "poisson"), TypeError, ": 'n.a.', "),
        (lambda: glm(FRAME, ["yes"] * N), ValueError, "two classes"),
        (lambda: glm(FRAME, np.r_[Y[1:], 2], "binomial"), ValueError, r"y\[299\]"),
        (lambda: glm(FRAME, np.r_[np.inf, Y[1:] + 1]), ValueError, "y is infinite"),
        (lambda: glm(FRAME, Y[1:]), ValueError, "X has 300 rows"),
        (lambda: glm(FRAME[:0], Y[:0]), ValueError, "no rows"),
        (lambda: glm(FRAME), TypeError, "Give the response"),
        (lambda: glm(FRAME, "Y"), ValueError, "not among the columns"),
        (lambda: glm(FRAME, Y, missing="omit"), ValueError, "missing must be"),
        (lambda: glm(FRAME, np.ma.masked_equal(Y, 0)), TypeError, "masked"),
        (lambda: glm(np.ma.masked_equal(DESIGN, 0), Y, missing="drop"), TypeError, "masked"),
        (lambda: glm(FRAME[["age", "age"]], Y), ValueError, "more than one column"),
        (lambda: glm(FRAME.assign(day=pd.Timestamp(0)), Y), TypeError, "'day' has the type"),
        (lambda: glm(FRAME.assign(t=pd.Timestamp(0, tz="UTC")), Y), TypeError, "'t' has the type"),
        (
            lambda: glm({"t": [timedelta(k % 3) for k in range(N)]}, Y),
            TypeError,
            "'t' has the type",
        ),
        (lambda: glm(FRAME.assign(v=[[1]] * N), Y), TypeError, "'v' must hold one"),
        (lambda: glm(pa.table([AGE, AGE], ["a", "a"]), Y), ValueError, "more than one column"),
        (lambda: glm(pl.DataFrame({"v": [[1, 2]] * N}), Y), TypeError, "'v' has the type List"),
        (lambda: glm(FRAME.age, Y).predict(FRAME.smoker), ValueError, "no column 'age'"),
        (lambda: glm(FRAME.assign(v=[1.5, "n/a"] * 150), Y), TypeError, "'v' mixes numbers"),
        (lambda: glm(FRAME, Y).predict(FRAME.assign(town="z")), ValueError, "level 'z' in row 0"),
        (lambda: glm(FRAME, Y).predict(FRAME.assign(age="old")), TypeError, "'age' holds text"),
        (lambda: glm(FRAME, Y).predict(FRAME.assign(age=np.nan)), ValueError, "'age' is missing"),
        (lambda: glm(FRAME, Y).predict(DESIGN), TypeError, "must be a frame"),
        (lambda: glm(DESIGN, Y).predict(DESIGN[:, 1:]), ValueError, "fitted to 10"),
    ],
)
def test_bad_data_get_an_error_that_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_single_value_in_a_dictionary_serves_every_row():
    fit, new = glm(FRAME, Y), {"age": [30, 50], "town": "b", "smoker": True, "size": "small"}
    assert_allclose(fit.predict(new), fit.predict(pd.DataFrame(new)))
    with pytest.raises(ValueError, match="'town' has 3 rows, but 'age' has 2"):
        fit.predict(new | {"town": list("abc")})


def test_groups_are_refused_once_the_frame_has_been_sorted():
    frame = FRAME.copy()
    fit = glm(frame, Y)
    expected = fit.cov(groups=TOWN)
    frame["shop"] = TOWN
    assert_allclose(fit.cov(groups=frame.shop), expected)
    frame.sort_values("age", inplace=True, ignore_index=True)
    with pytest.raises(ValueError, match="changed since the fit"):
        fit.cov(groups=frame.shop)
