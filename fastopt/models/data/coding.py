"""What a fit remembers about the form of its data, so as to read new rows in the same way."""

from typing import Any

import numpy as np

from _fastopt.arrays import require_finite
from fastopt.models.data.columns import bad_value, describe
from fastopt.models.data.encoders import ArrayEncoder, FrameEncoder, shape_of
from fastopt.models.data.formulas import FormulaEncoder
from fastopt.models.data.frames import collected, is_frame
from fastopt.models.data.rows import VectorReader

ENCODERS: dict[str, Any] = {"array": ArrayEncoder, "frame": FrameEncoder, "formula": FormulaEncoder}


class Coding:
    """Names, levels and labels, and no rows.

    `offset` is True where the fit was given an offset, or the name of the column that held it.
    """

    def __init__(self, encoder: Any, intercept: bool, classes: Any, offset: bool | str) -> None:
        self.encoder = encoder
        self.intercept = intercept
        self.classes = classes
        self.offset = offset

    @property
    def names(self) -> list[str]:
        return ["Intercept"] * self.intercept + self.encoder.names

    def read(self, X: Any, offset: Any = None) -> tuple[Any, Any]:
        """The model's columns for new rows, and their whole offset or None."""
        X = collected(X)
        if offset is None and isinstance(self.offset, str) and is_frame(X):
            offset = self.offset
        if offset is None and self.offset:
            raise ValueError(
                "The model was fitted with an offset, so give offset= for the new rows too. "
                "Use offset=0 for a rate per unit of exposure."
            )
        formula = isinstance(self.encoder, FormulaEncoder)
        matrix, own = self.encoder.read(X) if formula else (self.encoder.transform(X), None)
        if offset is not None:
            if own is not None and not self.offset:
                raise ValueError(
                    "The formula reads its offset from the new rows, so offset= would count it "
                    "twice. For another exposure, change that column."
                )
            offset = VectorReader(X).read(offset, "offset", shape_of(matrix)[0])
        return matrix, add_offsets(own, offset)

    def require_finite(self, eta: np.ndarray, matrix: Any, offset: Any) -> None:
        """Trace a linear predictor that is not finite to its cause."""
        try:
            require_finite(eta, "eta")
        except ValueError:
            row = int(np.isfinite(eta).all(axis=0).argmin())
            if offset is not None and not np.isfinite(offset[row]):
                raise bad_value("offset", row, offset[row]) from None
            raise self.bad_row(matrix, row) from None

    def bad_row(self, matrix: Any, row: int) -> ValueError:
        """The error for a row that is not finite, with the user's name for the column."""
        if isinstance(matrix, tuple):
            values = np.array([column[row] for column in matrix], float)
        else:
            line = matrix[row : row + 1]
            values = np.asarray(line.toarray() if hasattr(line, "toarray") else line, float)[0]
        if np.isfinite(values).all():
            return ValueError(f"The linear predictor overflows in row {row}.")
        column = int(np.isfinite(values).argmin())
        by_position = isinstance(self.encoder, ArrayEncoder)
        name = f"X[{row}, {column}]" if by_position else describe(self.encoder.names[column])
        return bad_value(name, row, values[column])

    def to_state(self) -> dict[str, Any]:
        """Plain values for a pickle, which must not name our private classes."""
        kind = next(k for k, encoder in ENCODERS.items() if isinstance(self.encoder, encoder))
        return vars(self) | {"encoder": (kind, self.encoder.__getstate__())}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Coding":
        kind, fields = state["encoder"]
        encoder = object.__new__(ENCODERS[kind])
        getattr(encoder, "__setstate__", vars(encoder).update)(fields)
        return cls(**state | {"encoder": encoder})


def add_offsets(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first + second
