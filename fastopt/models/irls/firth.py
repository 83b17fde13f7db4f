"""Firth's correction: the search, run on the penalised likelihood of glm/firth.pyx."""

from __future__ import annotations

import operator
from functools import partial
from typing import TYPE_CHECKING

from _fastopt.glm.firth import Adjustment, FirthModel
from _fastopt.glm.step import NewtonStep
from fastopt.models.irls.rescue import find_start
from fastopt.models.irls.search import CONVERGED, MAX_ITERATIONS, NOT_FINITE, STALLED, Search

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family


def fit_firth(search: Search) -> None:
    """Run the search on the penalised likelihood. Standard errors are from I at its minimum."""
    family = search.family
    if family.name not in ("binomial", "multinomial", "poisson") or family.bounded:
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

    step = NewtonStep(search.model, search.view_ridge, search.free)
    remote = partial(search.view.reduce, _adjustment, operator.add, family)
    model = FirthModel(search.view.sample, family, search.model, step, remote)
    search.run(watches=False, model=model)
    search.other_passes += model.passes
    if search.outcome not in (CONVERGED, MAX_ITERATIONS):
        search.outcome = STALLED
    search.inform()


def _adjustment(
    chunk: Chunk, family: Family, beta: NDArray[np.float64], root: NDArray[np.float64]
) -> NDArray[np.float64]:
    return Adjustment(chunk, family).at(beta, root)
