"""Frames of any library, opened as a mapping of columns or, where it is cheaper, as one matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.columns import abridged, describe, is_plain_number, read_column

# Up to either size, copying a frame in one call is cheaper than visiting its columns.
SHORT_ROWS = 4000
SHORT_CELLS = 500_000


def is_frame(value: Any) -> bool:
    """Whether value is a table of named columns."""
    # The class is asked first, as a lazy Polars frame works to find its columns.
    if hasattr(type(value), "columns"):
        return True
    return isinstance(value, Mapping) and not hasattr(type(value), "tocsr")


def open_frame(frame: Any) -> Mapping[Any, Any]:
    """A frame as a mapping from names to columns, which are not yet read."""
    if isinstance(frame, Mapping):
        return frame
    if hasattr(type(frame), "iloc"):
        if not frame.columns.is_unique:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"The frame has more than one column named {repeated!r}.")
        return frame
    if hasattr(type(frame), "to_series"):
        return frame.to_dict()
    table = require("narwhals").from_native(frame)
    table = table.collect() if hasattr(table, "collect") else table
    return {name: series.to_native() for name, series in table.to_dict().items()}


def count_frame_rows(frame: Any) -> int:
    columns = open_frame(frame)
    return len(frame) if hasattr(frame, "shape") else len(next(iter(columns.values()), ()))


def lone_column(X: Any, unnamed: Any) -> Any:
    """A series, or a vector of text, as a frame of one column. Anything else is unchanged."""
    if hasattr(type(X), "name") and hasattr(type(X), "to_frame"):
        return X.to_frame(unnamed if X.name in (None, "") else X.name)
    vector = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return {unnamed: X} if vector and isinstance(next(iter(X), 0), str) else X


def numeric_columns(frame: Any) -> list[Any] | None:
    """The names of a pandas or Polars frame that holds plain numbers only, or else None.

    Wrapping a frame in narwhals takes longer than a small fit, so this asks the frame itself.
    """
    if hasattr(type(frame), "iloc") and frame.ndim == 2:
        # Listing the types costs most of a small fit.
        kinds = [frame.to_numpy().dtype] if wraps_one_array(frame) else set(frame.dtypes.values)
        if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds):
            return frame.columns.tolist() if frame.columns.is_unique else None
    elif hasattr(type(frame), "to_series") and frame.width:
        return frame.columns if all(map(is_plain_number, frame.dtypes)) else None
    return None


def wraps_one_array(frame: Any) -> bool:
    """Whether this is a pandas frame that `to_numpy` converts at no cost.

    That gives a read-only view where the frame wraps one array, and else a new array.
    """
    if not hasattr(type(frame), "iloc"):
        return False
    rows, columns = frame.shape
    probe = frame if rows * columns <= 5000 else frame.iloc[:1]
    return columns > 1 and not probe.to_numpy().flags.writeable


def to_matrix(frame: Any) -> np.ndarray:
    """A numeric pandas or Polars frame as an array."""
    if hasattr(type(frame), "iloc"):
        return frame.to_numpy()
    # Polars' own conversion wakes its thread pool, which a short frame does not repay.
    return np.array([series.to_numpy() for series in frame.get_columns()]).T


def matrix_columns(frame: Any) -> list[Any] | None:
    """The names of a frame that is best read as one matrix, or else None."""
    names = numeric_columns(frame)
    cheap = names and (is_short(len(frame), len(names)) or wraps_one_array(frame))
    return names if cheap else None


def is_short(rows: int, columns: int) -> bool:
    return rows <= SHORT_ROWS or rows * columns <= SHORT_CELLS


def read_table(frame: Mapping[Any, Any], names: list[Any]) -> dict[Any, Any]:
    """Read the named columns of an opened frame."""
    absent = [name for name in names if name not in frame]
    if absent:
        raise ValueError(
            f"The frame has no column {abridged(absent)}. Its columns are {abridged(list(frame))}."
        )
    return {name: read_feature(frame[name], name) for name in names}


def read_feature(values: Any, name: Any) -> Any:
    if getattr(getattr(values, "dtype", None), "fill_value", None) == 0:  # pandas' sparse column
        rows, entries = values.array.sp_index.indices, values.array.sp_values.astype(float)
        sparse = require("scipy.sparse")
        return sparse.csc_array((entries, rows, [0, len(rows)]), shape=(len(values), 1))
    return read_column(values, describe(name))
