"""Fits on a real cluster of worker processes match the fits in memory."""

import contextlib
import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import client  # noqa: F401
from numpy.testing import assert_allclose
from scipy import sparse

from fastopt import ConvergenceWarning, NegativeBinomial, Status, glm
from fastopt.models.data import survey

pytestmark = pytest.mark.usefixtures("client")

N = 3000
RNG = np.random.default_rng(3)
X = RNG.normal(size=(N, 4)) * [1, 3600, 1e-6, 1] + [0, 1.7e9, 0, 0]
ETA = 0.8 * X[:, 0] - 0.4 * X[:, 3]
Y = 1.0 * (RNG.logistic(size=N) < ETA)
COUNTS = RNG.poisson(np.exp(ETA) * RNG.gamma(2, 0.5, N))
WEIGHTS, OFFSET, GROUPS = RNG.random(N), RNG.random(N), RNG.integers(30, size=N)
TOWN = np.sort(RNG.choice(list("abcdefg"), N))[::-1]
FRAME = pd.DataFrame(
    {"x": X[:, 0], "town": TOWN, "k": GROUPS // 10, "y": np.where(Y, "yes", "no"), "w": WEIGHTS}
)


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """Keep the sample far smaller than the data, as it is in real use."""
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 400)


def lazy(array, rows=1000):
    return da.from_array(array, (rows, *array.shape[1:]))


def assert_same_fit(result, expected):
    assert (result.status, result.names) == (expected.status, expected.names)
    for name in ("params", "se", "deviance", "null_deviance", "aic", "nobs"):
        assert_allclose(getattr(result, name), getattr(expected, name), rtol=1e-8, err_msg=name)


def by_label():
    order = Y.argsort()
    return lazy(X[order], 500), lazy(Y[order], 500)


def filtered():
    padded = lazy(np.vstack([X, np.full((1100, 4), -1.0)]))
    keep = padded[:, 1] > 0
    return padded[keep], lazy(np.r_[Y, np.zeros(1100)])[keep]


