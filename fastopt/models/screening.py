"""The lasso on many columns: fit a few, and check the optimality conditions of the rest.

A column whose coefficient is zero is rightly so while |gⱼ| ≤ l1. The working set holds the nonzero
coefficients and the columns nearest to breaking that condition, and grows until none outside it
does. Along a path it starts from the strong rule, |gⱼ| > 2 l1 − l1_before (Tibshirani et al.,
2012), so that one pass over the whole design usually confirms a fit.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastopt.models import core
from fastopt.models.blocks import select_columns
from fastopt.models.penalised import Direct, Request, Solution
from fastopt.models.search import CONVERGED, MAX_ITERATIONS, STALLED

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family

FIRST_SIZE = 64
MOST_ROUNDS = 200

# While columns are known to be missing, a fit only has to show which.
LOOSE = 0.03


class Screened:
    """`matrix` holds the columns from which `data` was built."""

    def __init__(self, data: Chunk, family: Family, matrix: Any) -> None:
        self.data, self.family, self.matrix = data, family, matrix
        self.design = data.design
        self.model = core.model_of(data, family)
        self.inside = np.zeros(self.design.columns, bool)
        self.direct: Direct | None = None
        self.known: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
        self.last_l1 = 0.0

    def solve(self, start: NDArray[np.float64], request: Request) -> Solution:
        l1, self.last_l1, before = request.l1, request.l1, self.last_l1
        threshold = max(2 * l1 - before, 0.8 * l1) if before > l1 else l1
        beta, nit, passes = start, 0, self.model.passes
        pull = self.pull(beta)
        for _ in range(MOST_ROUNDS):
            complete = self.choose(beta, pull, threshold)
            tol = request.tol if complete else max(request.tol or 0, LOOSE)
            solution = self.solve_inside(beta, replace(request, tol=tol), nit)
            beta, nit, threshold = solution.beta, nit + solution.nit, l1
            if self.inside.all() or solution.status == MAX_ITERATIONS:
                break
            if solution.on_boundary:
                pull = np.full_like(pull, np.inf)  # the boundary's own force is not in the gradient
                continue
            if solution.family != self.family:
                self.model = core.model_of(self.data, solution.family)
            pull = self.pull(beta)
            if complete and not (pull[~self.inside] > l1 * (1 + 1e-10)).any():
                break
        else:
            solution.status = STALLED
        if solution.status == CONVERGED and not np.isfinite(self.model.deviance):
            # Some column outside is not finite, and the whole design's diagnosis names it.
            return Direct(self.data, self.family).solve(beta, request)
        return replace(solution, nit=nit, passes=max(self.model.passes - passes, solution.passes))

    def pull(self, beta: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each column's largest |gradient|, in the caller's units."""
        if self.known is None or self.known[0] is not beta:
            gradient = self.model.at(beta)[1].reshape(-1, self.design.columns)
            self.known = beta, np.abs(gradient).max(axis=0) / self.design.scale
        return self.known[1]

    def choose(self, beta: NDArray[np.float64], pull: Any, threshold: float) -> bool:
        """Make the working set. Return whether it holds every column that pulls hard enough."""
        needed = beta.reshape(-1, len(pull)).any(axis=0)
        needed[: self.design.intercept] = True
        wanted = needed | (pull > threshold)
        if self.direct is not None and self.inside[wanted].all():
            return True

        count, most = np.count_nonzero(needed), np.count_nonzero(wanted)
        growth = 4 if self.design.sparse else 2
        size = min(most + 16 + count // 8, max(growth * count, count + FIRST_SIZE))
        if size > 0.75 * len(pull) or np.isinf(pull[~needed]).all():
            self.inside[:] = True
            self.direct = Direct(self.data, self.family)
            return True

        columns = np.sort(np.argpartition(np.where(needed, -np.inf, -pull), size)[:size])
        self.inside[:] = False
        self.inside[columns] = True
        design = select_columns(self.design, self.matrix, columns)
        self.direct = Direct(self.data.with_design(design), self.family)
        return bool(size >= most)

    def solve_inside(self, start: NDArray[np.float64], request: Request, done: int) -> Solution:
        """Fit the working set, counting iterations on from `done`."""
        assert self.direct is not None
        chosen = np.tile(self.inside, self.family.predictors)

        def spread(part: NDArray[np.float64]) -> NDArray[np.float64]:
            beta = np.zeros(len(chosen))
            beta[chosen] = part
            return beta

        def report(nit: int, part: NDArray[np.float64], deviance: float) -> None:
            if callback is not None and (nit or not done):
                callback(done + nit, spread(part), deviance)

        callback = request.callback
        maxiter = None if request.maxiter is None else request.maxiter - done
        request = replace(request, maxiter=maxiter, callback=callback and report)
        request.cold &= not done
        solution = self.direct.solve(start[chosen], request)
        solution.beta = spread(solution.beta)
        return solution
