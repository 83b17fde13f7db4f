"""The data arguments of `glm`, read and checked to describe the same rows, but not yet encoded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastopt.models.data.columns import Categories, abridged, categorise, missing_rows, read_column
from fastopt.models.data.encoders import read_array
from fastopt.models.data.frames import (
    as_matrix,
    count_frame_rows,
    is_frame,
    is_pandas,
    lone_column,
    open_frame,
    read_table,
    require_same_index,
)
from fastopt.slicing import join_rows, take_rows


class Rows:
    """`features` is X, and `vectors` holds y, weights, offset and groups.

    X is a matrix, a tuple of numeric columns, or a dictionary of any columns. `columns` has the
    names for the first two, if they came from a frame. `kept` marks the original rows that are
    left, and is None where none was dropped.
    """

    __slots__ = ("columns", "features", "kept", "vectors")

    def __init__(self, features: Any, vectors: dict[str, Any], columns: Any = None) -> None:
        self.features = features
        self.vectors = vectors
        self.columns = columns
        self.kept: np.ndarray | None = None

    def __len__(self) -> int:
        return (self.features if type(self.features) is np.ndarray else self.parts()[0]).shape[0]

    def __getitem__(self, rows: Any) -> "Rows":
        return self._rebuilt([take_rows(part, rows) for part in self.parts()])

    def parts(self) -> list[Any]:
        X = self.features
        columns = X.values() if type(X) is dict else X if type(X) is tuple else [X]
        return [*columns, *self.vectors.values()]

    def join(self, other: "Rows") -> "Rows":
        """These rows, and then the other's."""
        pairs = zip(self.parts(), other.parts(), strict=True)
        return self._rebuilt([join_parts(*pair) for pair in pairs])

    def _rebuilt(self, parts: list[Any]) -> "Rows":
        split = len(parts) - len(self.vectors)
        features = tuple(parts[:split]) if type(self.features) is tuple else parts[0]
        if type(self.features) is dict:
            features = dict(zip(self.features, parts[:split], strict=True))
        return Rows(features, dict(zip(self.vectors, parts[split:], strict=True)), self.columns)


class VectorReader:
    """Reads the vectors that go with X. They may be names of columns of `data`, or else of X."""

    __slots__ = ("frame", "leader", "names_own_columns")

    def __init__(self, X: Any, data: Any = None) -> None:
        self.frame = X if data is None else data
        self.names_own_columns = data is None
        self.leader = "X", X  # the first argument with a pandas index, once there is one

    def read(self, values: Any, name: str, count: int | None) -> Any:
        """One value for each of the `count` rows of X."""
        if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind not in "fiub":
            if isinstance(values, str):
                values = named_column(values, name, self.frame)
            if is_pandas(values):
                self._line_up(values, name)
            values = read_column(values, name)
            if name == "offset" and values.shape == ():
                values = np.full(count or 0, values)
            if len(shape := values.shape) != 1 and not (name == "y" and shape[1:] == (2,)):
                raise ValueError(f"{name} must have one value a row, but its shape is {shape}.")
            if isinstance(values, Categories) and name in ("weights", "offset"):
                found = abridged(values.levels, 2)
                raise TypeError(f"{name} must be numbers, but it holds {found}.")
        require_rows(values, name, count)
        return values

    def read_groups(self, groups: Any, kept: np.ndarray | None, count: int) -> Categories:
        """Cluster labels for the rows of a fit, given for those or for all the original rows."""
        labels = self.read(groups, "groups", None)
        if kept is not None and labels.shape == kept.shape:
            labels = labels[kept]
        require_rows(labels, "groups", count)
        if getattr(labels, "dtype", None) == np.float64 and (abs(labels) > 2**53).any():
            raise ValueError("groups has numbers too large to tell apart. Convert it to text.")
        return categorise(labels)

    def _line_up(self, values: Any, name: str) -> None:
        leader, first = self.leader
        if not is_pandas(first) and isinstance(first, Mapping):
            first = next(filter(is_pandas, first.values()), None)
        if is_pandas(first):
            require_same_index(values, name, first, leader)
        elif name != "groups":
            self.leader = name, values


def read_rows(
    X: Any, given: dict[str, Any], vectors: VectorReader, missing: str, formula: Any = None
) -> Rows:
    """Read X and the vectors in `given`."""
    if missing != "raise" and missing != "drop":
        raise ValueError(f'missing must be "raise" or "drop", but it is {missing!r}.')
    if formula is not None:
        frame = open_frame(X)
        names = [*formula.response.columns, *formula.columns]
        rows = Rows(read_table(frame, list(dict.fromkeys(names))), {})
    else:
        taken = [value for value in given.values() if isinstance(value, str)]
        rows = read_features(X, taken if vectors.names_own_columns else ())

    count = len(rows)
    for name, values in given.items():
        rows.vectors[name] = vectors.read(values, name, count)
    if missing == "drop":
        rows = without_missing(rows)
    if formula is not None:
        rows.vectors["y"] = formula.read_response(rows.features)
    return rows


def read_features(X: Any, taken: Sequence[str]) -> Rows:
    if type(X) is np.ndarray and X.ndim == 2:
        return Rows(X, {})
    if type(X) is Rows:
        return X
    if not taken and (whole := as_matrix(X)):
        return Rows(whole[0], {}, whole[1])
    if hasattr(type(X), "tocsr"):
        return Rows(X.tocsr(), {})
    if not is_frame(X) and not is_frame(X := lone_column(X, "x0")):
        return Rows(read_array(X), {})
    frame = open_frame(X)
    if names := [name for name in frame if name not in taken]:
        return Rows(read_table(frame, names), {})
    return Rows(np.empty((count_frame_rows(X), 0)), {}, [])


def named_column(column: str, name: str, frame: Any) -> Any:
    if not is_frame(frame):
        raise TypeError(f"{name}={column!r} names a column, but there is no frame to take it from.")
    frame = open_frame(frame)
    if column not in frame:
        raise ValueError(f"{name}={column!r} is not among the columns {abridged(list(frame))}.")
    return frame[column]


def require_rows(values: Any, name: str, count: int | None) -> None:
    if count is not None and values.shape[:1] != (count,):
        raise ValueError(f"{name} has the shape {values.shape}, but X has {count} rows.")


def without_missing(rows: Rows) -> Rows:
    kept = ~np.logical_or.reduce([missing_rows(part) for part in rows.parts()])
    if kept.all():
        return rows
    rows = rows[kept]
    rows.kept = kept
    return rows


def join_parts(first: Any, second: Any) -> Any:
    """One column after another. Levels keep a declared order that covers both, or are sorted."""
    if not isinstance(first, Categories) and not isinstance(second, Categories):
        return join_rows([first, second])
    first, second = categorise(first), categorise(second)
    levels = max(first.levels, second.levels, key=len)
    if len(everything := {*first.levels, *second.levels}) > len(levels):
        levels = sorted(everything)
    return type(first)(np.concatenate([first.recoded(levels), second.recoded(levels)]), levels)
