"""Many Gaussian responses Y on one design: B = Y W Z H⁻¹, with H = ZᵀWZ + Λ factored once.

As in a single fit, a second step on the residuals restores the digits that H has lost.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.estimates import to_caller
from _fastopt.linalg.product import product
from fastopt.models.irls import core
from fastopt.models.irls.search import ridge_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastopt.models.families import Family

    Array = NDArray[np.float64]

# The share of the deviance that a second step may gain if it is to be the last.
SETTLED = 1e-18


class SharedDesign:
    """Raises ValueError, as `glm` would, for a design or weights that no fit could use."""

    def __init__(self, X: Any, weights: Any, family: Family, intercept: bool, l2: float) -> None:
        self.design, self.weights = DenseDesign(X, intercept), weights
        self.blank = core.fit(Chunk(self.design, np.zeros(len(X)), weights), family, l2)
        self.ridge = ridge_of(self.design, l2)
        self.z = self.design.take(0, len(X))

    def fit(self, y: Array) -> tuple[Array, Array, Array]:
        """Return params, se and deviance for each line of y. A doubtful deviance is NaN."""
        root, freedom = self.blank.root, self.blank.df_resid
        assert root is not None
        beta = product(product(product(self.weighted(y), self.z), root), root.T)
        residuals = product(beta, self.z.T)
        np.subtract(y, residuals, out=residuals)
        weighted = self.weighted(residuals)
        deviance = np.einsum("ij,ij->i", weighted, residuals)

        step = product(product(weighted, self.z) - self.ridge * beta, root)
        deviance[np.einsum("ij,ij->i", step, step) > SETTLED * deviance] = np.nan
        params = to_caller(self.design, beta + product(step, root.T), None, 1.0)[0]
        unit = to_caller(self.design, beta[0], root, 1.0)[1]
        se = unit * np.sqrt(deviance[:, None] / (freedom if freedom > 0 else np.nan))
        params[:, self.blank.aliased] = se[:, self.blank.aliased] = np.nan
        return params, se, deviance

    def weighted(self, lines: Array) -> Array:
        return lines if self.weights is None else lines * self.weights
