"""The negative binomial's θ, by maximum likelihood.

θ and β are orthogonal, so Newton's step in ln θ alone, with β refitted after it, converges fast.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fastopt.models.irls.rescue import rescue
from fastopt.models.irls.search import CONVERGED, SEPARATED, STALLED, Search
from fastopt.models.irls.sources import add, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family

    Array = NDArray[np.float64]


def estimate_theta(search: Search) -> None:
    """Go on from the Poisson fit, which is the limit as θ → ∞."""
    excess, squares = search.reduce(_overdispersion, add, search.family, search.beta)
    if search.outcome not in (CONVERGED, SEPARATED) or excess <= 0:
        search.family = replace(search.family, theta=math.inf)
        return

    # The variance exceeds the mean by μ² / θ.
    position, low, high = math.log(squares / excess), -math.inf, math.inf
    search.callback = None
    for _ in range(100):
        search.separated, search.on_boundary = (), False
        search.use(replace(search.family, theta=math.exp(position)))
        search.run()
        rescue(search)
        if search.outcome not in (CONVERGED, SEPARATED):
            return
        target = _best_at_fixed_means(search, position)
        low, high = (position, high) if target > position else (low, position)
        if min(abs(target - position), high - low) < 1e-9:
            return
        position = target if low < target < high else (low + high) / 2
    search.outcome = STALLED


def _best_at_fixed_means(search: Search, position: float) -> float:
    """Take Newton's steps in ln θ until the next would be below what refitting β will change."""
    for _ in range(30):
        slope, bend = search.reduce(_derivatives, add, search.family, search.beta, position)
        step = max(-2, min(2, -slope / bend)) if bend < 0 else math.copysign(1, slope)
        position = min(position + step, 40)
        if abs(step) < 0.03:
            break
    return position


def _overdispersion(chunk: Chunk, family: Family, beta: Array) -> tuple[float, float]:
    """Twice the likelihood's slope in 1 / θ at zero, and Σ w μ²."""
    mean, weights = family.mean(predictors_of(chunk, family, beta)[0]), weights_of(chunk)
    mean[weights == 0] = 0
    return float((weights * ((chunk.y - mean) ** 2 - chunk.y)).sum()), float(
        (weights * mean**2).sum()
    )


def _derivatives(chunk: Chunk, family: Family, beta: Array, position: float) -> tuple[float, float]:
    """The first two derivatives of the log-likelihood in ln θ."""
    from scipy.special import digamma, polygamma

    theta, y, weights = math.exp(position), chunk.y, weights_of(chunk)
    mean = family.mean(predictors_of(chunk, family, beta)[0])
    mean[weights == 0] = 0
    inverse = 1 / (theta + mean)
    excess = (y - mean) * inverse
    first = -(weights * (np.log1p(mean / theta) + excess)).sum()
    second = (weights * inverse * (mean / theta + excess)).sum()

    if chunk.whole and chunk.highest <= max(1000, len(y)):
        # For counts, ψ(y + θ) − ψ(θ) is the sum of 1 / (θ + k) over k < y, which cannot cancel.
        at_least = np.bincount(y.astype(np.intp), weights)[:0:-1].cumsum()[::-1]
        inverses = 1 / (theta + np.arange(len(at_least)))
        first += at_least @ inverses
        second -= at_least @ inverses**2
    else:
        first += weights @ (digamma(y + theta) - digamma(theta))
        second += weights @ (polygamma(1, y + theta) - polygamma(1, theta))
    return theta * first, theta * first + theta**2 * second
