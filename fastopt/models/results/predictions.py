"""Predicted means μ = g⁻¹(xᵀβ + offset), and confidence intervals made on the scale of the link."""

from typing import Any, NamedTuple

import numpy as np

from fastopt.chunks import Chunks, count_rows
from fastopt.models.data.blocks import design_of
from fastopt.models.data.coding import Coding

# The most numbers held at once while the variances are added up.
BATCH = 1 << 22


class Prediction(NamedTuple):
    """Predicted means with the ends of their confidence intervals."""

    mean: Any
    lower: Any
    upper: Any


class Predictor(NamedTuple):
    """A fitted model in the centred and scaled coordinates of its fit, where nothing cancels.

    `beta` has a row for each linear predictor. With `spread`, `quantile * standard error` of any
    linear function cᵀβ is |cᵀ spread|, and predictions come with intervals.
    """

    coding: Coding
    family: Any
    like: tuple[np.ndarray, np.ndarray]
    beta: np.ndarray
    spread: np.ndarray | None
    linear: bool

    def predict(self, X: Any, offset: Any) -> Any:
        matrix, offset = self.coding.read(X, offset)
        design = design_of(matrix, self.coding.intercept, self.like)
        eta = design.times(self.beta)
        if offset is not None:
            eta += offset
        self.coding.require_finite(eta, matrix, offset)
        eta = eta.T if self.family.classes else eta[0]
        mean = eta if self.linear else self.family.mean(eta)
        if self.spread is None:
            return mean
        if self.linear:
            width = self._widths(design, eta.shape, lambda change: change).reshape(eta.shape)
            return Prediction(eta, eta - width, eta + width)
        if self.family.classes:
            return self._probability_intervals(design, mean)
        width = self._widths(design, (len(eta), 1), lambda change: change)[:, 0]
        return Prediction(mean, *mean_interval(self.family, eta, width))

    def predict_lazily(self, X: Any, offset: Any) -> Any:
        """Dask arrays, with the chunks of X."""
        columns = (len(self.beta) if self.linear else self.family.classes,)
        tail = columns if self.family.classes else ()
        constant = offset if np.isscalar(offset) else None
        chunks = Chunks(X=X, offset=offset if constant is None else None)
        if self.spread is None:
            return chunks.map(self._predict_chunk, constant, tail, tail=tail)
        stacked = chunks.map(self._predict_chunk, constant, tail, tail=(*tail, 3))
        return Prediction(*(stacked[..., k] for k in range(3)))

    def _predict_chunk(self, X: Any, offset: Any, constant: Any, tail: tuple[int, ...]) -> Any:
        if count_rows(X) == 0:
            return np.empty((0, *tail) if self.spread is None else (0, *tail, 3))
        result = self.predict(X, constant if offset is None else offset)
        return result if self.spread is None else np.stack(result, axis=-1)

    def _widths(self, design: Any, shape: tuple[int, ...], effect: Any) -> np.ndarray:
        """The half-widths of `effect(η)`, which is linear and takes (…, rows, predictors)."""
        assert self.spread is not None
        predictors, columns = self.beta.shape
        total = np.zeros((shape[0], shape[1] if len(shape) > 1 else 1))
        batch = max(1, BATCH // (predictors * max(shape[0], 1)))
        for first in range(0, self.spread.shape[1], batch):
            directions = self.spread[:, first : first + batch].T
            change = design.times(directions.reshape(-1, columns))
            change = change.reshape(len(directions), predictors, shape[0]).swapaxes(1, 2)
            total += (effect(change) ** 2).sum(axis=0)
        return np.sqrt(total)

    def _probability_intervals(self, design: Any, mean: np.ndarray) -> Prediction:
        """The delta method on the log odds of each class against all the others."""
        others = mean @ (1 - np.eye(mean.shape[1]))

        def log_odds_change(change: np.ndarray) -> np.ndarray:
            change = np.pad(change, [(0, 0), (0, 0), (mean.shape[1] - change.shape[2], 0)])
            return change - (change * mean) @ (1 - np.eye(mean.shape[1])) / (others + 1e-308)

        with np.errstate(over="ignore"):
            factor = np.exp(self._widths(design, mean.shape, log_odds_change))
            return Prediction(
                mean, mean / (mean + others * factor), mean / (mean + others / factor)
            )


def mean_interval(family: Any, eta: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image of η ± width under the inverse link, within the means that the family allows."""
    low, high = eta - width, eta + width
    if family.link in ("inverse", "inverse_squared", "sqrt"):
        # These links turn or have a pole at 0, so the interval stays on its own side.
        tiny = np.finfo(float).tiny
        low = np.where(eta > 0, np.maximum(low, tiny), low)
        high = np.where(eta < 0, np.minimum(high, -tiny), high)
    ends = np.sort([family.mean(low), family.mean(high)], axis=0)
    if family.power != 0:
        ends = ends.clip(0, 1 if family.name == "binomial" else None)
    return ends[0], ends[1]
