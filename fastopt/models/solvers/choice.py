"""Which solver a fit gets, from its penalties and its shape."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.estimates import to_caller
from _fastopt.glm.proximal import ProximalStep
from fastopt.models.irls import core
from fastopt.models.irls.search import CONVERGED, require_cases
from fastopt.models.solvers import probes
from fastopt.models.solvers.direct import (
    GRAM_LIMIT,
    Direct,
    Request,
    Solver,
    describe,
    gram_pays,
)

if TYPE_CHECKING:
    from fastopt.models.families import Family
    from fastopt.models.irls.sources import Data

# A ridge fit with this many coefficients or fewer has standard errors, whatever they cost.
ALWAYS_INFORMED = 1000

# Below this many columns, a Gram matrix of all of them costs less than choosing some.
SCREEN_FROM = 250


def fit(
    data: Data,
    family: Family,
    matrix: Any = None,
    *,
    l2: float = 0.0,
    l1: float = 0.0,
    method: str = "irls",
    options: Any = None,
    firth: bool = False,
    start: Any = None,
    tol: float | None = None,
    maxiter: int | None = None,
    callback: Any = None,
    inference: bool = True,
) -> core.Fit:
    """Minimise deviance / 2 + l2 / 2 · |w|² + l1 · |w|₁. The other arguments are `core.fit`'s.

    `matrix` holds the columns from which `data` was built, if those are in memory.
    """
    by_irls = method == "irls" or method is None or str(method).lower() == "irls"
    if by_irls and options:
        raise ValueError('options are for the minimisers: method="irls" takes tol and maxiter.')
    if by_irls and l1 == 0 and (firth or matrix is None or has_gram(data, family, l2, inference)):
        unwatched = start is None and maxiter is None and callback is None and not firth
        if matrix is not None and data.sample.design.sparse and unwatched:
            start = matrix_free_start(data, family, l2)
        return core.fit(data, family, l2, firth, start, tol, maxiter, callback, inference)

    core.check_settings(l2, tol, maxiter)
    if not 0 <= l1 < math.inf:
        raise ValueError(f"l1 must be zero or positive, not {l1!r}.")
    require_cases(data)
    if firth:
        raise ValueError('firth=True goes with method="irls", and not with l1.')
    if l1 and not by_irls:
        raise ValueError(f'l1 is not smooth, so it needs method="irls", not {method!r}.')

    unchecked = not (l1 or l2 or matrix is None or has_gram(data, family, 0, inference))
    if unchecked:
        probes.require_full_rank(data)
    limits = (start, tol, maxiter, callback, inference)
    if by_irls:
        found = fit_by_steps(data, family, matrix, l1, l2, *limits)
    else:
        from fastopt.models.solvers.minimisers import fit_by_minimiser

        found = fit_by_minimiser(data, family, matrix, l2, method, options, *limits)
    if unchecked:
        probes.mark_separation(data, found)
    return found


def fit_by_steps(
    data: Data,
    family: Family,
    matrix: Any,
    l1: float,
    l2: float,
    start: Any,
    tol: float | None,
    maxiter: int | None,
    callback: Any,
    inference: bool,
) -> core.Fit:
    """Run the IRLS loop with a lasso or matrix-free step."""
    design = data.sample.design
    family = family.with_all_rows() if l1 or l2 else family
    report = callback and core.in_callers_units(callback, design, family)
    beta = core.null_start(data, family)
    if start is not None:
        given = core.internal_start(start, design, family)
        model = core.model_of(data, family)
        step = ProximalStep(model, 0).aim(l1, l2)
        if maxiter == 0 or step.value(model, given) <= step.value(model, beta):
            beta = given
    request = Request(l1, l2, tol, maxiter, report, cold=start is None)
    solution = solver_for(data, family, matrix, bool(l1), bool(l2)).solve(beta, request)
    return describe(data, solution, inference, family.estimates_theta)


def has_gram(data: Any, family: Family, l2: float, inference: bool) -> bool:
    """Whether a smooth fit takes Newton's ordinary step, which also gives standard errors."""
    design = data.design
    size = design.columns * family.predictors
    if not l2:
        return size <= GRAM_LIMIT
    if size <= (ALWAYS_INFORMED if inference else 150):
        return True
    return design.columns <= design.rows and gram_pays(core.model_of(data, family), design, True)


def matrix_free_start(data: Any, family: Family, l2: float) -> Any:
    """Where Gram matrices are dear, find the optimum without: one then serves to describe it."""
    model = core.model_of(data, family)
    if not (data.count and 0 <= l2 < math.inf) or gram_pays(model, data.design, smooth=True):
        return None
    direct = Direct(data, family.with_all_rows() if l2 else family)
    request = Request(0, l2, tol=1e-10)  # so that Newton's loop need take no step
    solution = direct.run(direct.model.start(), request) if direct.routine else None
    if solution is None or solution.status != CONVERGED:
        return None
    return to_caller(data.design, solution.beta, None, 1.0)[0]


def solver_for(
    data: Any, family: Family, matrix: Any, lasso: bool, ridge: bool, path: bool = False
) -> Solver:
    """The solver for one fit or a whole path."""
    design = data.sample.design
    if matrix is None or design.columns * family.predictors < SCREEN_FROM:
        return Direct(data, family)
    dense = isinstance(matrix, (np.ndarray, tuple))
    if path and dense and family.is_linear and design.columns <= min(design.rows, 3000):
        return Direct(data, family)  # one Gram matrix serves every strength
    if lasso and design.columns > 100:
        from fastopt.models.solvers.screening import Screened

        return Screened(data, family)
    if ridge and not lasso and dense and design.rows < min(design.columns, GRAM_LIMIT):
        from fastopt.models.solvers.rowspace import RowSpace

        return RowSpace(data, family, matrix)
    return Direct(data, family)
