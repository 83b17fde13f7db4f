"""What a GLM fit leaves behind: numbers and arrays, with no data and no text."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from _fastopt.linalg.product import product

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

    def covariance(self, meat: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """Return the model's covariance in the caller's units, or the sandwich around `meat`."""
        bread = self._bread()
        scale = self.scale if self.params.ndim == 1 else np.resize(self.scale, len(bread))
        half = product(bread if meat is None else product(bread, meat), bread.T)
        half *= scale / 2
        half *= scale[:, None]
        return half + half.T

    def standard_errors(self, meat: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the root of that covariance's diagonal, even where the diagonal overflows."""
        bread = self._bread()
        variances = (product(bread, meat) * bread).sum(axis=1)
        return np.sqrt(variances).reshape(self.params.shape) * self.scale

    def _bread(self) -> NDArray[np.float64]:
        """√dispersion · root for the columns xⱼ scaleⱼ, with NaN wherever `se` has it."""
        if self.root is None or self.se is None:
            raise ValueError("This fit has no covariance.")
        bread = self.root * math.sqrt(self.dispersion)
        if self.intercept:
            shift = (self.centre * self.scale)[None]
            for first in range(0, len(bread), self.scale.size):
                bread[first] -= product(shift, bread[first : first + self.scale.size])[0]
        if self.aliased or self.separated or self.on_boundary:
            bread[np.isnan(self.se).ravel()] = np.nan
        return bread
