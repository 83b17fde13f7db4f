"""The lasso on many columns: fit a few, and check the optimality conditions of the rest.

A column whose coefficient is zero is rightly so while |gⱼ| ≤ l1. The working set holds the nonzero
coefficients and the columns nearest to breaking that condition, and grows until none outside it
does. Along a path it starts from the strong rule, |gⱼ| > 2 l1 − l1_before (Tibshirani et al.,
2012), so that one pass over the whole design usually confirms a fit.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastopt.models.irls import core, rescue
from fastopt.models.irls.search import CONVERGED, NOT_FINITE, STALLED
from fastopt.models.solvers.direct import Direct, Request, Solution

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family

FIRST_SIZE = 64
MOST_ROUNDS = 200

# While columns are known to be missing, a fit only has to show which.
LOOSE = 0.03


class Screened:
    def __init__(self, data: Chunk, family: Family) -> None:
        self.data, self.family = data, family
        self.design: Any = data.design
        self.model = core.model_of(data, family)
        self.inside = np.zeros(self.design.columns, bool)
        self.direct: Direct | None = None
        self.known: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
        self.last_l1 = 0.0

    def solve(self, start: NDArray[np.float64], request: Request) -> Solution:
        l1, before = request.l1, self.last_l1
        self.last_l1 = l1
        threshold = max(2 * l1 - before, 0.8 * l1) if before > l1 else l1
        beta, nit, passes, held = start, 0, self.model.passes, -1
        kept = np.zeros_like(self.inside)
        for _ in range(MOST_ROUNDS):
            needed = np.count_nonzero(beta.reshape(-1, len(kept)), axis=0) > 0
            needed[: self.design.intercept] = True
            complete = self.choose(needed | kept, self.pull(beta), threshold)

            # Once the nonzero columns stop multiplying, fit closely and let none go, which ends it.
            closely = complete or np.count_nonzero(needed) < 1.25 * held
            held, threshold = int(np.count_nonzero(needed)), l1
            tol = request.tol if closely else max(request.tol or 0, LOOSE)
            solution = self.solve_inside(beta, request, tol, nit)
            beta, nit = solution.beta, nit + solution.nit
            if self.inside.all() or (nit == request.maxiter and solution.status != CONVERGED):
                break
            if solution.on_boundary or solution.status == NOT_FINITE:
                kept[:] = True  # the gradient leaves out the force of the domain's edge
                continue
            if solution.family != self.family:
                self.model = core.model_of(self.data, solution.family)
            if closely and not (self.pull(beta)[~self.inside] > l1 * (1 + 1e-10)).any():
                break
            kept = self.inside & closely
        else:
            solution.status = STALLED
        solution.nit, solution.passes = nit, self.model.passes - passes + solution.passes
        return solution

    def pull(self, beta: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each column's largest |gradient|, in the caller's units; infinite where it has none."""
        if self.known is None or self.known[0] is not beta:
            deviance, gradient, _ = self.model.at(beta)
            pull = np.abs(gradient.reshape(-1, self.design.columns)).max(axis=0) / self.design.scale
            if not math.isfinite(deviance):
                rescue.require_finite(self.data)
                pull[:] = np.inf
            self.known = beta, pull
        return self.known[1]

    def choose(self, needed: NDArray[np.bool_], pull: Any, threshold: float) -> bool:
        """Make the working set. Return whether it holds every column that pulls hard enough."""
        wanted = needed | (pull > threshold)
        if self.direct is not None and self.inside[wanted].all():
            return True

        count, most = np.count_nonzero(needed), np.count_nonzero(wanted)
        growth = 4 if self.design.sparse else 2
        size = min(most + 16 + count // 8, max(growth * count, count + FIRST_SIZE))
        if size > 0.75 * len(pull):
            self.inside[:] = True
            self.direct = Direct(self.data, self.family)
            return True

        order = np.where(needed, -np.inf, -np.minimum(pull, 1e308))
        columns = np.sort(np.argpartition(order, size)[:size])
        self.inside[:] = False
        self.inside[columns] = True
        self.direct = Direct(self.data.with_design(self.design.select(columns)), self.family)
        return bool(size >= most)

    def solve_inside(self, start: Any, request: Request, tol: Any, done: int) -> Solution:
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
        cold = request.cold and not done
        request = Request(request.l1, request.l2, tol, maxiter, callback and report, cold)
        solution = self.direct.solve(start[chosen], request)
        solution.beta = spread(solution.beta)
        return solution
