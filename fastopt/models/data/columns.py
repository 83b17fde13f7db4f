"""Columns as users hold them, read into two kinds: a NumPy array, or codes into a list of levels.

A missing value becomes NaN in an array and the code -1 in `Categories`.
"""

from collections.abc import Sequence
from datetime import date
from numbers import Number
from typing import Any

import numpy as np

from fastopt.extras import require


class Categories:
    """A column whose row i is levels[codes[i]]. Some levels may not occur."""

    def __init__(self, codes: np.ndarray, levels: Sequence[Any]) -> None:
        self.codes = codes
        self.levels = list(levels)
        self.shape = codes.shape

    def __getitem__(self, rows: Any) -> "Categories":
        return Categories(self.codes[rows], self.levels)

    def used_levels(self) -> list[Any]:
        """The levels that occur, in order."""
        used = np.zeros(len(self.levels) + 1, bool)
        used[self.codes] = True
        return [level for level, occurs in zip(self.levels, used.tolist(), strict=False) if occurs]

    def recoded(self, levels: Sequence[Any]) -> np.ndarray:
        """Each row's position in another list of levels, or -1."""
        if self.levels == levels:
            return self.codes
        position = {level: k for k, level in enumerate(levels)}
        lookup = [position.get(level, -1) for level in self.levels]
        return np.array([*lookup, -1], np.int32).take(self.codes)

    def codes_in(self, levels: Sequence[Any], name: str) -> np.ndarray:
        """Each row's position in another list of levels, which must hold them all."""
        codes = self.recoded(levels)
        if codes.min(initial=0) < 0:
            row = int(codes.argmin())
            if self.codes[row] < 0:
                raise bad_value(name, row, np.nan)
            raise ValueError(
                f"{name} has the level {self.levels[self.codes[row]]!r} in row {row}, "
                f"which the fit did not see. Its levels are {abridged(levels)}."
            )
        return codes


def bad_value(name: str, row: int, value: float) -> ValueError:
    """The error for a missing or infinite value. A name such as X[3, 1] has its row already."""
    place = "" if name.startswith("X[") else f" in row {row}"
    if np.isinf(value):
        return ValueError(f"{name} is infinite ({value}){place}.")
    return ValueError(
        f"{name} is missing (NaN or null){place}. "
        'Fill it in, or leave the row out, as missing="drop" does in glm.'
    )


def read_column(values: Any, name: str) -> Any:
    """Numbers and dates as an array, and text or categories as `Categories`."""
    if hasattr(type(values), "factorize"):
        return read_pandas(values, name)
    if hasattr(type(values), "to_physical") or hasattr(type(values), "num_chunks"):
        return read_narwhals(values, name)
    if np.ma.is_masked(values):
        raise TypeError(f"{name} has masked entries. Fill them in, or leave those rows out.")
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "OUST":
        return array
    if array.dtype.kind in "US" and isinstance(values, np.ndarray):
        return categorise(array)
    # NumPy would turn a NaN in a list of strings into the text "nan".
    seen: dict[Any, int] = {}
    codes = [seen.setdefault(value, len(seen)) for value in np.asarray(values, object).ravel()]
    return from_objects(np.array(codes, np.intp), list(seen), name)


def read_pandas(series: Any, name: str) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series.to_numpy()
    if hasattr(dtype, "categories"):
        return Categories(getattr(series, "array", series).codes, dtype.categories.tolist())
    if dtype.kind in "fiub":
        if series.isna().any():
            return series.to_numpy(dtype=float, na_value=np.nan)
        return series.to_numpy(dtype=getattr(dtype, "numpy_dtype", float))
    codes, values = series.factorize()
    return from_objects(codes, values.tolist(), name)


def read_narwhals(native: Any, name: str) -> Any:
    polars = hasattr(type(native), "to_physical")
    if polars and is_plain_number(native.dtype):
        return native.to_numpy()  # a tenth of the cost of wrapping a short Polars series
    nw = require("narwhals")
    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        if dtype == nw.Enum:
            levels = list(dtype.categories)
        else:
            levels = sorted(set(series.unique().cast(nw.String).to_list()) - {None})
        if polars:
            codes = series.cast(nw.Enum(levels)).to_native().to_physical().to_numpy()
        else:
            text = series.cast(nw.String)
            codes = text.replace_strict(levels, range(len(levels)), default=-1).to_numpy()
        return Categories(np.nan_to_num(codes, nan=-1).astype(np.int32), levels)
    if dtype.is_nested():
        raise TypeError(f"{name} has the type {dtype}. Give each of its values a column.")
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128) or (
        dtype == nw.Boolean and series.null_count()
    ):
        series = series.cast(nw.Float64)
    return read_column(series.to_numpy(), name)


def is_plain_number(dtype: Any) -> bool:
    """Whether NumPy has this Polars type."""
    return dtype.is_float() or (dtype.is_integer() and "128" not in type(dtype).__name__)


def from_objects(codes: np.ndarray, values: list[Any], name: str) -> Any:
    """A column of Python objects, given as codes into its distinct values."""
    present = [value for value in values if not is_null(value)]
    numbers = [isinstance(value, Number | np.bool_) for value in present]
    if (
        all(isinstance(value, int) and abs(value) < 2**63 for value in values)
        and (codes >= 0).all()
    ):
        return np.array(values)[codes]
    if all(numbers):
        table = [np.nan if is_null(value) else float(value) for value in values]
        return np.array([*table, np.nan])[codes]
    if any(numbers):
        raise TypeError(
            f"{name} mixes numbers, such as {present[numbers.index(True)]!r}, with other values, "
            f"such as {present[numbers.index(False)]!r}. Convert it to numbers or to text."
        )
    if isinstance(present[0], date):  # a time is not a category until the user says so
        return np.array([np.nan if is_null(v) else v for v in [*values, None]], object)[codes]
    levels = sorted(present)
    return Categories(Categories(codes, values).recoded(levels), levels)


def is_null(value: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers every comparison with NA.
    return value is None or (same := value == value) is not True and same is not np.True_


def categorise(column: Any) -> Categories:
    """Any column as categories, with its distinct values in order as the levels."""
    if isinstance(column, Categories):
        return column
    # A few levels, found in a sample, are quicker to compare with than the column is to sort.
    sample = column[:: 1 + len(column) // 1000]
    levels = np.unique(sample[sample == sample])
    if len(levels) <= 8:
        codes = np.full(len(column), -1, np.int8)
        for k, level in enumerate(levels):
            codes += (column == level) * np.int8(k + 1)
        if codes.min(initial=0) == 0:
            return Categories(codes, levels.tolist())
    present = column == column
    levels = np.unique(column[present])
    codes = np.full(len(column), -1)
    codes[present] = levels.searchsorted(column[present])
    return Categories(codes, levels.tolist())


def missing_rows(column: Any) -> np.ndarray:
    """Which rows of a column or matrix hold a missing value."""
    if isinstance(column, Categories):
        return column.codes < 0
    if hasattr(column, "tocoo"):
        entries = column.tocoo()
        return np.bincount(entries.row[np.isnan(entries.data)], minlength=column.shape[0]) > 0
    test = np.vectorize(is_null, [bool]) if column.dtype == object else lambda v: v != v
    missing: Any = np.asarray(test(column))
    return missing.any(axis=1) if missing.ndim == 2 else missing


def abridged(values: Sequence[Any], limit: int = 8) -> str:
    """A list for a message."""
    more = f" and {len(values) - limit} more" if len(values) > limit else ""
    return ", ".join(map(repr, values[:limit])) + more


def describe(name: Any) -> str:
    return f"Column {name!r}"
