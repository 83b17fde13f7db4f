"""Predicted means μ = g⁻¹(xᵀβ + offset), and confidence intervals made on the scale of the link."""

from typing import Any, NamedTuple

import numpy as np

from fastopt.chunks import Chunks
from fastopt.models.data.blocks import design_of, plain_product
from fastopt.models.data.coding import Coding
from fastopt.models.irls.sandwich import BATCH, quadratic_forms
from fastopt.slicing import count_rows


class Prediction(NamedTuple):
    """Predicted means with the ends of their confidence intervals."""

    mean: Any
    lower: Any
    upper: Any


class Predictor(NamedTuple):
    """A fitted model in the centred and scaled coordinates of its fit, where nothing cancels.

    `beta` has a row for each linear predictor. `plain` holds the slopes and intercepts of the
    columns as they are, unless their centres are so far out that those would cancel. With `spread`,
    `quantile * standard error` of any cᵀβ is |cᵀ spread|, and predictions come with intervals.
    """

    coding: Coding
    family: Any
    like: tuple[np.ndarray, np.ndarray]
    beta: np.ndarray
    plain: tuple[np.ndarray, np.ndarray] | None
    spread: np.ndarray | None = None

    @classmethod
    def of(cls, coding: Coding, family: Any, beta: Any, centre: Any, scale: Any) -> "Predictor":
        plain = None
        if abs(centre * scale).max(initial=0) <= 16:
            params, first = beta * scale, int(coding.intercept)
            intercepts = params[:, :first].sum(axis=1) - (params * centre).sum(axis=1)
            plain = params[:, first:], intercepts[:, None]
        return cls(coding, family, (centre, scale), beta, plain)

    def predict(self, X: Any, offset: Any, linear: bool) -> Any:
        matrix, offset = self.coding.read(X, offset)
        design = None
        if self.plain and (eta := plain_product(matrix, self.plain[0])) is not None:
            eta += self.plain[1]
        else:
            design = design_of(matrix, self.coding.intercept, self.like)
            eta = design.times(self.beta)
        if offset is not None:
            eta += offset
        self.coding.require_finite(eta, matrix, offset)
        eta = eta.T if self.family.classes else eta[0]
        if self.spread is None:
            return eta if linear else self.family.mean(eta, True)

        design = design or design_of(matrix, self.coding.intercept, self.like)
        if not self.family.classes:
            width = quadratic_forms(design, self.spread)[:, 0, 0]
            np.sqrt(width, out=width)
        elif linear:
            width = self._widths(design, eta.shape, lambda change: change)
        else:
            return self._probability_intervals(design, self.family.mean(eta, True))
        ends = np.empty((2, *eta.shape))
        np.subtract(eta, width, out=ends[0])
        np.add(eta, width, out=ends[1])
        if not linear:
            ends = mean_interval(self.family, eta, ends)
        return Prediction(eta if linear else self.family.mean(eta, True), ends[0], ends[1])

    def predict_lazily(self, X: Any, offset: Any, linear: bool) -> Any:
        """Dask arrays, with the chunks of X."""
        columns = (len(self.beta) if linear else self.family.classes,)
        tail = columns * bool(self.family.classes) + (3,) * (self.spread is not None)
        constant = offset if np.isscalar(offset) else None
        chunks = Chunks(X=X, offset=offset if constant is None else None)
        found = chunks.map(self._predict_chunk, constant, linear, tail, tail=tail)
        return found if self.spread is None else Prediction(*(found[..., k] for k in range(3)))

    def _predict_chunk(self, X: Any, offset: Any, constant: Any, linear: bool, tail: Any) -> Any:
        if count_rows(X) == 0:
            return np.empty((0, *tail))
        result = self.predict(X, constant if offset is None else offset, linear)
        return result if self.spread is None else np.stack(result, axis=-1)

    def _widths(self, design: Any, shape: tuple[int, ...], effect: Any) -> np.ndarray:
        """The half-widths of `effect(η)`, which is linear and takes (…, rows, predictors)."""
        assert self.spread is not None
        directions = self.spread.T.reshape(-1, *self.beta.shape)
        total = np.zeros(shape)
        batch = 1 + BATCH // (total.size + 1)
        for first in range(0, len(directions), batch):
            change = design.times(directions[first : first + batch]).swapaxes(1, 2)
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


def mean_interval(family: Any, eta: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The image of intervals around η under the inverse link, within the family's means."""
    if family.exponent not in (None, 0, 1):
        # These links turn or have a pole at 0, so the interval stays on its own side.
        tiny = np.finfo(float).tiny
        ends = ends.clip(np.where(eta > 0, tiny, -np.inf), np.where(eta < 0, -tiny, np.inf))
        first, second = family.mean(ends)
        ends = np.array([np.minimum(first, second), np.maximum(first, second)])
    else:
        ends = family.mean(ends, True)
    if family.power != 0 and family.exponent is not None:
        ends.clip(0, 1 if family.name == "binomial" else None, out=ends)
    return ends
