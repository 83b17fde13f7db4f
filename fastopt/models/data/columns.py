"""Columns as users hold them, read into two kinds: a NumPy array, or codes into a list of levels.

A missing value becomes NaN in an array and the code -1 in `Categories`.
"""

from collections.abc import Sequence
from datetime import date, time, timedelta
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
        return type(self)(self.codes[rows], self.levels)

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

    def relevelled(self, levels: Sequence[Any]) -> "Categories":
        return type(self)(self.recoded(levels), levels)

    def codes_in(self, levels: Sequence[Any], name: str) -> np.ndarray:
        """Each row's position in another list of levels, which must hold them all."""
        codes = self.recoded(levels)
        if len(codes) and codes[row := int(codes.argmin())] < 0:
            if self.codes[row] < 0:
                raise bad_value(name, row, np.nan)
            raise ValueError(
                f"{name} has the level {self.levels[self.codes[row]]!r} in row {row}, "
                f"which the fit did not see. Its levels are {abridged(levels)}."
            )
        return codes


class Text(Categories):
    """Categories that were found in a column, and not declared by its type."""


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
    if hasattr(type(values), "to_physical"):
        return read_polars(values, name)
    if hasattr(type(values), "dictionary_encode"):
        return read_arrow(values, name)
    if hasattr(type(values), "dtypes") and getattr(values, "shape", ())[1:] == (1,):
        return read_column(values[next(iter(values.columns))], name)
    if np.ma.is_masked(values):
        raise TypeError(f"{name} has masked entries. Fill them in, or leave those rows out.")
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "OUST":
        return array
    if array.dtype.kind in "US" and isinstance(values, np.ndarray):
        found = categorise(array)
        return Text(found.codes, found.levels)
    # NumPy would turn a NaN in a list of strings into the text "nan".
    seen: dict[Any, int] = {}
    codes = [seen.setdefault(value, len(seen)) for value in np.asarray(values, object).ravel()]
    return from_objects(np.array(codes, np.intp), list(seen), name)


def read_pandas(series: Any, name: str) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series.to_numpy()
    array = getattr(series, "array", series)
    if hasattr(dtype, "categories"):
        return Categories(array.codes, dtype.categories.tolist())
    if hasattr(dtype, "pyarrow_dtype"):
        return read_arrow(require("pyarrow").array(array), name)
    if dtype.kind in "fiub":
        if array.isna().any():
            return array.to_numpy(dtype=float, na_value=np.nan)
        return array.to_numpy(dtype=getattr(dtype, "numpy_dtype", float))
    if isinstance(dtype, np.dtype) and len(array) and isinstance(array[0], float):
        # Hashing would be slow for numbers, which are mostly distinct.
        objects = series.to_numpy()
        if require("pandas").api.types.infer_dtype(objects, skipna=False) == "floating":
            return objects.astype(float)
    try:
        codes, values = array.factorize()
    except TypeError as error:
        raise TypeError(f"{name} must hold one number or label in each row: {error}.") from None
    return from_objects(codes, values.tolist(), name)


def read_polars(series: Any, name: str) -> Any:
    if is_plain_number(dtype := series.dtype):
        return series.to_numpy()
    polars = require("polars")
    if dtype.is_nested():
        raise TypeError(f"{name} has the type {dtype}. Give each of its values a column.")
    kind = Text if isinstance(dtype, polars.String) else Categories
    if isinstance(dtype, polars.String | polars.Categorical):
        dtype = polars.Enum(sorted(set(series.unique().to_list()) - {None}))
        series = series.cast(dtype)
    if isinstance(dtype, polars.Enum):
        codes = series.to_physical()
        codes = codes.cast(polars.Int32).fill_null(-1) if codes.null_count() else codes
        return kind(codes.to_numpy().astype(np.int32), dtype.categories.to_list())
    if dtype.is_numeric() or (isinstance(dtype, polars.Boolean) and series.null_count()):
        series = series.cast(polars.Float64)
    return read_column(series.to_numpy(), name)


def read_arrow(column: Any, name: str) -> Any:
    types, kind = require("pyarrow").types, column.type
    if types.is_nested(kind):
        raise TypeError(f"{name} has the type {kind}. Give each of its values a column.")
    if types.is_primitive(kind) or types.is_decimal(kind):
        return read_column(column.to_numpy(zero_copy_only=False), name)
    encoded = column.dictionary_encode()
    encoded = encoded.combine_chunks() if hasattr(encoded, "num_chunks") else encoded
    values = encoded.dictionary.to_pylist()
    levels = [value for value in dict.fromkeys(values) if value is not None]
    codes = encoded.indices.cast("int32").fill_null(-1).to_numpy()
    found = (Categories if types.is_dictionary(kind) else Text)(codes, values)
    return found.relevelled(levels if encoded.type.ordered else sorted(levels))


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
    if any(isinstance(value, complex) for value in present):
        raise TypeError(f"{name} is complex, and fastopt works with real numbers only.")
    if all(numbers):
        table = [np.nan if is_null(value) else float(value) for value in values]
        return np.array([*table, np.nan])[codes]
    if any(numbers):
        raise TypeError(
            f"{name} mixes numbers, such as {present[numbers.index(True)]!r}, with other values, "
            f"such as {present[numbers.index(False)]!r}. Convert it to numbers or to text."
        )
    # A time is not a category until the user says so.
    if isinstance(present[0], date | time | timedelta):
        return np.array([np.nan if is_null(v) else v for v in [*values, None]], object)[codes]
    return Text(codes, values).relevelled(sorted(present))


def is_null(value: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers every comparison with NA.
    return value is None or (same := value == value) is not True and same is not np.True_


def categorise(column: Any) -> Categories:
    """Any column as categories, whose levels are in order and include its distinct values."""
    if isinstance(column, Categories):
        return column
    if column.dtype.kind == "i" and len(column):
        lowest, highest = int(column[column.argmin()]), int(column[column.argmax()])
        if highest - lowest < 256 + len(column) // 4:
            codes = np.subtract(column, lowest, dtype=np.intp)
            return Categories(codes, range(lowest, highest + 1))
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
    codes = np.full(len(column), -1)
    levels, codes[present] = np.unique(column[present], return_inverse=True)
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
