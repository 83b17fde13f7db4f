"""Frames of any library, opened as a mapping of columns or, where it is cheaper, as one matrix."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.data.columns import abridged, describe, is_plain_number, read_column

# Up to either size, copying a pandas frame in one call is cheaper than visiting its columns.
SHORT_ROWS = 4000
SHORT_CELLS = 500_000
# Up to this size, converting a whole frame is cheaper than listing its types.
TINY_CELLS = 2000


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


def numeric_types(frame: Any) -> set[Any] | None:
    """The types in a pandas or Polars frame that holds only dense numbers, or else None."""
    if is_pandas(frame) and frame.ndim == 2:
        types = set(frame.dtypes.tolist())
        plain = all(each.kind in "fiub" and not hasattr(each, "fill_value") for each in types)
        return types if plain and frame.columns.is_unique else None
    if hasattr(type(frame), "to_series"):
        kinds = {type(each): each for each in frame.dtypes}
        return set(kinds) if all(map(is_plain_number, kinds.values())) else None
    return None


def as_matrix(frame: Any) -> tuple[Any, list[Any]] | None:
    """A numeric frame as an array or a tuple of columns, with their names, where that is quick."""
    if is_pandas(frame):
        matrix = pandas_matrix(frame) if frame.ndim == 2 else None
        return None if matrix is None else (matrix, np.asarray(frame.columns, object).tolist())
    if numeric_types(frame):
        return tuple([column.to_numpy() for column in frame.get_columns()]), frame.columns
    return None


def pandas_matrix(frame: Any) -> np.ndarray | None:
    # A frame that wraps one array gives a read-only view of it, and any other gives a new array,
    # in which categories that are numbers cannot be told from numbers.
    rows, columns = frame.shape
    values = frame.to_numpy() if rows * columns <= TINY_CELLS else None
    if values is not None and values.dtype.kind in "fiu" and columns:
        wrapped = columns > 1 and not values.flags.writeable and frame.columns.is_unique
        return values if wrapped or numeric_types(frame) else None
    if not (types := numeric_types(frame)):
        return None
    if rows <= SHORT_ROWS or rows * columns <= SHORT_CELLS:
        return frame.to_numpy("f" if types == {np.dtype("f")} else float, na_value=np.nan)
    wrapped = len(types) == 1 < columns and not frame.iloc[:1].to_numpy().flags.writeable
    return frame.to_numpy() if wrapped else None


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
    return read_column([values] if np.isscalar(values) else values, describe(name))
