"""What a GLM fit leaves behind: numbers and arrays, with no data and no text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastopt.models.families import Family


@dataclass(eq=False)
class Fit:
    """`params` and `se` are in the caller's units, with one row for each multinomial class.

    `beta` and `root` are internal: they belong to the columns zⱼ = (xⱼ − centreⱼ) scaleⱼ, and are
    flat, one predictor after another. The inverse of the information is root rootᵀ.
    """

    params: NDArray[np.float64]
    se: NDArray[np.float64] | None
    deviance: float
    null_deviance: float
    dispersion: float
    loglike: float
    aic: float
    rank: int
    nobs: int
    status: int
    nit: int
    passes: int
    aliased: tuple[int, ...]
    separated: tuple[int, ...]
    on_boundary: bool
    family: Family
    intercept: bool
    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    beta: NDArray[np.float64]
    root: NDArray[np.float64] | None
    gradient: NDArray[np.float64] | None = None  # of deviance / 2; it tells if the data change

    @property
    def df_resid(self) -> int:
        """Rows with a positive weight, less the coefficients estimated."""
        return self.nobs - self.rank

    def covariance(self, inner: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """Return an internal covariance, by default the model's, in the caller's units."""
        if self.root is None or self.se is None:
            raise ValueError("This fit has no covariance.")
        if inner is None:
            inner = self.dispersion * (self.root @ self.root.T)
        covariance = self._unscaled(self._unscaled(inner).T)
        unknown = np.isnan(self.se).ravel() & np.isfinite(self.dispersion)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return (covariance + covariance.T) / 2

    def _unscaled(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        lines = matrix.reshape(-1, self.scale.size, len(matrix)) * self.scale[:, None]
        if self.intercept:
            lines[:, 0] -= self.centre @ lines
        return lines.reshape(matrix.shape)
