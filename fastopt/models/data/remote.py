"""Rows that stay on Dask workers, behind the interface that the IRLS loop has for local rows.

Each pass reads and encodes a chunk on its worker, runs the compiled pass on it, and merges the
summaries in a tree.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastopt.chunks import Chunks, is_dask, renumber_rows
from fastopt.models.data.frames import as_matrix, is_frame
from fastopt.models.data.labels import require_zero_or_one
from fastopt.models.data.prepare import Arguments, Prepared, learn
from fastopt.models.data.rows import Rows, VectorReader, named_column, read_rows
from fastopt.models.data.survey import Sample, draw, join_samples, speaks_for_all
from fastopt.models.families import resolve
from fastopt.models.irls.sources import model_of
from fastopt.slicing import count_rows

VECTORS = ("y", "weights", "offset", "groups")
FEW_CHUNKS = 4


class Remote:
    """The data of a fit, in chunks. `sample` and `reduce` are all that the loop uses."""

    matrix = None

    def __init__(self, arguments: Arguments) -> None:
        X, given, data, formula, missing, family, link, _ = arguments
        self._frame = X if data is None else data
        constants = {name: value for name, value in given.items() if np.isscalar(value)}
        if formula is not None and is_dask(X):
            used = {*formula.response.columns, *formula.columns, *constants.values()}
            X = X[[name for name in X.columns if name in used]]
        vectors = {name: None if name in constants else given.get(name) for name in VECTORS}
        self._arguments = {"X": X, "data": data, **vectors, "clusters": None}
        self._chunks = Chunks(**self._arguments)
        self._all_chunks = [self._chunks]
        self._reader = Reader(constants, missing, formula)

        self._clusters: list[Any] | None = None
        self.dropped = 0

        def adopt(rows: Rows) -> None:
            prepared = learn(rows, arguments)
            if formula is not None:
                formula.require_row_by_row(rows.features)
            self.sample = weighted_sample(prepared, np.maximum(rows.vectors["share"], 1))
            self.coding, self.family = prepared.coding, prepared.family

        resolved = resolve("binomial" if family is None else family, link)
        # The full survey meets any error again, and can say in which row.
        with suppress(ValueError):
            if missing == "raise" and (rows := self._glance(resolved)) is not None:
                adopt(rows)
                self._reader = self._reader._replace(zero_or_one=family is None)
                return
        rows = self._survey(resolved)
        try:
            adopt(rows)
        except ValueError as error:
            renumber_rows(error, rows.vectors["position"].__getitem__)
            raise

    def _glance(self, family: Any) -> Rows | None:
        """A sample from a few chunks, if that shows all there is to learn. It saves a pass."""
        meta = getattr(self._arguments["X"], "_meta", None)
        if len(self._chunks) < 3 * FEW_CHUNKS or (is_frame(meta) and not as_matrix(meta)):
            return None
        survey = partial(survey_chunk, self._reader, FEW_CHUNKS, bool(family.classes))
        found = self._chunks.reduce_few(FEW_CHUNKS, survey, join_samples)
        if found is None or found.rows is None or not speaks_for_all(found.rows, family):
            return None
        found.rows.vectors["share"] *= len(self._chunks) / FEW_CHUNKS
        return found.rows

    def _survey(self, family: Any) -> Rows:
        """A sample from every chunk."""
        survey = partial(survey_chunk, self._reader, len(self._chunks), bool(family.classes))
        rows, total, used = self._chunks.reduce(survey, join_samples)
        if rows is None:
            raise ValueError("There are no rows to fit.")
        self.dropped = total - used
        return rows

    @property
    def data(self) -> "Remote":
        return self

    def explain(self, error: ValueError) -> ValueError:
        """Each worker has already put its error in the user's terms."""
        return error

    @property
    def passes(self) -> int:
        return sum(chunks.passes for chunks in self._all_chunks)

    def reduce(self, function: Callable[..., Any], merge: Callable[..., Any], *args: Any) -> Any:
        """Merge `function(chunk, *args)` over the chunks, in one pass."""
        like = (self.sample.design.centre, self.sample.design.scale)
        model = (self.coding, self.family, like, self._clusters)
        return self._chunks.reduce(partial(visit, self._reader, model, function, args), merge)

    def grouped(self, groups: Any) -> "Remote":
        """The same rows with a cluster label for each. This takes a pass."""
        other = copy.copy(self)
        arguments = dict(self._arguments)
        if isinstance(groups, str):
            named_column(groups, "groups", self._frame)  # raises here, not on every worker
            other._reader = self._reader._replace(clusters=groups)
            if self._reader.formula is not None:
                arguments["X"] = self._frame[list(dict.fromkeys([*arguments["X"], groups]))]
        else:
            arguments["clusters"] = groups
        other._chunks = Chunks(**arguments)
        self._all_chunks.append(other._chunks)
        labels = other._chunks.reduce(partial(cluster_labels, other._reader), set.union)
        other._clusters = sorted(labels)
        return other


class Reader(NamedTuple):
    """How a worker reads its chunk. `constants` are the vectors given as a name or a number.

    With `zero_or_one`, the family was chosen from a few chunks, and y must be like theirs.
    """

    constants: dict[str, Any]
    missing: str
    formula: Any
    clusters: str | None = None
    zero_or_one: bool = False

    def __call__(self, X: Any, data: Any, *others: Any) -> Rows:
        *vectors, clusters = others
        clusters = self.clusters if clusters is None else clusters
        given = {k: v for k, v in zip(VECTORS, vectors, strict=True) if v is not None}
        reader = VectorReader(X, data)
        rows = read_rows(X, given | self.constants, reader, self.missing, self.formula)
        if self.zero_or_one:
            require_zero_or_one(rows.vectors["y"])
        if clusters is not None:
            rows.vectors["clusters"] = reader.read_groups(clusters, rows.kept, len(rows))
        return rows


def weighted_sample(prepared: Prepared, shares: np.ndarray) -> Any:
    """The sample, checked, and weighted to stand for all rows so that a penalty keeps its size."""
    try:
        chunk = prepared.chunk()
    except ValueError as error:
        raise prepared.explain(error) from None
    model_of(chunk, prepared.family)  # checks y against the family
    probe = chunk.design.times(np.ones((1, len(prepared.coding.names))))
    prepared.coding.require_finite(probe, prepared.matrix, None)
    prepared.weights = shares if prepared.weights is None else shares * prepared.weights
    return prepared.chunk()


def survey_chunk(reader: Reader, chunks: int, multinomial: bool, *parts: Any) -> Sample:
    if count_rows(parts[0]) == 0:
        return Sample(None, 0, 0)
    return draw(reader(*parts), chunks, reader.formula, multinomial)


def cluster_labels(reader: Reader, *parts: Any) -> set[Any] | None:
    return set(reader(*parts).vectors["clusters"].used_levels()) if count_rows(parts[0]) else None


def visit(reader: Reader, model: Any, function: Any, args: tuple[Any, ...], *parts: Any) -> Any:
    """Encode one chunk as the sample was, and apply a function of the loop to it."""
    if count_rows(parts[0]) == 0 or len(rows := reader(*parts)) == 0:
        return None
    coding, family, like, clusters = model
    prepared = Prepared(rows, coding, family)
    groups = None if clusters is None else rows.vectors["clusters"].codes_in(clusters, "groups")
    try:
        return function(prepared.chunk(like, groups), *args)
    except ValueError as error:
        raise prepared.explain(error) from None
