"""From a user's columns to the columns of the model, in the same way at the fit and ever after.

An encoder remembers names and levels, and no data. A categorical column becomes one indicator for
each level after the first, as in R.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from _fastopt.arrays import as_real
from fastopt.models.data.blocks import Blocks, Indicators
from fastopt.models.data.columns import Categories, abridged, categorise, describe
from fastopt.models.data.frames import (
    as_matrix,
    count_frame_rows,
    is_frame,
    lone_column,
    open_frame,
    read_table,
)

# Up to this many indicators, dense columns are as fast as codes and about as small.
DENSE_INDICATORS = 3


class ArrayEncoder:
    """Numeric columns, known by position."""

    def __init__(self, width: int) -> None:
        self.width = width

    @property
    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.width)]

    def transform(self, X: Any) -> Any:
        """The model's columns for new rows: an array, a tuple of columns, or `Blocks`."""
        return read_matrix(X, self.width)


class FrameEncoder:
    """Columns known by name. `levels` holds those of the categorical ones."""

    def __init__(self, columns: list[Any], levels: dict[Any, list[Any]], intercept: bool) -> None:
        self.columns = columns
        self.levels = levels
        self.intercept = intercept

    @classmethod
    def learn(cls, table: Mapping[Any, Any], intercept: bool) -> "FrameEncoder":
        levels = {k: v.used_levels() for k, v in table.items() if isinstance(v, Categories)}
        return cls(list(table), levels, intercept)

    @property
    def names(self) -> list[str]:
        return [name for column in self.columns for name in self.names_of(column)]

    def names_of(self, column: Any) -> list[str]:
        if column not in self.levels:
            return [str(column)]
        if self._has_base(column):
            return [f"{column}[T.{level}]" for level in self.levels[column][1:]]
        return [f"{column}[{level}]" for level in self.levels[column]]

    def transform(self, X: Any) -> Any:
        """The model's columns for new rows: an array, a tuple of columns, or `Blocks`."""
        if len(self.columns) == 1:
            X = lone_column(X, self.columns[0])
        if is_frame(X):
            if not self.columns:
                return np.empty((count_frame_rows(X), 0))
            if not self.levels and (whole := as_matrix(X)) and whole[1] == self.columns:
                return whole[0]
            return self.encode(read_table(open_frame(X), self.columns))
        if self.levels:
            raise TypeError(
                f"The model has categorical columns ({abridged(list(self.levels))}), "
                "so X must be a frame with named columns."
            )
        return read_matrix(X, len(self.columns))

    def encode(self, table: Mapping[Any, Any]) -> Any:
        parts = [part for name in self.columns for part in self.parts_of(name, table[name])]
        return assemble(parts, next(iter(table.values())).shape[0])

    def parts_of(self, name: Any, column: Any) -> list[Any]:
        if name not in self.levels:
            return [require_numbers(column, name)]
        base = int(self._has_base(name))
        codes = categorise(column).codes_in(self.levels[name], describe(name))
        width = len(self.levels[name]) - base
        if width > DENSE_INDICATORS:
            return [Indicators(codes - base, width)]
        return [(codes == base + k).astype(np.float32) for k in range(width)]

    def _has_base(self, column: Any) -> bool:
        # Without an intercept, the first categorical column stands in for it.
        return self.intercept or column != next(iter(self.levels))


def assemble(parts: list[Any], rows: int) -> Any:
    """Columns, sparse matrices and indicators, side by side."""
    if not parts:
        return np.empty((rows, 0))
    return tuple(parts) if all(isinstance(part, np.ndarray) for part in parts) else Blocks(parts)


def read_matrix(X: Any, width: int | None = None) -> Any:
    """Numeric columns without names. A vector is one column."""
    if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] == width:
        return X
    if is_frame(X):
        whole = as_matrix(X)
        X = whole[0] if whole else FrameEncoder(list(open_frame(X)), {}, True).transform(X)
    elif hasattr(type(X), "tocsr"):
        X = X if isinstance(X, Blocks) else Blocks([X])
    else:
        X = read_array(X)
    if width is not None and (found := shape_of(X)[1]) != width:
        raise ValueError(
            f"X has {found} column(s), but the model was fitted to {width}. "
            "Give one row per case, without a column for the intercept."
        )
    return X


def read_array(X: Any) -> np.ndarray:
    if isinstance(X, list | tuple):
        with suppress(TypeError):  # a None may yet be dropped
            X = as_real(X, "X")
    X = np.asanyarray(X)
    if X.ndim == 1:
        return X[:, None]
    if X.ndim != 2:
        raise ValueError(f"X must have one row per case, but its shape is {X.shape}.")
    return X


def require_numbers(column: Any, name: Any) -> Any:
    if isinstance(column, Categories):
        raise TypeError(
            f"{describe(name)} holds text or categories, such as {abridged(column.levels, 2)}, "
            "where the model has numbers."
        )
    if column.dtype.kind not in "fiub":
        raise TypeError(
            f"{describe(name)} has the type {'time' if column.dtype == object else column.dtype}. "
            "Convert it to real numbers, in units of your choice, or to text."
        )
    return column


def shape_of(matrix: Any) -> tuple[int, int]:
    return (len(matrix[0]), len(matrix)) if isinstance(matrix, tuple) else matrix.shape
