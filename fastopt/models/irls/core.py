"""The way into a GLM fit: checked data and a family in, plain numbers out.

`data` is a `Chunk`, or any object with its `sample` and `reduce`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.estimates import in_range, to_caller
from fastopt.models.irls.record import Fit
from fastopt.models.irls.rescue import rescue
from fastopt.models.irls.search import CONVERGED, NOT_FINITE, SEPARATED, STALLED, Search
from fastopt.models.irls.sources import Data, intercept_only, mapped, model_of
from fastopt.models.irls.totals import Totals, totals_of_chunk

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from _fastopt.glm.design import Design
    from _fastopt.glm.step import Step
    from fastopt.models.families import Family

Callback = Callable[[int, "NDArray[np.float64]", float], object]

# A dispersion below this may be a mean of squares that have lost their digits.
TINY = 1e-305


def fit(
    data: Data,
    family: Family,
    l2: float = 0.0,
    firth: bool = False,
    start: ArrayLike | None = None,
    tol: float | None = None,
    maxiter: int | None = None,
    callback: Callback | None = None,
    inference: bool = True,
    step: Step | Callable[[Any], Step] | None = None,
) -> Fit:
    """Minimise deviance / 2 + l2 / 2 · |w|², and diagnose the result.

    `start` and the coefficients that `callback(nit, params, deviance)` sees are in the caller's
    units. Without `inference` there are no standard errors, null deviance or log-likelihood.
    A `step`, or a function that makes one from the model, replaces Newton's and owns the penalty.
    """
    check_settings(l2, tol, maxiter)
    search = Search(data, family, l2, inference, tol, maxiter, step)
    if callback is not None:
        search.callback = in_callers_units(callback, search.design, family, search.expands)
    search.begin(None if start is None else internal_start(start, search.design, family))

    estimated = family.estimates_theta
    if firth:
        from fastopt.models.irls.firth import fit_firth

        fit_firth(search)
    else:
        search.run()
        rescue(search)
    if estimated:
        from fastopt.models.irls.theta import estimate_theta

        estimate_theta(search)
    if inference and tol and tol > 1e-8 and search.outcome == CONVERGED and not search.on_boundary:
        search.inform()  # the last step was too long to leave the deviance as it was
    return _conclude(search, inference, estimated)


def finish(
    data: Data,
    family: Family,
    beta: ArrayLike,
    l2: float = 0.0,
    status: int = CONVERGED,
    nit: int = 0,
    inference: bool = True,
    covariance: bool = True,
) -> Fit:
    """Describe internal coefficients that were found some other way.

    Without `covariance`, nothing of size p × p is allocated, and nothing is diagnosed.
    """
    search = Search(data, family, l2, inference and covariance)
    search.beta = np.array(beta, dtype=float).ravel()
    search.outcome, search.nit = int(status), nit
    if not covariance:
        search.model.at(search.beta)
        search.sparse = True
    elif not search.inform() and status in (CONVERGED, STALLED):
        # Another minimiser stops on a plateau as it does at a minimum.
        second_opinion = fit(data, family, l2, inference=inference)
        if second_opinion.aliased or second_opinion.separated or second_opinion.on_boundary:
            return second_opinion
    return _conclude(search, inference, False)


def check_settings(l2: float, tol: float | None, maxiter: int | None) -> None:
    """Raise ValueError for a setting that makes no sense."""
    if not 0 <= l2 < math.inf:
        raise ValueError(f"l2 must be zero or positive, not {l2!r}.")
    if tol is not None and not 0 <= tol < math.inf:
        raise ValueError(f"tol must be zero or positive, not {tol!r}.")
    if maxiter is not None and not 0 <= operator.index(maxiter) < 2**63:
        raise ValueError(f"maxiter must be zero or positive, not {maxiter!r}.")


def null_start(data: Data, family: Family) -> NDArray[np.float64]:
    """Return the internal coefficients of a fit with one mean for all rows."""
    return model_of(data.sample, family).start()


def all_rows(family: Family, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn coefficients against the first class into K rows that sum to zero."""
    lines = values.reshape(family.predictors, -1)
    lines = np.vstack([np.zeros_like(lines[0]), lines])
    return (lines - lines.mean(axis=0)).reshape(-1, *values.shape[1:])


