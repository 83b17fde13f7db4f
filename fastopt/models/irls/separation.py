"""Separation: a direction d along which the likelihood rises for ever.

With sᵢ = ±1 for a row whose y is reached only as η → ±∞, such a d has sᵢ zᵢᵀd ≥ 0 in those rows,
strictly in some, and zᵢᵀd = 0 in all others. A multinomial has one such row for each class that
was not observed. The diverging fit shows which rows may be leaving; d must be in the null space of
the rest. Separation is reported only with a d in hand that has been checked on every row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from _fastopt.glm.model import Want
from _fastopt.glm.sweep import weighted_gram, weighted_sum
from fastopt.models.irls.rank import Span
from fastopt.models.irls.search import SEPARATED
from fastopt.models.irls.sources import intercept_only, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family
    from fastopt.models.irls.search import Search

    Array = NDArray[np.float64]
    Mask = NDArray[np.bool_]

ZERO = 1e-9  # a margin this small is rounding
CUTS = 200  # violated rows that one pass brings back for the linear programme
FEW_CLASSES = 8  # with more, a QR factorisation for each pair of classes costs too much


@dataclass
class Suspicion:
    """Which rows may be leaving: those that `beta` has saturated or `step` pushes on.

    Given a `proof`, they are those that it pushes on.
    """

    family: Family
    beta: Array
    step: Array
    proof: Array | None = None


class Comparisons:
    """The quantities s zᵀd of a chunk, with a column for each row, and which may be leaving.

    A multinomial has a line for each class k, which compares the observed class with k. Any other
    family has one line.
    """

    def __init__(self, chunk: Chunk, suspicion: Suspicion) -> None:
        self.design, self.family = chunk.design, suspicion.family
        family, y = self.family, chunk.y
        eta = predictors_of(chunk, family, suspicion.beta)
        counted = weights_of(chunk)[None] > 0
        if family.classes:
            self.observed = y.astype(np.intp)
            counted = may_leave = counted & (np.arange(family.classes)[:, None] != y)
            gap = family.mean(eta.T).T
        else:
            sign, gap = family.escapes(y), np.abs(np.maximum(y, 0) - family.mean(eta[0]))
            if family.exponent:  # a power of η falls too slowly to show which rows are leaving
                gap[:] = 0
            may_leave = counted & (sign != 0)
            self.sign = np.where(sign == 0, 1, sign)
        if suspicion.proof is None:
            self.leaving = may_leave & ((self.along(suspicion.step) > 0.01) | (gap < 1e-6))
        else:
            self.leaving = may_leave & (self.along(suspicion.proof) > ZERO)
        self.staying = counted & ~self.leaving

    def along(self, direction: Array) -> Array:
        """Return s zᵀd."""
        moves = self.design.times(direction.reshape(self.family.predictors, -1))
        if not self.family.classes:
            return self.sign * moves
        moves = np.pad(moves, [(self.family.classes - len(moves), 0), (0, 0)])
        return np.take_along_axis(moves, self.observed[None], 0) - moves

    def scores(self, chosen: Mask, rows: slice = slice(None)) -> Array:
        """Return each row's sum of s over the chosen lines, with a line for each predictor."""
        if not self.family.classes:
            return self.sign[rows] * chosen
        scores = -chosen.astype(float)
        np.put_along_axis(scores, self.observed[None, rows], chosen.sum(axis=0), 0)
        return scores[-self.family.predictors :]

    def gradient(self, line: int, row: int) -> Array:
        """Return s z."""
        chosen = np.arange(len(self.leaving))[:, None] == line
        scores = self.scores(chosen, slice(row, row + 1))
        return np.outer(scores, self.design.take(row, row + 1)).ravel()


@dataclass
class Margins:
    """What a direction does to the rows."""

    gaining: int  # leaving rows with a positive margin
    idle: int  # leaving rows without one
    drift: float  # the largest change in a row that must stay
    pull: Array  # Σ s z over the idle rows
    cuts: Array  # s z of the rows with the most negative margins, each after its margin

    def __add__(self, other: Margins) -> Margins:
        cuts = np.vstack([self.cuts, other.cuts])
        return Margins(
            self.gaining + other.gaining,
            self.idle + other.idle,
            max(self.drift, other.drift),
            self.pull + other.pull,
            cuts[np.argsort(cuts[:, 0])[:CUTS]],
        )

    @property
    def proves(self) -> bool:
        """Whether the direction separates."""
        return self.gaining > 0 and not len(self.cuts) and self.drift < 1e-6


def _margins(chunk: Chunk, suspicion: Suspicion, direction: Array) -> Margins:
    rows = Comparisons(chunk, suspicion)
    moves = rows.along(direction)
    margins = np.where(rows.leaving, moves, 0)
    idle = rows.leaving & (margins <= ZERO)
    broken = margins < -ZERO
    worst = np.argwhere(broken)[np.argsort(margins[broken])[:CUTS]].tolist()
    cuts = [np.append(margins[line, row], rows.gradient(line, row)) for line, row in worst]
    return Margins(
        int(np.sum(margins > ZERO)),
        int(idle.sum()),
        np.max(np.abs(moves), initial=0, where=rows.staying),
        np.concatenate([weighted_sum(chunk.design, line) for line in rows.scores(idle)]),
        np.reshape(cuts, (-1, 1 + direction.size)),
    )


def _staying_span(chunk: Chunk, suspicion: Suspicion, penalised: bool) -> Span:
    design = intercept_only(chunk.design) if penalised else chunk.design
    family, y, staying = suspicion.family, chunk.y, Comparisons(chunk, suspicion).staying
    if not family.classes:
        return Span.of(design, staying[0].astype(float))

    def between(k: int, other: int) -> Array:
        return ((y == k) & staying[other] | (y == other) & staying[k]).astype(float)

    first = family.classes - family.predictors
    if family.classes <= FEW_CLASSES:
        lines = np.eye(family.classes)[:, first:]
        spans = [
            Span.of(design, between(k, other)).across(lines[k] - lines[other])
            for k in range(family.classes)
            for other in range(k)
        ]
        return sum(spans[1:], spans[0])

    # A pair of classes touches only four blocks of the Gram matrix.
    linked = np.array([np.bincount(y.astype(np.intp), line, family.classes) for line in staying])
    gram = np.zeros((family.classes, design.columns) * 2)
    for k, other in np.argwhere(np.tril(linked + linked.T)).tolist():
        block = weighted_gram(design, between(k, other))
        gram[k, :, k] += block
        gram[other, :, other] += block
        gram[k, :, other] = gram[other, :, k] = -block
    size = family.predictors * design.columns
    return Span(gram[first:, :, first:].reshape(size, size), True, float(staying.sum()))


def find(search: Search) -> bool:
    """Look for separation from where the loop stopped, and record it in the search."""
    suspicion = Suspicion(search.family, search.beta, np.nan_to_num(search.direction))
    basis, leading = _undetermined(search, suspicion)
    if not leading.size:
        return False

    # The fit is itself running along d, so its step or its coefficients nearly always prove it.
    for guess in (suspicion.step, suspicion.beta):
        margins = search.reduce(_margins, Margins.__add__, suspicion, basis @ guess[leading])
        if margins.proves and not margins.idle:
            break
    else:
        suspicion.proof = _widest_direction(search, suspicion, basis)
        if suspicion.proof is None:
            return False
        basis, leading = _undetermined(search, suspicion)

    search.outcome = SEPARATED
    search.separated = _columns_moved(search, basis)
    _invert_the_rest(search, leading)
    return True


def _undetermined(search: Search, suspicion: Suspicion) -> tuple[Array, NDArray[np.intp]]:
    """Return the directions that move no staying row, and the coefficient that leads each."""
    design, family = search.design, search.family
    movable = np.ones((family.predictors, design.columns), bool)
    movable[:, search.aliased] = False
    penalised = search.ridge is not None or search.step is not None
    width = int(design.intercept) if penalised else design.columns
    movable[:, width:] = False
    movable[: int(family.all_rows)] = False
    chosen = movable.ravel()

    span = search.reduce(_staying_span, Span.__add__, suspicion, penalised)
    span = span.columns(movable[:, :width].ravel())
    keep = span.independent(np.tile(design.centre * design.scale, family.predictors)[chosen])
    basis = np.zeros((chosen.size, np.count_nonzero(~keep)))
    basis[chosen] = span.null_space(keep)
    return basis, np.flatnonzero(chosen)[~keep]


def _widest_direction(search: Search, suspicion: Suspicion, basis: Array) -> Array | None:
    """Add up separating directions until no further row can gain, by linear programming.

    Each programme maximises the margins of the rows still idle. It sees only the constraints that
    some earlier solution broke, so few rows ever leave their chunks.
    """
    from scipy.optimize import linprog

    total = np.zeros(len(basis))
    best = search.reduce(_margins, Margins.__add__, suspicion, total)
    constraints = np.zeros((1, basis.shape[1]))
    for _ in range(200):
        pull = best.pull @ basis
        if not (best.idle and pull.any()):
            break
        solution = linprog(
            -pull / np.abs(pull).max(),
            A_ub=-constraints,
            b_ub=np.zeros(len(constraints)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": 1e-10},
        )
        if not solution.success:
            break
        trial = search.reduce(_margins, Margins.__add__, suspicion, basis @ solution.x)
        if len(trial.cuts):
            constraints = np.vstack([constraints, trial.cuts[:, 1:] @ basis])
            continue
        trial = search.reduce(_margins, Margins.__add__, suspicion, total + basis @ solution.x)
        if not trial.proves or trial.gaining <= best.gaining:
            break
        total, best = total + basis @ solution.x, trial
        if len(_columns_moved(search, total)) == search.design.columns:
            break  # a wider direction would name no more
    return total if best.proves else None


def _columns_moved(search: Search, basis: Array) -> tuple[int, ...]:
    """The columns whose coefficients, in the caller's units, the directions change."""
    design = search.design
    lines = basis.reshape(search.family.predictors, design.columns, -1)
    moved = lines != 0
    if design.intercept:
        shifts = design.centre * design.scale
        size = np.abs(lines[:, 0]) + np.abs(shifts) @ np.abs(lines)
        moved[:, 0] = np.abs(lines[:, 0] - shifts @ lines) > 1e-9 * size
    return tuple(np.flatnonzero(moved.any(axis=(0, 2))).tolist())


def _invert_the_rest(search: Search, leading: NDArray[np.intp]) -> None:
    """The other coefficients have a finite limit, and the information of the rows that stay."""
    if not search.informs or search.on_boundary:
        return
    search.rotation, search.view, search.view_ridge = None, search.data, search.ridge
    search.use(search.family)
    information = search.model.at(search.beta, Want.EXPECTED)[2] + search.penalty_matrix()
    kept = np.ones((search.family.predictors, search.design.columns), bool)
    kept[:, search.aliased] = False
    kept.flat[leading] = False
    block = np.ix_(kept.ravel(), kept.ravel())
    search.root = np.zeros_like(information)
    try:
        search.root[block] = np.linalg.inv(np.linalg.cholesky(information[block])).T
    except np.linalg.LinAlgError:
        search.root[:] = np.nan
