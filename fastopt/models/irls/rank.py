"""Nearly dependent columns: which are aliased, and orthogonal columns to fit in their place.

A Gram matrix loses twice the digits that its columns' dependence costs, so this works on the R of
a streaming QR factorisation. A sparse design cannot afford that, and uses its Gram matrix.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.sweep import weighted_gram, weighted_triangle
from fastopt.models.irls.sources import predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from _fastopt.glm.design import Design
    from fastopt.models.families import Family
    from fastopt.models.irls.search import Search


@dataclass
class Span:
    """Some rows A, held as R with RᵀR = AᵀA, or if `squared` as AᵀA. Adding stacks the rows."""

    matrix: NDArray[Any]
    squared: bool
    weight: float  # of the rows, in all

    @classmethod
    def of(cls, design: Design, weights: NDArray[np.float64]) -> Span:
        """The rows √w z of a design."""
        reduce = weighted_gram if design.sparse else weighted_triangle
        return cls(reduce(design, weights), design.sparse, float(weights.sum()))

    def __add__(self, other: Span) -> Span:
        if self.squared:
            matrix = self.matrix + other.matrix
        else:
            matrix = _triangle(np.vstack([self.matrix, other.matrix]))
        return Span(matrix, self.squared, self.weight + other.weight)

    def with_diagonal(self, entries: NDArray[np.float64]) -> Span:
        """Append the rows of a diagonal matrix."""
        return self + Span(np.diag(entries**2 if self.squared else entries), self.squared, 0)

    def across(self, contrast: NDArray[np.float64]) -> Span:
        """The rows contrast ⊗ a."""
        left = np.outer(contrast, contrast) if self.squared else contrast[None]
        return Span(np.kron(left, self.matrix), self.squared, self.weight)

    def columns(self, chosen: NDArray[np.bool_]) -> Span:
        """Some of the columns. R need not stay triangular."""
        matrix = self.matrix[np.ix_(chosen, chosen)] if self.squared else self.matrix[:, chosen]
        return Span(matrix, self.squared, self.weight)

    def norms(self) -> NDArray[np.float64]:
        """The length of each column."""
        if self.squared:
            return np.sqrt(self.matrix.diagonal())
        return np.hypot.reduce(self.matrix, axis=0, initial=0)

    def independent(self, centres: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Mark each column that is not, to rounding, a combination of those before it.

        Give each column a new row of its own, of the size of its rounding error. The pivot of a
        dependent column is then in proportion to those rows, and any other pivot ignores them.
        `centres` were taken from the columns, whose rounding error they did not reduce.
        """
        noise = self.norms() * (1e-6 if self.squared else 1e-12)
        noise = np.where(noise > 0, noise + 1e-14 * np.sqrt(self.weight) * np.abs(centres), 1)
        pivots = []
        for size in (1, 10):
            matrix = self.with_diagonal(size * noise).matrix
            pivots.append(
                np.abs((np.linalg.cholesky(matrix) if self.squared else matrix).diagonal())
            )
        return pivots[1] < 3 * pivots[0]

    def null_space(self, keep: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return, for each column not kept, the direction that cancels it with those kept."""
        count = int(keep.sum())
        if self.squared:
            left, right = self.matrix[np.ix_(keep, keep)], self.matrix[np.ix_(keep, ~keep)]
        else:
            r = _triangle(self.matrix[:, np.argsort(~keep, kind="stable")])
            left, right = r[:count, :count], r[:count, count:]
        shares = np.linalg.solve(left, right)
        norms = self.norms()
        shares[np.abs(shares) * norms[keep, None] <= 1e-9 * norms[~keep]] = 0
        basis = np.zeros((keep.size, keep.size - count))
        basis[keep] = -shares
        basis[~keep] = np.eye(keep.size - count)
        return basis


def _triangle(rows: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.qr(rows, "r"))


def drop_aliased(search: Search) -> None:
    """Hold at zero each column that earlier ones explain, as R does, and start again."""
    design = search.design
    span = _penalised(search.reduce(_prior_span, Span.__add__), search)
    if not np.isfinite(span.matrix).all():
        raise ValueError(
            "A few entries of X are so far above the rest that their squares overflow."
        )
    keep = span.independent(design.centre * design.scale)
    search.checks_rank = False
    if not keep.all():
        search.free = keep
        search.aliased = tuple(np.flatnonzero(~keep).tolist())
        search.begin(None)
    if not design.sparse:
        _rotate(search, span, unless_inflation_below=1e5)


def orthogonalise(search: Search) -> bool:
    """Make the columns orthogonal under the working weights. Return whether that was possible."""
    if search.step is not None or search.design.sparse:
        return False
    span = search.reduce(_working_span, Span.__add__, search.family, search.beta)
    return _rotate(search, _penalised(span, search), unless_inflation_below=0)


def _prior_span(chunk: Chunk) -> Span:
    return Span.of(chunk.design, weights_of(chunk))


def _working_span(chunk: Chunk, family: Family, beta: NDArray[np.float64]) -> Span:
    _, curvature = family.row_terms(predictors_of(chunk, family, beta), chunk.y, chunk.weights)
    return Span.of(chunk.design, curvature.sum(axis=0))


def _penalised(span: Span, search: Search) -> Span:
    return span if search.ridge is None else span.with_diagonal(np.sqrt(search.ridge))


def _rotate(search: Search, span: Span, unless_inflation_below: float) -> bool:
    """Give the loop the columns Z R⁻¹. The intercept stays first, and the penalty diagonal."""
    columns = search.design.columns
    keep = np.ones(columns, bool) if search.free is None else search.free
    span = span.columns(keep)
    r = _triangle(span.matrix)
    if not (np.isfinite(r).all() and r.diagonal().all()):
        return False
    inverse = np.linalg.inv(r)
    if (
        np.max(((span.norms()[:, None] * inverse) ** 2).sum(axis=1), initial=0)
        < unless_inflation_below
    ):
        return False

    inverse *= np.sqrt(span.weight)
    ridge = None
    if search.ridge is not None:
        first = int(search.design.intercept)
        _, values, axes = np.linalg.svd(
            np.sqrt(search.ridge[keep, None]) * inverse[:, first:], False
        )
        inverse[:, first:] = inverse[:, first:] @ axes.T
        ridge = np.zeros(columns)
        ridge[np.flatnonzero(keep)[first:]] = values**2
    rotation = np.eye(columns)
    rotation[np.ix_(keep, keep)] = inverse
    search.rotate(rotation, ridge)
    return True
