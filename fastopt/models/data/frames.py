"""Frames of any library, opened as a mapping of columns or, where it is cheaper, as one matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.data.columns import abridged, describe, is_plain_number, read_column

# Up to either size, copying a frame in one call is cheaper than visiting its columns.
SHORT_ROWS = 4000
SHORT_CELLS = 500_000
# Up to this size, converting a whole frame is cheaper than cutting off a row to try.
TINY_CELLS = 2000


def is_frame(value: Any) -> bool:
    """Whether value is a table of named columns."""
    # The class is asked first, as a lazy Polars frame works to find its columns.
    if hasattr(type(value), "columns"):
        return True
    return isinstance(value, Mapping) and not hasattr(type(value), "tocsr")


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def collected(frame: Any) -> Any:
    """A lazy Polars frame, run once: its rows may come in another order each time."""
    return frame.collect() if hasattr(type(frame), "collect") else frame


def open_frame(frame: Any) -> Mapping[Any, Any]:
    """A frame as a mapping from names to columns, which are not yet read."""
    if isinstance(frame, Mapping):
        return frame
    if is_pandas(frame):
        if not frame.columns.is_unique:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"The frame has more than one column named {repeated!r}.")
        return frame
    if hasattr(type(frame), "to_series"):
        return frame.to_dict()
    table = require("narwhals").from_native(frame, eager_only=True)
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
    if is_pandas(frame) and frame.ndim == 2:
        plain = all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(frame.dtypes.values))
        return frame.columns.tolist() if plain and frame.columns.is_unique else None
    if hasattr(type(frame), "to_series") and all(map(is_plain_number, frame.dtypes)):
        return frame.columns
    return None


def as_matrix(frame: Any) -> tuple[np.ndarray, list[Any]] | None:
    """A numeric frame as one array with its names, if that is cheaper than visiting its columns."""
    pandas = is_pandas(frame) and frame.ndim == 2
    if not pandas and not hasattr(type(frame), "to_series"):
        return None
    rows, columns = frame.shape
    short = rows <= SHORT_ROWS or rows * columns <= SHORT_CELLS
    if not pandas:
        # Polars' own conversion wakes its thread pool, which a short frame does not repay.
        names = numeric_columns(frame) if short else None
        return (np.array([c.to_numpy() for c in frame.get_columns()]).T, names) if names else None

    # A frame that wraps one array gives a read-only view of it, and any other gives a new array.
    # That spares listing the types, which costs most of a small fit.
    values = (frame if rows * columns <= TINY_CELLS else frame.iloc[:1]).to_numpy()
    if values.dtype.kind not in "fiu" or not frame.columns.is_unique:
        return None
    if columns > 1 and not values.flags.writeable:
        names = frame.columns.tolist()
    else:
        names = numeric_columns(frame) if short else None
    return (values if len(values) == rows else frame.to_numpy(), names) if names else None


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
