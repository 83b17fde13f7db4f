"""`glm_path`: the elastic net at many strengths, each fit starting from the last.

For each α it minimises deviance / 2n + α (ρ |w|₁ + (1 − ρ) |w|² / 2), where ρ is `l1_ratio`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from _fastopt.arrays import as_double, require_finite
from _fastopt.memory import require_memory
from fastopt.batch import run_batch, warn_failures
from fastopt.models.glm import open_source
from fastopt.models.irls import core, rescue
from fastopt.models.irls.sources import add, intercept_only, mapped
from fastopt.models.results.path import GLMPath
from fastopt.models.solvers import choice
from fastopt.models.solvers.direct import Request, Solution, balanced
from fastopt.status import Status

__all__ = ["GLMPath", "glm_path"]

# No ridge makes every coefficient zero, so its path starts where this share of lasso would.
LEAST_RATIO = 1e-3


def glm_path(
    X: Any,
    y: Any = None,
    family: Any = None,
    link: str | None = None,
    *,
    l1_ratio: float = 1.0,
    alphas: Any = None,
    eps: float | None = None,
    data: Any = None,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    missing: str = "raise",
    tol: float | None = None,
    maxiter: int | None = None,
    progress: bool = False,
) -> GLMPath:
    """Fit a lasso, elastic net or ridge at a sequence of strengths.

    Each fit is that of `glm` with ``l1 = n * alpha * l1_ratio`` and
    ``l2 = n * alpha * (1 - l1_ratio)``, where n is the number of rows, or the sum of the weights.
    Columns are not standardised: the penalty is in their own units.

    Parameters
    ----------
    X, y, family, link, data, weights, offset, intercept, missing, tol
        As in `glm`.
    l1_ratio : float
        From 0, a ridge, to 1, a lasso.
    alphas : array_like or int, optional
        The strengths, in any order, which the result keeps. Or how many to choose, by default
        100: these fall geometrically from the least at which every coefficient is zero.
    eps : float, optional
        The ratio of the last chosen strength to the first. It is 0.001 by default, or 0.01 where
        there are more columns than rows.
    maxiter : int, optional
        The most iterations for each fit.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    GLMPath
        Check `success`. If any fit fails, there is one `ConvergenceWarning`.

    Examples
    --------
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> path = fastopt.glm_path(X, [9, 7, 3, 1], "gaussian", alphas=[2, 0.5])
    >>> path.params.round(6)
    array([[5. , 1. , 0. ],
           [5. , 2.5, 0.5]])
    """
    if not 0 <= l1_ratio <= 1:
        raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio!r}.")
    core.check_settings(0, tol, maxiter)
    source = open_source(X, y, family, link, data, weights, offset, None, intercept, missing)
    try:
        path = follow(source, l1_ratio, alphas, eps, tol, maxiter, progress)
    except ValueError as error:
        raise source.explain(error) from None
    warn_failures(path, () if maxiter is None else (Status.MAX_ITERATIONS,))
    return path


def follow(
    source: Any, l1_ratio: float, alphas: Any, eps: Any, tol: Any, maxiter: Any, progress: bool
) -> GLMPath:
    """Fit from the strongest penalty to the weakest."""
    data, family, design = source.data, source.family.with_all_rows(), source.data.sample.design
    null = core.fit(mapped(data, intercept_only), source.family, inference=False)
    beta = np.zeros((family.predictors, design.columns))
    if design.intercept and null.status == Status.CONVERGED:
        beta[int(family.all_rows) :, 0] = null.beta
    beta = beta.ravel()

    null.nobs, n = data.reduce(count_rows, add)
    if alphas is None or isinstance(alphas, (int, np.integer)):
        eps = (1e-2 if design.columns > null.nobs else 1e-3) if eps is None else eps
        largest = largest_pull(data, null, beta) / n / max(l1_ratio, LEAST_RATIO)
        count = 100 if alphas is None else int(alphas)
        require_memory(max(count, 0) * (24 * beta.size + 2000))
        alphas = geometric_strengths(largest, count, eps)
    else:
        alphas = checked_strengths(alphas)

    l1, l2 = n * alphas * l1_ratio, n * alphas * (1 - l1_ratio)
    solver = choice.solver_for(data, family, source.matrix, l1_ratio > 0, l1_ratio < 1, path=True)
    order = np.argsort(-alphas, kind="stable")
    solutions: list[Any] = [None] * len(alphas)

    def solve(first: int, stop: int) -> None:
        nonlocal beta
        for k in order[first:stop]:
            if alphas[k] == 0:
                solutions[k] = unpenalised(source, tol, maxiter)
                continue
            solutions[k] = solver.solve(beta, Request(l1[k], l2[k], tol, maxiter))
            beta = solutions[k].beta

    run_batch(solve, len(alphas), progress)
    for solution in solutions:
        solution.beta = balanced(solution.beta, design, family)
    return GLMPath.of(solutions, source, null, alphas, l1, l2)


def count_rows(chunk: Any) -> tuple[int, float]:
    return chunk.count, chunk.total


def largest_pull(data: Any, null: core.Fit, beta: np.ndarray) -> float:
    """The least l1 that leaves every coefficient at zero: the null fit's largest gradient."""
    design, family = data.sample.design, null.family.with_all_rows()
    deviance, gradient, _ = core.model_of(data, family).at(beta)
    if not np.isfinite(deviance):
        data.reduce(rescue.require_finite, max)
        raise ValueError("Coefficients of zero give no valid mean under this link. Give alphas.")
    pull = abs(gradient.reshape(family.predictors, design.columns) / design.scale)

    # The margin keeps rounding from freeing a coefficient in the first fit.
    return float(pull[:, design.intercept :].max(initial=0)) * (1 + 1e-9) or 1.0


def geometric_strengths(largest: float, count: int, eps: float) -> np.ndarray:
    if count < 1:
        raise ValueError(f"A count of alphas must be at least 1, not {count}.")
    if not 0 < eps < 1:
        raise ValueError(f"eps must be between 0 and 1, not {eps!r}.")
    return largest * np.geomspace(1, eps, count)


def checked_strengths(alphas: Any) -> np.ndarray:
    alphas = np.atleast_1d(as_double(alphas, "alphas")).copy()
    if alphas.ndim != 1:
        raise ValueError(f"alphas must have one dimension, but has shape {alphas.shape}.")
    require_finite(alphas, "alphas")
    if (alphas < 0).any():
        place = (alphas < 0).argmax()
        raise ValueError(f"alphas[{place}] is {alphas[place]:g}, but must be zero or positive.")
    return alphas


def unpenalised(source: Any, tol: Any, maxiter: Any) -> Solution:
    """A strength of zero takes an ordinary fit, which looks for aliasing and separation."""
    fit = choice.fit(source.data, source.family, source.matrix, tol=tol, maxiter=maxiter)
    if fit.family.classes:
        fit.beta, fit.family = core.all_rows(fit.family, fit.beta), fit.family.with_all_rows()
    return Solution.of(fit)