def in_callers_units(
    callback: Callback, design: Design, family: Family, expands: bool = False
) -> Callback:
    """Wrap a callback so that it can be called with internal coefficients."""

    def converted(nit: int, beta: NDArray[np.float64], deviance: float) -> None:
        params, _ = to_caller(design, all_rows(family, beta) if expands else beta, None, 1.0)
        callback(nit, params if family.classes else params[0], deviance)

    return converted


def internal_start(start: ArrayLike, design: Design, family: Family) -> NDArray[np.float64]:
    """Convert from the caller's units. NaN, as for an aliased column, counts as zero."""
    params = np.array(start, dtype=float)
    if family.classes and params.size == family.classes * design.columns:
        params = params.reshape(family.classes, -1)
        params = params if family.all_rows else params[1:] - params[0]
    if params.size != family.predictors * design.columns:
        raise ValueError(
            f"start must have {family.predictors * design.columns} values"
            f"{', the intercept first' * design.intercept}, but has shape {params.shape}."
        )
    if np.isinf(params).any():
        raise ValueError("start must be finite.")
    params = np.nan_to_num(params).reshape(family.predictors, design.columns)
    beta = params / design.scale
    if design.intercept:
        beta[:, 0] += (params * design.centre).sum(axis=1)  # a product would wake BLAS's threads
    return beta.ravel()


def _conclude(search: Search, inference: bool, estimated: bool) -> Fit:
    family, design = search.family, search.design
    deviance, beta, root = search.model.deviance, search.beta, search.root
    rank = int(np.count_nonzero(beta)) if search.sparse else beta.size
    rank -= len(search.aliased) * family.predictors

    dispersion = null_deviance = loglike = aic = math.nan
    nobs = search.data.sample.count
    if inference:
        # A remote model took the totals in its first pass.
        totals = getattr(search.model, "totals", None)
        totals = totals or search.data.reduce(totals_of_chunk, Totals.__add__, family)
        nobs = totals.count
        if family.fixed_dispersion:
            dispersion = 1.0
        elif nobs > rank:
            dispersion = search.model.pearson / (nobs - rank)
        null_deviance = _null_deviance(search) if totals.null is None else totals.null
        loglike = totals.loglike(family, deviance)
        aic = 2 * (rank + (estimated or not family.fixed_dispersion) - loglike)

    if search.outcome == CONVERGED and (
        not in_range(design, beta) or (dispersion < TINY and _squares_underflow(search))
    ):
        search.outcome, root = NOT_FINITE, None

    if search.expands:
        beta = all_rows(family, beta)
        root = None if root is None else all_rows(family, root)
        family = family.with_all_rows()
    params, se = to_caller(design, beta, root, dispersion)
    if search.aliased:
        params[:, search.aliased] = np.nan
    if se is not None and (search.aliased or search.separated or search.on_boundary):
        se[:, slice(None) if search.on_boundary else [*search.aliased, *search.separated]] = np.nan
    if not family.classes:
        params, se = params[0], None if se is None else se[0]

    return Fit(
        params, se, deviance, null_deviance, dispersion, loglike, aic, rank, nobs,
        search.outcome, search.nit, search.passes, search.aliased, search.separated,
        search.on_boundary, family, design.intercept, design.centre, design.scale, beta, root,
        search.model.last_gradient if search.rotation is None and not search.expands else None,
    )  # fmt: skip


def _squares_underflow(search: Search) -> bool:
    """Whether the units of y, and not a perfect fit, can explain a dispersion of about zero."""
    sample, power = search.data.sample, search.family.power or 0
    size = max(-sample.lowest, sample.highest)
    if size == 0:
        return False
    exponent = math.log10(sample.total / sample.count) + (2 - power) * math.log10(size)
    return exponent - 30 < math.log10(TINY)  # residuals of 1e-15 |y| are rounding error


def _null_deviance(search: Search) -> float:
    """As in R: the deviance with the offset alone, and a fitted intercept if the model has one."""
    data = mapped(search.data, intercept_only)
    null = Search(data, search.family, informs=False, tol=1e-7)
    null.begin(None)
    if search.design.intercept:
        null.run()
        rescue(null)
    else:
        null.model.at(null.beta)
    search.other_passes += null.passes
    found = not search.design.intercept or null.outcome in (CONVERGED, SEPARATED)
    return null.model.deviance if found else math.nan
