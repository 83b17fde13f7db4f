"""From the data arguments of `glm` to numbers: read the rows, learn names and labels, encode."""

from typing import Any

import numpy as np

from _fastopt.glm.chunk import Chunk
from fastopt.chunks import is_dask, renumber_rows
from fastopt.models.data.blocks import design_of
from fastopt.models.data.coding import Coding, add_offsets
from fastopt.models.data.encoders import ArrayEncoder, FrameEncoder, read_matrix
from fastopt.models.data.formulas import FormulaEncoder
from fastopt.models.data.frames import collected, is_frame, open_frame
from fastopt.models.data.labels import encode_response, find_classes
from fastopt.models.data.rows import Rows
from fastopt.models.families import resolve


class Prepared:
    """The numbers that a fit takes.

    `matrix` is an array, a tuple of columns, or `Blocks`, without the intercept. `kept` marks the
    original rows that are left, and is None where none was dropped.
    """

    def __init__(self, rows: Rows, coding: Coding, family: Any, encoded: Any = None) -> None:
        self.coding = coding
        self.family = family
        self.kept = rows.kept
        self.matrix, own_offset = encoded or encode_features(rows, coding.encoder)
        vectors = rows.vectors
        self.y, self.weights = encode_response(vectors["y"], vectors.get("weights"), coding.classes)
        self.offset = add_offsets(own_offset, vectors.get("offset"))

    def chunk(self, like: Any = None, groups: Any = None) -> Chunk:
        """The rows as the compiled core reads them. `like` gives the centres and scales."""
        design = design_of(self.matrix, self.coding.intercept, like)
        return Chunk(design, self.y, self.weights, self.offset, groups)

    def explain(self, error: ValueError) -> ValueError:
        """An error of the compiled core, in terms of the user's columns and rows."""
        if hasattr(error, "row"):
            error = self.coding.bad_row(self.matrix, error.row)
        if self.kept is not None:
            renumber_rows(error, np.flatnonzero(self.kept).__getitem__)
        return error


def sort_arguments(
    X: Any, y: Any, data: Any, weights: Any, offset: Any, groups: Any, scope: Any
) -> tuple[Any, dict[str, Any], Any, FormulaEncoder | None]:
    """X or the formula's frame; the vectors that were given; the frame they name; the formula."""
    X, data = collected(X), collected(data)
    formula = None
    given = {}
    if isinstance(X, str):
        frame = collected(y) if data is None else data
        if not is_frame(frame) or (y is not None and data is not None):
            raise TypeError('A formula takes its columns from a frame: glm("y ~ x", data=frame).')
        columns = frame.columns if is_dask(frame) else open_frame(frame)
        X, data, formula = frame, None, FormulaEncoder(X, list(columns), scope or {})
    elif y is None:
        raise TypeError('Give the response, glm(X, y), or a formula, glm("y ~ x", data=frame).')
    else:
        given["y"] = y
    if weights is not None:
        given["weights"] = weights
    if offset is not None:
        given["offset"] = offset
    if groups is not None:
        given["groups"] = groups
    if data is not None and not any(isinstance(value, str) for value in given.values()):
        raise TypeError("data= serves a formula or names of columns, but neither was given.")
    return X, given, data, formula


def learn(
    rows: Rows, formula: Any, family: Any, link: str | None, intercept: bool, offset: Any
) -> Prepared:
    """Find the names, levels and labels in the rows of a fit, and encode the rows by them."""
    y = rows.vectors["y"]
    if y.shape[0] == 0:
        reason = "" if rows.kept is None else " once those with missing values are dropped"
        raise ValueError(f"There are no rows to fit{reason}.")
    resolved = resolve("binomial" if family is None else family, link)
    rows.vectors["y"], classes = find_classes(y, family and resolved.name)
    if resolved.name == "multinomial" and classes:
        resolved = resolve(family, link, len(classes))

    encoded = None
    if formula is not None:
        if not intercept and formula.intercept:
            raise ValueError('A formula drops its intercept itself, as in "y ~ 0 + x".')
        encoder, intercept, encoded = formula, formula.intercept, formula.learn(rows.features)
    elif isinstance(rows.features, dict):
        encoder = FrameEncoder.learn(rows.features, intercept)
    elif rows.columns is not None:
        encoder = FrameEncoder(rows.columns, {}, intercept)
    else:
        encoder = ArrayEncoder(rows.features.shape[1])
    offset = offset if isinstance(offset, str) else offset is not None
    return Prepared(rows, Coding(encoder, bool(intercept), classes, offset), resolved, encoded)


def encode_features(rows: Rows, encoder: Any) -> tuple[Any, Any]:
    """The model's columns, and a formula's own offset."""
    features = rows.features
    if type(features) is np.ndarray:
        return features, None
    if isinstance(encoder, FormulaEncoder):
        return encoder.encode(features)
    return encoder.encode(features) if isinstance(features, dict) else read_matrix(features), None
