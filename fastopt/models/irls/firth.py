"""Firth's correction: minimise deviance / 2 − ½ ln det I(β), whose minimum is always finite.

With hᵢ = wᵢ zᵢᵀI⁻¹zᵢ, the penalty adds ½ hᵢ · d ln wᵢ / dη to each row's score.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.family import terms
from _fastopt.glm.model import Model, Want
from _fastopt.glm.sweep import weighted_sum
from fastopt.models.irls.rescue import find_start
from fastopt.models.irls.sandwich import quadratic_forms
from fastopt.models.irls.search import CONVERGED, MAX_ITERATIONS, NOT_FINITE, STALLED, Search
from fastopt.models.irls.sources import add, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family


def fit_firth(search: Search) -> None:
    """Run the search on the penalised likelihood. Standard errors are from I at its minimum."""
    family = search.family
    if family.name not in ("binomial", "multinomial", "poisson") or search.model.bounded:
        raise ValueError(
            "firth=True is for the binomial family with the logit, probit or cloglog link, the "
            f"multinomial, and the Poisson with the log link; not {family.name} with {family.link}."
        )
    if search.step is not None:
        raise ValueError("firth=True cannot be combined with l1.")

    # No steps yet: this only checks the data and drops aliased columns.
    maxiter, callback = search.maxiter, search.callback
    search.maxiter, search.callback, search.cold = 0, None, False
    search.run()
    find_start(search)
    search.maxiter, search.callback = maxiter, callback
    if search.outcome == NOT_FINITE:
        return

    model = _Penalised(search.view.sample, family, exact=False)
    model.search = search
    search.run(watches=False, model=model)
    if search.outcome not in (CONVERGED, MAX_ITERATIONS):
        search.outcome = STALLED
    search.inform()


class _Penalised(Model):
    search: Search

    def compute(self, beta: NDArray[np.float64], want: int) -> tuple[Any, ...]:
        search = self.search
        deviance, gradient, information = search.model.at(beta, Want.EXPECTED)
        free = np.ones(self.columns, bool) if search.free is None else search.free
        block = np.ix_(*[np.tile(free, self.predictors)] * 2)
        try:
            factor = np.linalg.cholesky((information + search.penalty_matrix())[block])
        except np.linalg.LinAlgError:
            deviance = math.inf
        if deviance == math.inf:
            return deviance, 0.0, 1.0, gradient, None

        root = np.zeros_like(information)
        root[block] = np.linalg.inv(factor).T
        search.other_passes += 1
        (adjustment,) = search.view.reduce(_adjustment, add, search.family, beta, root)
        # I is not the Hessian, but near enough for the step's secant corrections to do the rest.
        objective = deviance - 2 * np.log(factor.diagonal()).sum()
        return objective, 0.0, 1.0, gradient - adjustment, information if want else None


def _adjustment(
    chunk: Chunk, family: Family, beta: NDArray[np.float64], root: NDArray[np.float64]
) -> tuple[NDArray[np.float64]]:
    """The gradient of ½ ln det I."""
    eta = predictors_of(chunk, family, beta)
    forms = quadratic_forms(chunk.design, root)
    if family.classes:
        # ½ tr(Q ∂W/∂ηₖ) for W = diag(p) − ppᵀ is ½ (W (diag Q − 2Qp))ₖ.
        p = family.mean(eta.T)[:, 1:]
        v = np.einsum("ikk->ik", forms) - 2 * np.einsum("ikl,il->ik", forms, p)
        scores = (p * (v - (p * v).sum(axis=1, keepdims=True))).T
    elif family.name == "poisson":
        scores = forms[:, 0, 0] * family.mean(eta)
    else:
        # The weight is minus the product of a success's score and a failure's.
        _, up, up_bend = terms(family.code, eta, 1.0, None, False)
        _, down, down_bend = terms(family.code, eta, 0.0, None, False)
        scores = forms[:, 0, 0] * (up_bend * down + up * down_bend)
    scores *= weights_of(chunk) / 2
    return (np.concatenate([weighted_sum(chunk.design, line) for line in scores]),)
