"""Frames of any library, opened as a mapping of columns or, where it is cheaper, as one matrix."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.data.columns import abridged, describe, is_plain_number, read_column

# Visiting a column of a pandas frame costs as much as copying this many rows of it.
SHORT_ROWS = 1000


def is_frame(value: Any) -> bool:
    """Whether value is a table of named columns."""
    # The class is asked first, as a lazy Polars frame works to find its columns.
    if hasattr(type(value), "columns"):
        return True
    return isinstance(value, Mapping) and not hasattr(type(value), "tocsr")


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def require_same_index(values: Any, name: str, other: Any, other_name: str) -> None:
    """Pairing by position and pairing by label both have their users, so neither is assumed."""
    if not values.index.equals(other.index) and len(values) == len(other):
        raise ValueError(
            f"The index of {name} differs from that of {other_name}, so their rows may not "
            f"correspond. Pass {name}.loc[{other_name}.index] to pair them by label, or "
            f"{name}.to_numpy() by position."
        )


def collected(frame: Any) -> Any:
    """A lazy Polars frame, run once: its rows may come in another order each time."""
    lazy = type(frame) is not np.ndarray and hasattr(type(frame), "collect")
    return frame.collect() if lazy else frame


def open_frame(frame: Any) -> Mapping[Any, Any]:
    """A frame as a mapping from names to columns, which are not yet read."""
    if is_pandas(frame):
        if not frame.columns.is_unique:
            require_distinct(frame.columns.tolist())
        return frame
    if isinstance(frame, Mapping):
        series = [(f"X[{name!r}]", column) for name, column in frame.items() if is_pandas(column)]
        for name, column in series[1:]:
            require_same_index(column, name, series[0][1], series[0][0])
        return frame
    if hasattr(type(frame), "to_series"):
        return frame.to_dict()
    if hasattr(type(frame), "column_names"):
        require_distinct(frame.column_names)
        return dict(zip(frame.column_names, frame.columns, strict=True))
    raise TypeError(f"Convert the {type(frame).__name__} to a pandas, Polars or Arrow frame.")


def require_distinct(names: list[Any]) -> None:
    if repeated := [name for name, count in Counter(map(repr, names)).items() if count > 1]:
        raise ValueError(f"The frame has more than one column named {repeated[0]}.")


def count_frame_rows(frame: Any) -> int:
    columns = open_frame(frame)
    return len(frame) if hasattr(frame, "shape") else len(next(iter(columns.values()), ()))


def lone_column(X: Any, unnamed: Any) -> Any:
    """A series, or a vector of text, as a frame of one column. Anything else is unchanged."""
    if hasattr(type(X), "name") and hasattr(type(X), "to_frame"):
        return X.to_frame(unnamed if X.name in (None, "") else X.name)
    vector = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return {unnamed: X} if vector and isinstance(next(iter(X), 0), str) else X


def as_matrix(frame: Any) -> tuple[Any, list[Any]] | None:
    """A pandas or Polars frame of dense numbers, as an array or a tuple of columns, with names."""
    if is_pandas(frame):
        return pandas_matrix(frame) if frame.ndim == 2 else None
    if hasattr(type(frame), "to_series"):
        kinds = {type(each): each for each in frame.dtypes}
        if kinds and all(map(is_plain_number, kinds.values())):
            return tuple([column.to_numpy() for column in frame.get_columns()]), frame.columns
    return None


def pandas_matrix(frame: Any) -> tuple[Any, list[Any]] | None:
    # pandas' public ways to the types and columns make a Series of each, and outlast a small fit.
    try:
        blocks, arrays = frame._mgr.blocks, frame._iter_column_arrays()
    except AttributeError:
        return None  # the frame is then read as one with text is
    nullable = False
    for block in blocks:
        dtype = block.values.dtype
        if dtype.kind not in "fiub" or hasattr(dtype, "fill_value"):
            return None
        nullable |= not isinstance(dtype, np.dtype)
    if not blocks or not (columns := frame.columns).is_unique:
        return None
    in_arrow = getattr(columns.dtype, "storage", None) == "pyarrow"
    names = columns.array.__arrow_array__().to_pylist() if in_arrow else columns.tolist()
    if nullable:
        return tuple(map(read_column, arrays, names)), names
    if len(blocks) == 1:
        return frame.to_numpy(), names
    if len(names) > 4 * len(blocks) and len(frame) < SHORT_ROWS:
        return frame.to_numpy(float), names
    return tuple(arrays), names


def read_table(frame: Mapping[Any, Any], names: list[Any]) -> dict[Any, Any]:
    """Read the named columns of an opened frame. A single value serves every row."""
    absent = [name for name in names if name not in frame]
    if absent:
        raise ValueError(
            f"The frame has no column {abridged(absent)}. Its columns are {abridged(list(frame))}."
        )
    given = {name: frame[name] for name in names}
    table = {name: read_feature(v, name) for name, v in given.items() if not np.isscalar(v)}
    rows = next(iter(table.values())).shape[0] if table else 1
    for name, column in table.items():
        if column.shape[0] != rows:
            first = next(iter(table))
            raise ValueError(
                f"{describe(name)} has {column.shape[0]} rows, but {first!r} has {rows}."
            )
    return {k: table[k] if k in table else read_feature([v] * rows, k) for k, v in given.items()}


def read_feature(values: Any, name: Any) -> Any:
    if getattr(getattr(values, "dtype", None), "fill_value", None) == 0:  # pandas' sparse column
        rows, entries = values.array.sp_index.indices, values.array.sp_values.astype(float)
        sparse = require("scipy.sparse")
        return sparse.csc_array((entries, rows, [0, len(rows)]), shape=(len(values), 1))
    column = read_column(values, describe(name))
    if len(column.shape) != 1:
        raise ValueError(f"{describe(name)} must be a list or array with one value for each row.")
    return column
