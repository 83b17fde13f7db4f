"""Penalised fits on all of a design's columns, by one loop that is kept from penalty to penalty."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.conjugate import ConjugateStep
from _fastopt.glm.estimates import to_caller
from _fastopt.glm.irls import Irls
from _fastopt.glm.lasso import LassoStep
from _fastopt.glm.quadratic import QuadraticModel
from fastopt.models.irls import core
from fastopt.models.irls.search import CONVERGED, MAX_ITERATIONS, STALLED

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from _fastopt.glm.model import Model
    from fastopt.models.families import Family
    from fastopt.models.irls.sources import Data

# The most coefficients for which a Gram matrix is formed. It and its copies then take about 2 GB.
GRAM_LIMIT = 8000

# The size and `Model.hessian_cost` beyond both of which matrix-free steps were measured to be
# quicker. Sparse columns are seldom much correlated, and their Gram matrix is slow to form.
DENSE_BREAK_EVEN = 2500, 400
SPARSE_BREAK_EVEN = 150, 10

MOST_PRODUCTS = 50_000


@dataclass
class Request:
    """The penalties of one fit, in the caller's units, and its limits."""

    l1: float
    l2: float
    tol: float | None = None
    maxiter: int | None = None
    callback: Callable[[int, NDArray[np.float64], float], object] | None = None  # sees beta
    cold: bool = False  # whether a fit to a sample of the rows may improve on the start


@dataclass
class Solution:
    """Where a fit ended. `beta` is internal, and `family` holds θ if that was estimated."""

    beta: NDArray[np.float64]
    deviance: float
    pearson: float
    status: int
    nit: int
    passes: int
    family: Family
    on_boundary: bool = False
    separated: tuple[int, ...] = ()

    @classmethod
    def of(cls, fit: core.Fit) -> Solution:
        pearson = fit.dispersion * fit.df_resid
        counts = fit.status, fit.nit, fit.passes
        return cls(
            fit.beta, fit.deviance, pearson, *counts, fit.family, fit.on_boundary, fit.separated
        )


class Solver(Protocol):
    def solve(self, start: NDArray[np.float64], request: Request) -> Solution:
        """Minimise from internal coefficients, which are not changed."""


def gram_pays(model: Model, design: Any, smooth: bool = False) -> bool:
    """Whether the lasso's step, or Newton's if `smooth`, is quicker than the matrix-free one."""
    size, cost = SPARSE_BREAK_EVEN if design.sparse else DENSE_BREAK_EVEN
    cost *= 3 if smooth else 1
    return model.size <= size or (model.size <= GRAM_LIMIT and model.hessian_cost < cost)


class Direct:
    """Steps by a Gram matrix where that pays, and otherwise matrix-free.

    Conjugate gradients can crawl where a factorisation would not. So if a Gram matrix fits in
    memory, they get about as long as it would take, and then it takes over.
    """

    def __init__(self, data: Data, family: Family, try_free: bool = False) -> None:
        """With `try_free`, matrix-free steps come first whatever the shape."""
        self.data, self.family = data, family
        self.model = core.model_of(data, family)
        self.routine = not family.bounded and not family.estimates_theta
        remote = not isinstance(data, Chunk)
        self.use(gram=remote or (gram_pays(self.model, data.sample.design) and not try_free))

    def use(self, gram: bool) -> None:
        self.gram = gram
        if gram and self.family.is_linear and isinstance(self.data, Chunk):
            self.model = QuadraticModel(self.data, self.family)
        self.step = self.make_step(self.model)
        self.loop = Irls(self.model, self.step)
        self.loop.watches = True

    def make_step(self, model: Model) -> Any:
        if self.gram:
            return LassoStep(model)
        fits = model.size <= GRAM_LIMIT
        return ConjugateStep(model, 300 + int(6 * model.hessian_cost) if fits else MOST_PRODUCTS)

    def solve(self, start: NDArray[np.float64], request: Request) -> Solution:
        # A run that is taken back would leave its iterations in a history.
        solution = self.run(start, request) if self.routine and not request.callback else None
        if solution is None:
            solution = self.run_with_diagnosis(start, request)
        if solution.status == STALLED and not self.gram and self.model.size <= GRAM_LIMIT:
            self.use(gram=True)
            return self.solve(start, request)
        return solution

    def run(self, start: NDArray[np.float64], request: Request) -> Solution | None:
        """Run the loop alone. Return None if it ends with a doubt."""
        model, beta, passes = self.model, start.copy(), self.model.passes
        self.step.aim(request.l1, request.l2, request.tol)
        status = self.loop.run(beta, request.tol, request.maxiter, None, request.cold)
        if status not in (CONVERGED, MAX_ITERATIONS) and (self.gram or status != STALLED):
            return None
        nit, passes = self.loop.nit, model.passes - passes
        return Solution(beta, model.deviance, model.pearson, status, nit, passes, self.family)

    def run_with_diagnosis(self, start: NDArray[np.float64], request: Request) -> Solution:
        """Take the long way, which finds a valid start, θ, separation and optima on a boundary."""
        design = self.data.sample.design

        def report(nit: int, params: NDArray[np.float64], deviance: float) -> None:
            if request.callback is not None:
                request.callback(nit, core.internal_start(params, design, self.family), deviance)

        fit = core.fit(
            self.data,
            self.family,
            start=to_caller(design, start, None, 1.0)[0],
            tol=request.tol,
            maxiter=request.maxiter,
            callback=request.callback and report,
            step=lambda model: self.make_step(model).aim(request.l1, request.l2, request.tol),
        )
        return Solution.of(fit)


def describe(data: Data, solution: Solution, inference: bool, estimated: bool) -> core.Fit:
    """The record of a solution. `estimated` says whether θ was."""
    beta = balanced(solution.beta, data.sample.design, solution.family)
    fit = core.finish(
        data, solution.family, beta, 0, solution.status, solution.nit, inference, covariance=False
    )
    fit.passes += solution.passes
    fit.aic += 2 * estimated
    fit.on_boundary, fit.separated = solution.on_boundary, solution.separated
    return fit


def balanced(beta: NDArray[np.float64], design: Any, family: Family) -> NDArray[np.float64]:
    """Shift the intercepts of a multinomial's K rows so that the caller's sum to zero."""
    if family.all_rows and design.intercept:
        beta = beta.copy()
        beta[:: design.columns] -= to_caller(design, beta, None, 1.0)[0][:, 0].mean()
    return beta
