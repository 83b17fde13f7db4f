"""Links under which only some predictors give a valid mean: getting inside, and optima on the edge.

A row whose y is on the edge does not repel its mean from it, so Newton's steps jam there. A log
barrier does repel, and as its weight t goes to zero its minimum goes to the constrained optimum.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.irls import Irls
from _fastopt.glm.model import Model
from _fastopt.glm.step import NewtonStep
from _fastopt.glm.sweep import weighted_gram, weighted_sum
from fastopt.models.irls.search import CONVERGED, DIVERGING, NOT_FINITE, Search
from fastopt.models.irls.sources import add, model_of, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family


ABSURD = 1e30  # a deviance that only a start can have


def _slack(chunk: Chunk, family: Family, beta: NDArray[np.float64]) -> float:
    """The least distance of a predictor from the edge."""
    lowest, highest = family.domain
    eta = predictors_of(chunk, family, beta)[0]
    distances = np.minimum(eta - lowest, highest - eta)
    return float(np.min(distances, initial=math.inf, where=weights_of(chunk) > 0))


def is_near(search: Search) -> bool:
    """Whether a fit has a mean all but on the edge."""
    family = search.family
    if search.is_spent or family.power == 2:  # a Gamma deviance is infinite on the edge
        return False
    return search.reduce(_slack, min, family, search.beta) < 1e-7 * search.model.unit


def follow_barrier(search: Search) -> None:
    """Shrink the barrier tenfold at a time, until the fit stops moving or digits run out."""
    family, tol = search.family, search.tol
    # Steps away from the edge only double the distance, so start again from well inside.
    size = enter_domain(search) / search.data.sample.total
    if family.power is None or 1 <= family.power < 2:  # a pseudo-count, in the units of y
        size = 1 if family.name == "binomial" else search.data.sample.mean
    path, slacks, diverging = [search.beta], [], False
    for stage in range(12):
        search.use(replace(family, barrier=(size or 1) * 10.0**-stage))
        # The steps must be short beside the distance to the edge, which is about t.
        search.tol = 10.0 ** -(stage + 3)
        if not _minimise_from_path(search, path[1:] or path):
            break
        if stage < 7:  # later, steps may be idle from rounding alone
            diverging = search.outcome == DIVERGING
        path.append(search.beta)
        slacks.append(search.reduce(_slack, min, family, search.beta))
        if stage > 4 and abs(slacks[-2] / slacks[-1] - 1) < 0.01:
            break

    search.beta, search.tol = path[-1], tol
    search.use(family)
    # The distance to an edge that holds the optimum shrinks with t, or with √t.
    if len(slacks) > 8 and slacks[-2] > 2 * slacks[-1] and not search.is_spent:
        search.inform()
        search.report(0, search.in_view(search.beta), search.model.deviance)
        search.on_boundary = True
        search.outcome = DIVERGING if diverging else CONVERGED
    else:
        search.run(watches=diverging)
        slack = search.reduce(_slack, min, family, search.beta)
        search.on_boundary = search.outcome == CONVERGED and slack < 1e-14 * search.model.unit


def _minimise_from_path(search: Search, path: list[NDArray[np.float64]]) -> bool:
    """The minima lie nearly on a line in t, so start on it, unless that is outside the domain."""
    change = path[-1] - path[-2] if len(path) > 1 else 0
    for share in (0.1, 0):
        search.beta = path[-1] + share * change
        search.run(watches=search.family.may_escape, maxiter=100)
        if search.outcome != NOT_FINITE:
            break
    return search.outcome in (CONVERGED, DIVERGING)


def is_swamped(search: Search) -> bool:
    """Whether a huge offset has put means so far out that each step gains only a factor e."""
    if search.data.sample.offset is None or search.is_spent or search.step is not None:
        return False
    return search.outcome != CONVERGED and search.model.deviance > ABSURD


def enter_domain(search: Search) -> float:
    """Move `beta` to where every mean is valid, if there is such a place. Return the deviance.

    It minimises the squared distances of the predictors from a range that is surely valid.
    """
    search.begin(None)
    family, unit = search.family, search.model.unit
    model = model_of(search.data, family)
    lowest, highest = family.domain if family.bounded or family.exponent == -1 else (-3, 3)
    for margin in (0.1 * unit, 1e-3 * unit, 1e-6 * unit, None):
        if model.at(search.beta)[0] < (math.inf if family.bounded else ABSURD) or margin is None:
            break
        distance = _Distance(search.data.sample, family)
        distance.search, distance.ends = search, (lowest + margin, highest - margin)
        ridge = np.full(model.columns, 1e-12)
        Irls(distance, NewtonStep(distance, ridge, search.free)).run(search.beta, 1e-6, 50)
    search.cold = False
    search.other_passes += model.passes
    return model.deviance


class _Distance(Model):
    search: Search
    ends: tuple[float, float]

    def compute(self, beta: NDArray[np.float64], want: int) -> tuple[Any, ...]:
        squares, gradient, hessian = self.search.reduce(
            _distances, add, self.search.family, beta, self.ends
        )
        return squares, 0.0, 1.0, gradient, hessian if want else None


def _distances(
    chunk: Chunk, family: Family, beta: NDArray[np.float64], ends: tuple[float, float]
) -> tuple[Any, ...]:
    eta = predictors_of(chunk, family, beta)[0]
    excess = (eta - np.clip(eta, *ends)) * (weights_of(chunk) > 0)
    design = chunk.design
    return (
        np.einsum("i,i", excess, excess),
        weighted_sum(design, excess),
        weighted_gram(design, excess != 0),
    )