@pytest.mark.parametrize(
    "make",
    [
        lambda: (lazy(X, (0, 7, 2000, 0, 993)), lazy(Y, (0, 7, 2000, 0, 993))),
        lambda: (da.from_array(X, (1500, 3)), lazy(Y, 700)),
        lambda: (lazy(X), Y),
        lambda: (X, lazy(Y)),
        filtered,
        by_label,
    ],
    ids=["uneven", "by columns", "local y", "local X", "unknown sizes", "sorted by label"],
)
def test_any_chunking_gives_the_same_fit_in_few_passes(make):
    result = glm(*make())
    assert_same_fit(result, glm(X, Y))
    assert result.passes <= 7


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {"link": "probit", "weights": WEIGHTS, "cov": "HC3"}),
        (Y, {"firth": True}),
        (Y, {"l2": 30, "l1": 20}),
        (COUNTS, {"family": "poisson", "offset": OFFSET, "groups": GROUPS, "cov": "HC1"}),
        (COUNTS, {"family": NegativeBinomial()}),
        (COUNTS + 1, {"family": "gamma", "link": "log", "l2": 5}),
        (COUNTS.clip(0, 2), {"family": "multinomial"}),
    ],
    ids=["probit", "firth", "elastic net", "clusters", "negative binomial", "gamma", "multinomial"],
)
def test_every_kind_of_model_gives_the_same_fit(y, options):
    chunked = {k: lazy(v, 1500) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    assert_same_fit(glm(lazy(X, 1500), lazy(y, 1500), **chunked), glm(X, y, **options))


def test_many_numeric_chunks_need_no_survey_but_still_name_a_bad_row():
    result = glm(lazy(X, 250), lazy(Y, 250))
    assert_same_fit(result, glm(X, Y))
    assert result.passes <= 5
    holed = np.where(np.arange(N)[:, None] >= 2750, np.nan, X)
    with pytest.raises(ValueError, match=r"X\[2(7[5-9]|[89]\d)\d, 0\] is missing"):
        glm(lazy(holed, 250), lazy(Y, 250))


def test_weights_that_are_zero_in_most_chunks():
    weights = 1.0 * (np.arange(N) // 100 == 6)
    result = glm(lazy(X, 250), lazy(Y, 250), weights=lazy(weights, 250))
    assert_same_fit(result, glm(X, Y, weights=weights))


def test_sparse_chunks_give_the_same_fit():
    dummies = 1.0 * (GROUPS[:, None] == np.arange(1, 30))
    assert_same_fit(glm(lazy(dummies).map_blocks(sparse.csr_matrix), lazy(Y)), glm(dummies, Y))


def test_aliasing_is_judged_on_all_rows_and_not_on_the_sample():
    rare = np.isin(np.arange(N), [*np.flatnonzero(Y)[50:52], np.flatnonzero(1 - Y)[50]])
    design = np.column_stack([X, X[:, 0] - X[:, 3], rare])
    result = glm(lazy(design), lazy(Y))
    assert result.aliased == ["x4"]
    assert_same_fit(result, glm(design, Y))


def test_separation_is_found():
    design = np.column_stack([X[:, 0], Y * (np.arange(N) % 500 < 3)])
    with pytest.warns(ConvergenceWarning, match="separated"):
        result = glm(lazy(design, 1500), lazy(Y, 1500))
    assert (result.status, result.separated) == (Status.SEPARATED, ["x1"])


def test_parquet_files_whose_levels_differ(tmp_path):
    for k, rows in enumerate([slice(0, 500), slice(500, 2100), slice(2100, N)]):
        FRAME[rows].astype({"town": "category"}).to_parquet(tmp_path / f"{k}.parquet")
    frame, columns = dd.read_parquet(tmp_path), ["x", "town"]
    expected = glm(FRAME[columns], FRAME.y)
    result = glm(frame[columns], frame.y)
    assert_same_fit(result, expected)
    assert_allclose(result.predict(frame).compute(), expected.predict(FRAME))
    assert_allclose(result.cov(groups=frame.k), expected.cov(groups=FRAME.k), rtol=1e-7)

    options = {"X": "y ~ x * C(k) + town", "weights": "w", "groups": "town"}
    assert_same_fit(glm(data=frame, **options), glm(data=FRAME, **options))
    later = [glm("y ~ x", data=data).cov(groups="town") for data in (frame, FRAME)]
    assert_allclose(*later, rtol=1e-7)


def test_a_nan_in_one_chunk_names_its_column_and_row_or_is_dropped():
    holed = FRAME.assign(x=FRAME.x.where(FRAME.index != 2345))
    frame = dd.from_pandas(holed, 3)
    with pytest.raises(ValueError, match="'x' is missing .* row 2345"):
        glm(frame, "y")
    result = glm(frame, "y", missing="drop")
    assert_same_fit(result, glm(holed.dropna(), "y"))
    assert result.dropped == 1
    with pytest.raises(ValueError, match=r"y\[1234\] is -1"):
        glm(lazy(X), lazy(np.where(np.arange(N) == 1234, -1, COUNTS)), "poisson")


@pytest.mark.parametrize("term", ["center(x)", "I(x - x.mean())"])
def test_a_term_that_needs_all_rows_at_once_is_refused(term):
    with pytest.raises(ValueError, match="all rows at once"):
        glm(f"y ~ {term}", data=dd.from_pandas(FRAME, 2))


def test_predict_is_lazy():
    result = glm(X, COUNTS, "poisson", offset=OFFSET)
    with dask.config.set(scheduler=pytest.fail):
        predictions = result.predict(lazy(X), offset=lazy(OFFSET, 700), interval=0.9)
    assert_allclose(dask.compute(*predictions), result.predict(X, offset=OFFSET, interval=0.9))


def test_a_memory_map_gives_the_same_bits(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert (glm(mapped, Y).params == glm(X, Y).params).all()


def test_killing_a_worker_in_the_middle_of_a_fit_changes_nothing(client, tmp_path):  # noqa: F811
    log = tmp_path / "reads"

    def read(block):
        with log.open("ab") as file:
            file.write(b".")
        if log.stat().st_size >= 14:  # in the third pass over six chunks
            with contextlib.suppress(FileExistsError):
                (tmp_path / "killed").mkdir()
                os._exit(1)
        return block

    before = set(client.run(os.getpid).values())
    chunked = lazy(X, 500).persist().map_blocks(read, meta=X[:0])
    result = glm(chunked, lazy(Y, 500))
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before
    assert (result.params == glm(lazy(X, 500), lazy(Y, 500)).params).all()
    assert_same_fit(result, glm(X, Y))


def test_a_stray_proportion_needs_a_family_as_it_does_in_memory():
    y = Y.copy()
    y[1300] = 0.5
    with pytest.raises(ValueError, match="choose a family"):
        glm(X, y)
    with pytest.raises(ValueError, match=r"0\.5 in row 1300.*choose a family"):
        glm(lazy(X, 250), lazy(y, 250))
    assert_same_fit(glm(lazy(X, 250), lazy(y, 250), "binomial"), glm(X, y, "binomial"))


def test_a_missing_label_in_a_list_beside_dask_is_not_a_class():
    labels = [np.nan, *FRAME.y[1:]]
    assert_same_fit(glm(lazy(X), labels, missing="drop"), glm(X[1:], Y[1:]))
