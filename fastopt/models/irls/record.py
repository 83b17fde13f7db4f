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
        scale = np.resize(self.scale, len(inner))
        covariance = self._uncentred(inner) * scale * scale[:, None]
        return (covariance + covariance.T) / 2

    def standard_errors(self, inner: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the root of that covariance's diagonal, even where the diagonal overflows."""
        return np.sqrt(self._uncentred(inner).diagonal()).reshape(self.params.shape) * self.scale

    def _uncentred(self, inner: NDArray[np.float64]) -> NDArray[np.float64]:
        """The covariance for the columns xⱼ scaleⱼ, with NaN wherever `se` has it."""
        assert self.se is not None
        matrix = inner
        for _ in range(2):
            lines = matrix.T.copy().reshape(-1, self.scale.size, len(inner))
            if self.intercept:
                lines[:, 0] -= (self.centre * self.scale) @ lines
            matrix = lines.reshape(inner.shape)
        unknown = np.isnan(self.se).ravel() & np.isfinite(self.dispersion)
        matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix
