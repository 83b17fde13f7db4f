"""What to do when the loop returns with a doubt. An ordinary fit passes through at no cost."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from _fastopt.glm.step import MOST_INFLATION
from fastopt.models.irls.search import (
    BLOCKED,
    COLLINEAR,
    CONVERGED,
    DIVERGING,
    MAX_ITERATIONS,
    NOT_FINITE,
    STALLED,
    Search,
)
from fastopt.models.irls.sources import predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family


class NonFiniteDesign(ValueError):
    """X holds NaN or infinity at `row` and `column`."""

    def __init__(self, row: int, column: int, value: float) -> None:
        super().__init__(row, column, value)
        self.row, self.column, self.value = row, column, value

    def __str__(self) -> str:
        value = "NaN" if np.isnan(self.value) else self.value
        return f"X[{self.row}, {self.column}] is {value}, but X must be finite."


def rescue(search: Search) -> None:
    """Take a search from the loop's outcome to a final status."""
    if _is_sound(search) and not search.family.bounded:
        return
    from fastopt.models.irls import boundary, rank, separation

    find_start(search)
    if search.outcome == NOT_FINITE:
        return
    stopped = search.outcome == MAX_ITERATIONS and search.is_spent
    doubtful = search.outcome != CONVERGED and not stopped
    if search.family.bounded and (search.outcome == BLOCKED or boundary.is_near(search)):
        boundary.follow_barrier(search)
        # Beside an edge, a fit that is running off to infinity may seem to have stopped.
        doubtful = search.family.may_escape
    if doubtful and separation.find(search):
        return
    if search.on_boundary:
        search.outcome = CONVERGED if search.outcome == CONVERGED else STALLED
        return

    if search.outcome in (DIVERGING, BLOCKED):
        search.run(watches=False, maxiter=100)
    if not _is_sound(search) and not search.is_spent and rank.orthogonalise(search):
        search.run(watches=False, maxiter=100)
        # Orthogonal under the working weights, a step to infinity can look short.
        if search.outcome == NOT_FINITE or search.outcome == CONVERGED and not _is_settled(search):
            search.outcome = STALLED
    if search.outcome != CONVERGED and (search.nit < 10 or not separation.find(search)):
        search.inform()


def _is_sound(search: Search) -> bool:
    return search.outcome == CONVERGED and search.inflation < MOST_INFLATION


def find_start(search: Search) -> None:
    """If the loop could not take its first step, deal with the cause and run it again."""
    from fastopt.models.irls import boundary, rank

    if search.outcome == NOT_FINITE or boundary.is_swamped(search):
        search.reduce(require_finite, max)
        boundary.enter_domain(search)
        search.run()
    if search.outcome == COLLINEAR:
        rank.drop_aliased(search)
        search.run()
        if search.outcome == NOT_FINITE or boundary.is_swamped(search):
            boundary.enter_domain(search)
            search.run()
    search.checks_rank = False


def require_finite(chunk: Chunk) -> int:
    """Raise `NonFiniteDesign` for the first such entry of X."""
    design = chunk.design
    poisoned = np.isnan(design.times(np.zeros(design.columns)))
    if poisoned.any():
        row = int(poisoned.argmax())
        z = design.take(row, row + 1)[0]
        column = int(np.isfinite(z).argmin())
        raise NonFiniteDesign(row, column - design.intercept, z[column])
    return 0


def _is_settled(search: Search) -> bool:
    return search.reduce(_largest_move, max, search.family, search.beta, search.direction) < 1e-3


def _largest_move(
    chunk: Chunk, family: Family, beta: NDArray[np.float64], direction: NDArray[np.float64]
) -> float:
    eta = predictors_of(chunk, family, beta)
    moves = chunk.design.times(direction.reshape(len(eta), -1))
    size = np.abs(eta) + np.abs(eta).mean() if eta.size else eta
    return float(np.max(np.abs(moves) / (size + 1e-300), initial=0, where=weights_of(chunk) > 0))
