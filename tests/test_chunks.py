import operator

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastopt
from fastopt.chunks import Chunks

X = np.arange(120.0).reshape(40, 3)
Y = np.arange(40.0) ** 2


@pytest.fixture(autouse=True)
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def of_unknown_size(array, rows):
    lazy = da.from_array(array, (rows, *array.shape[1:]))
    return lazy.map_blocks(np.copy, chunks=((np.nan,) * len(rows), *lazy.chunks[1:]))


def side_by_side(x, y):
    return [np.column_stack([x, y])]


@pytest.mark.parametrize(
    ("x", "y", "passes"),
    [
        (da.from_array(X, (2, 3)), da.from_array(Y, 2), 1),
        (da.from_array(X, ((0, 7, 0, 30, 3, 0), (1, 2))), da.from_array(Y, ((0, 9, 0, 31, 0),)), 1),
        (da.from_array(X, (9, 2)), Y, 1),
        (X.tolist(), da.from_array(Y, 9), 1),
        (of_unknown_size(X, (15, 25)), of_unknown_size(Y, (15, 25)), 1),
        (of_unknown_size(X, (15, 25)), of_unknown_size(Y, (25, 15)), 3),
        (of_unknown_size(X, (15, 25)), Y, 2),
        (dd.from_pandas(pd.DataFrame(X), 3), dd.from_pandas(pd.Series(Y), 7), 2),
    ],
)
def test_rows_line_up_however_they_are_cut(x, y, passes):
    chunks = Chunks(x=x, y=y)
    pieces = chunks.reduce(side_by_side, operator.add)
    np.testing.assert_array_equal(np.vstack(pieces), np.column_stack([X, Y]))
    assert chunks.passes == passes


def test_a_difference_in_length_names_both_arguments():
    with pytest.raises(ValueError, match="y has 39 rows, but x has 40"):
        Chunks(x=of_unknown_size(X, (15, 25)), y=Y[1:])


def test_an_error_in_a_chunk_counts_its_row_from_the_first_chunk():
    def refuse(y):
        if 289 in y:
            raise ValueError(f"y[{list(y).index(289)}] is wrong")

    with pytest.raises(ValueError, match=r"y\[17\] is wrong"):
        Chunks(y=da.from_array(Y, 5)).reduce(refuse, max)


def test_a_task_takes_one_thread_and_gives_the_others_back():
    before = fastopt.get_num_threads()
    assert Chunks(y=da.from_array(Y, 5)).reduce(lambda y: fastopt.get_num_threads(), max) == 1
    assert fastopt.get_num_threads() == before
