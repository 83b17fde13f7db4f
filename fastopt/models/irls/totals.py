"""Sums over y alone, from which the null deviance and the log-likelihood follow, as R has them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.family import constant_deviance, saturated_loglike

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastopt.models.families import Family


@dataclass
class Totals:
    """The totals of some rows. Adding two gives those of all their rows."""

    family: Family
    count: int
    weight: float
    centre: Any  # the mean of y, or the weight of each class
    constant: float  # the part of the log-likelihood that depends on y alone
    null: float | None  # the null deviance, unless it takes a fit to find

    def __add__(self, other: Totals) -> Totals:
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, null = self.weight + other.weight, None
        if self.family.classes:
            centre = self.centre + other.centre
            between = _entropy(centre) - _entropy(self.centre) - _entropy(other.centre)
        else:
            # A deviance splits as a variance does: within the parts, and between their means.
            design = DenseDesign(np.empty((2, 0)))
            means = Chunk(design, [self.centre, other.centre], [self.weight, other.weight])
            centre, between = means.mean, constant_deviance(self.family.code, means)
        if self.null is not None and other.null is not None:
            null = self.null + other.null + between
        count, constant = self.count + other.count, self.constant + other.constant
        return Totals(self.family, count, weight, centre, constant, null)

    def loglike(self, family: Family, deviance: float) -> float:
        """Return the log-likelihood, at a dispersion of deviance / n where there is one."""
        if family.fixed_dispersion:
            return self.constant - deviance / 2
        if family.power not in (0, 2, 3) or deviance == math.inf:
            return math.nan
        if deviance <= 0:
            return math.inf
        n = self.weight if family.power else self.count
        if family.power != 2:
            return self.constant - n / 2 * (math.log(2 * math.pi * deviance / n) + 1)
        shape = n / deviance
        if shape > 1e6:  # Stirling's series, where the terms below would cancel
            return self.constant + n / 2 * (math.log(shape / (2 * math.pi)) - 1 - 1 / (6 * shape))
        return self.constant + n * (shape * math.log(shape) - shape - math.lgamma(shape) - 0.5)


def totals_of_chunk(chunk: Chunk, family: Family) -> Totals:
    """Return the totals of rows in memory."""
    weights, null = chunk.weights, None
    centre: float | NDArray[np.float64] = chunk.mean
    if family.classes:
        centre = np.bincount(chunk.y.astype(np.intp), weights, family.classes).astype(float)
    if chunk.offset is None and chunk.design.intercept:
        null = _entropy(centre) if family.classes else constant_deviance(family.code, chunk)

    constant = 0.0
    if family.fixed_dispersion:
        constant = saturated_loglike(family.code, chunk)
    elif family.power in (2, 3):
        logs = np.log(chunk.y)
        constant = -family.power / 2 * float((logs if weights is None else logs * weights).sum())
    elif weights is not None:
        constant = float(np.log(weights[weights > 0]).sum()) / 2
    return Totals(family, chunk.count, chunk.total, centre, constant, null)


def _entropy(class_weights: float | NDArray[np.float64]) -> float:
    """The deviance of predicting each class by its share."""
    present = np.extract(class_weights, class_weights)
    return float(-2 * present @ np.log(present / present.sum()))
