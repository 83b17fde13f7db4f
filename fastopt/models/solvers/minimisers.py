"""`glm(method=...)`: any minimiser, on the compiled pass that IRLS uses.

The minimiser sees the coefficients of standardised columns, so that units do not slow it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.diagonal import moments
from _fastopt.glm.estimates import to_caller
from _fastopt.glm.loss import Loss
from fastopt.models.data.blocks import design_of
from fastopt.models.irls import core
from fastopt.models.irls.search import ridge_of
from fastopt.models.solvers.direct import GRAM_LIMIT
from fastopt.optimize.minimize import solve
from fastopt.status import Status

if TYPE_CHECKING:
    from fastopt.models.families import Family
    from fastopt.models.irls.sources import Data

BUDGETS = {Status.MAX_ITERATIONS: "maxiter", Status.MAX_EVALUATIONS: "maxfun"}


def fit_by_minimiser(
    data: Data,
    family: Family,
    matrix: Any,
    l2: float,
    method: str,
    options: Any,
    start: Any,
    tol: float | None,
    maxiter: int | None,
    callback: Any,
    inference: bool,
) -> core.Fit:
    """Minimise deviance / 2 + l2 / 2 · |w|², and describe the result as IRLS would."""
    if family.estimates_theta:
        raise ValueError('Only method="irls" estimates θ. Give it, as NegativeBinomial(theta).')
    if maxiter is not None:
        options = {"maxiter": maxiter, **(options or {})}
    view = data if matrix is None else standardised(data, matrix)
    design, model = view.sample.design, core.model_of(view, family)

    x0 = model.start() if start is None else core.internal_start(start, design, family)
    deviance = model.at(x0)[0]
    if not np.isfinite(deviance):
        # IRLS names a value that is not finite, or else finds coefficients with valid means.
        x0 = core.internal_start(core.fit(view, family, l2, maxiter=1).params, design, family)
        deviance = model.at(x0)[0]

    def observe(intermediate_result: Any) -> None:
        x = intermediate_result.x
        report(intermediate_result.nit, x, model.at(x)[0])

    loss = Loss(model, ridge_of(design, l2))
    if callback is not None:
        report = core.in_callers_units(callback, design, family, bool(l2 and family.classes))
        report(0, x0, deviance)
    result = solve(loss, x0, (), method, tol=tol, callback=callback and observe, options=options)

    params = to_caller(design, result.x, None, 1.0)[0]
    beta = core.internal_start(params, data.sample.design, family)

    # Unless the caller's own budget ended the run, a failure may be separation, which `finish`
    # looks for after a stall.
    spent = result.status in BUDGETS and BUDGETS[result.status] in (options or ())
    status = result.status if result.success or spent else Status.STALLED
    covariance = model.size <= GRAM_LIMIT
    fit = core.finish(data, family, beta, l2, status, result.nit, inference, covariance)
    fit.passes += model.passes
    if fit.status == Status.STALLED:
        fit.status = result.status
    return fit


def standardised(data: Any, matrix: Any) -> Data:
    """The same rows with columns of unit mean square, and of zero mean where they are dense."""
    design = data.design
    mean, squares = moments(design)
    mean[: 1 if design.intercept else None] = 0
    if not isinstance(matrix, (np.ndarray, tuple)):
        mean[design.centre == 0] = 0
    variance = squares - mean * mean
    usable = np.isfinite(variance) & (variance > 1e-10 * mean * mean)
    centre = design.centre + np.where(usable, mean, 0) / design.scale
    scale = design.scale / np.sqrt(np.where(usable, variance, 1))
    return data.with_design(design_of(matrix, design.intercept, (centre, scale)))
