"""lstsq on Dask collections, on a cluster of processes, against the fit in memory."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import client  # noqa: F401
from numpy.testing import assert_allclose

import fastopt

pytestmark = pytest.mark.usefixtures("client")
CUTS = (3, 0, 400, 1, *[50] * 10, 96)


@pytest.fixture
def data(rng):
    a = rng.standard_normal((1000, 6))
    return a, a @ np.arange(1.0, 7) + rng.standard_normal(1000)


def assert_same_fit(fit, expected, rtol=1e-12):
    assert fit.x.dtype == expected.x.dtype
    assert fit.rank == expected.rank
    assert_allclose(fit.x, expected.x, rtol=rtol, strict=True)
    assert_allclose(fit.rss, expected.rss, rtol=rtol, atol=1e-25)
    assert fit.residuals.shape == expected.residuals.shape
    values = expected.singular_values
    assert_allclose(fit.singular_values, values, atol=rtol * values[0])


def test_uneven_and_empty_chunks_cut_differently_take_one_pass(rng, data):
    a, b = data[0], np.column_stack([data[1], data[1] ** 2])
    weights = rng.integers(0, 4, 1000)
    fit = fastopt.lstsq(da.from_array(a, (CUTS, 4)), da.from_array(b, (333, 1)), weights=weights)
    assert_same_fit(fit, fastopt.lstsq(a, b, weights=weights))
    assert fit.passes == 1


def test_chunks_of_unknown_size(data):
    a, b = data
    lazy_a, lazy_b = da.from_array(a, (300, 6)), da.from_array(b, 300)
    fit = fastopt.lstsq(lazy_a[lazy_b > 0], lazy_b[lazy_b > 0])
    assert_same_fit(fit, fastopt.lstsq(a[b > 0], b[b > 0]))


def test_parquet_frames(data, tmp_path):
    frame = pd.DataFrame(data[0], columns=list("abcdef")).assign(one=1, flag=data[1] > 0, y=data[1])
    dd.from_pandas(frame, 4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    expected = fastopt.lstsq(frame.drop(columns="y"), frame.y)
    assert_same_fit(fastopt.lstsq(lazy.drop(columns="y"), lazy.y), expected)


@pytest.mark.parametrize("kind", ["polynomial", "dummies", "huge", "wide", "float32"])
def test_hard_matrices(data, kind):
    a, b = data
    a = {
        "polynomial": np.vander(5 + a[:, 0], 11),
        "dummies": np.column_stack([np.ones(1000), b > 0, b <= 0, 1.7e9 + a[:, 0]]),
        "huge": np.vander(50 + a[:, 0], 4) * 1e200,
        "wide": a[:4],
        "float32": a.astype(np.float32),
    }[kind]
    b = b[: len(a)].astype(a.dtype)
    fit = fastopt.lstsq(da.from_array(a, (len(a) // 3, -1)), b)
    assert_same_fit(fit, fastopt.lstsq(a, b), 1e-6 if kind == "float32" else 1e-12)
    assert fit.passes <= 7  # at most three steps each for x and for a dependency


def test_nan_is_named_by_its_place_in_the_whole(data):
    a, b = data
    a[712, 2] = np.nan
    with pytest.raises(ValueError, match=r"a\[712, 2\] is NaN"):
        fastopt.lstsq(da.from_array(a, (CUTS, 6)), b)
    frame = dd.from_pandas(pd.DataFrame(a, columns=list("uvwxyz")), 3)
    with pytest.raises(ValueError, match="Column 'w' of a is nan"):
        fastopt.lstsq(frame, b)


def test_bad_shapes_are_refused(data):
    a, b = da.from_array(data[0]), data[1]
    with pytest.raises(ValueError, match="b has 999 rows"):
        fastopt.lstsq(a, b[1:])
    with pytest.raises(ValueError, match="a must be 2-D, not 3-D"):
        fastopt.lstsq(a[None], b)
    with pytest.raises(ValueError, match="nothing to fit"):
        fastopt.lstsq(a[:0], b[:0])


def test_a_worker_that_dies_does_not_change_the_answer(data, tmp_path):
    def die_once(block, block_id):
        if block_id[0] == 9 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    a = da.from_array(data[0], (CUTS, 6))
    fit = fastopt.lstsq(a.map_blocks(die_once, meta=data[0]), data[1])
    assert (tmp_path / "died").exists()
    assert (fit.x == fastopt.lstsq(a, data[1]).x).all()
