"""From the data arguments of `glm` to numbers: read the rows, learn names and labels, encode."""

from typing import Any, NamedTuple

import numpy as np

from _fastopt.glm.chunk import Chunk
from fastopt.chunks import renumber_rows
from fastopt.models.data.blocks import design_of
from fastopt.models.data.coding import Coding, add_offsets
from fastopt.models.data.columns import describe
from fastopt.models.data.doubts import doubt_text
from fastopt.models.data.encoders import ArrayEncoder, FrameEncoder, read_matrix, shape_of
from fastopt.models.data.formulas import FormulaEncoder
from fastopt.models.data.labels import encode_response, find_classes
from fastopt.models.data.rows import Rows
from fastopt.models.families import resolve


class Arguments(NamedTuple):
    """The data arguments of `glm`. With a `formula`, X is its frame.

    `given` holds y, weights, offset and groups where they were given, as vectors or as names of
    columns of `data`, or else of X.
    """

    X: Any
    given: dict[str, Any]
    data: Any
    formula: FormulaEncoder | None
    missing: str
    family: Any
    link: str | None
    intercept: bool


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


def learn(rows: Rows, arguments: Arguments) -> Prepared:
    """Find the names, levels and labels in the rows of a fit, and encode the rows by them."""
    _, given, _, formula, _, family, link, intercept = arguments
    y, offset = rows.vectors["y"], given.get("offset")
    if y.shape[0] == 0:
        reason = "" if rows.kept is None else ", as each has a missing value. Drop any empty column"
        raise ValueError(f"There are no rows to fit{reason}.")
    resolved = resolve("binomial" if family is None else family, link)
    rows.vectors["y"], classes = find_classes(y, family and resolved.name)
    if resolved.name == "multinomial" and classes:
        resolved = resolve(family, link, len(classes))
    if classes:
        doubt_text(y, "y", may_be_numbers=False)
    if isinstance(rows.features, dict):
        for name in rows.features if formula is None else formula.columns:
            bare = formula is None or formula.uses_bare(name)
            doubt_text(rows.features[name], describe(name), bare)

    encoder: Any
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
        encoder = ArrayEncoder(shape_of(rows.features)[1])
    offset = offset if isinstance(offset, str) else offset is not None
    return Prepared(rows, Coding(encoder, bool(intercept), classes, offset), resolved, encoded)


def encode_features(rows: Rows, encoder: Any) -> tuple[Any, Any]:
    """The model's columns, and a formula's own offset."""
    features = rows.features
    if type(features) in (np.ndarray, tuple):
        return features, None
    if isinstance(encoder, FormulaEncoder):
        return encoder.encode(features)
    return encoder.encode(features) if isinstance(features, dict) else read_matrix(features), None
