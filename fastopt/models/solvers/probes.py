"""Rank and separation of an unpenalised design that is too wide for a Gram matrix.

Least squares on y = Zβ gives back an arbitrary β only if Z has full rank. Otherwise it misses by
a vector of the null space, which shows the columns involved.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.chunk import Chunk
from fastopt.models.families import resolve
from fastopt.models.irls import core, rescue
from fastopt.models.irls.search import SEPARATED
from fastopt.models.irls.sources import predictors_of, weights_of
from fastopt.models.solvers.direct import Direct, Request

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A row whose curvature has fallen to this share of the null fit's no longer holds the fit in place.
SATURATED = 1e-12


def undetermined(design: Any, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The columns whose coefficients these rows do not fix."""
    if design.columns > np.count_nonzero(rows):
        return np.arange(design.columns)
    beta = np.sin(np.arange(1, design.columns + 1) ** 2.0)
    probe = Direct(Chunk(design, design.times(beta), rows), resolve("gaussian"))
    found = probe.solve(np.zeros_like(beta), Request(0, 0)).beta
    return np.flatnonzero(abs(found - beta) > 1e-6)


def require_full_rank(data: Any) -> None:
    rescue.require_finite(data)
    if undetermined(data.design, weights_of(data) > 0).size:
        raise ValueError(
            f"Some of the {data.design.columns:,} columns are empty or collinear, and they are too "
            "many to choose which to drop. Give a penalty, l2 or l1, or remove the redundant ones."
        )


def mark_separation(data: Any, fit: core.Fit) -> None:
    """A fit has run off to infinity if it rests on saturated rows alone in some direction."""
    family, weighted = fit.family, weights_of(data) > 0

    def curvature(beta: NDArray[np.float64]) -> NDArray[np.float64]:
        return family.row_terms(predictors_of(data, family, beta), data.y)[1].min(axis=0)

    least = SATURATED * curvature(core.null_start(data, family))
    holding = weighted & (curvature(fit.beta) > least)
    if (holding != weighted).any() and (columns := undetermined(data.design, holding)).size:
        fit.status, fit.separated = SEPARATED, tuple(columns.tolist())
