"""Robust covariances I⁻¹ (Σ sᵢsᵢᵀ) I⁻¹, where sᵢ is a row's or a cluster's score.

With I⁻¹ = RRᵀ, the meat is kept as Rᵀ (Σ sᵢsᵢᵀ) R / dispersion, which is near the identity where
the model holds. The definitions are those of `vcovHC` and `vcovCL` in R's sandwich package, except
that clustered HC2 and HC3 use the symmetric hat matrix, under which HC3 is the one-step jackknife.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.packed import RotatedDesign
from _fastopt.glm.scores import cluster_sums, row_scores
from _fastopt.glm.sweep import row_squares, weighted_gram
from _fastopt.linalg.product import product
from fastopt.models.irls.sources import Data, add, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from _fastopt.glm.design import Design
    from fastopt.models.families import Family
    from fastopt.models.irls.record import Fit

    Array = NDArray[np.float64]

# The power of 1 − leverage that divides a score.
POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}

# Up to this many columns, one product at a time is quicker than all at once in register tiles.
NARROW = 16

# The most numbers held at once while quadratic forms are added up.
BATCH = 1 << 22


def sandwich(data: Data, fit: Fit, kind: str, clustered: bool = False) -> tuple[Array, int | None]:
    """Return the meat, and the number of clusters, which are the chunks' `groups`.

    Raises ValueError if the data are not those of the fit.
    """
    root, power = fit.root, POWERS[kind]
    assert root is not None
    if clustered and power and fit.family.classes:
        raise ValueError(f"A multinomial fit takes groups with 'HC0' or 'HC1', not {kind!r}.")
    sigma = math.sqrt(fit.dispersion) or 1
    request = fit.family, fit.beta, root, sigma, power
    count, deviance, score, sums = data.reduce(
        _sums_by_cluster if clustered else _sums_by_row, _merge, *request
    )
    if _has_changed(fit, root, count, deviance, score):
        raise ValueError("The data have changed since the fit. Fit again to get this covariance.")
    meat, clusters = _cluster_meat(sums, root, sigma, power) if clustered else (sums, None)
    if kind == "HC1":
        meat *= (fit.nobs - clustered) / fit.df_resid if fit.df_resid > 0 else math.nan
    return meat, clusters


def _has_changed(fit: Fit, root: Array, count: int, deviance: float, score: Array) -> bool:
    """The deviance misses a change in a column that has little effect. The score does not."""
    noise = 0 if math.isnan(fit.null_deviance) else 1e-12 * abs(fit.null_deviance)
    if count != fit.nobs or not math.isclose(deviance, fit.deviance, rel_tol=1e-6, abs_tol=noise):
        return True
    if fit.gradient is None:
        return False
    change = product((score + fit.gradient)[None], root)
    return bool(np.vdot(change, change) > 1e-8 * fit.dispersion + noise)


def quadratic_forms(design: Design, root: Array) -> Array:
    """Return zᵢᵀ Cₖₗ zᵢ, of shape (n, K, K), for the blocks of C = root rootᵀ."""
    if len(root) == design.columns and (design.sparse or len(root) <= NARROW):
        return design.times(root.T, squares=True)[:, None, None]
    if root.shape == (design.columns, design.columns):
        return row_squares(RotatedDesign(design, root))[:, None, None]
    directions = root.T.reshape(root.shape[1], -1, design.columns)
    predictors = directions.shape[1]
    forms = np.zeros((predictors, predictors, design.rows))
    batch = 1 + BATCH // (predictors * design.rows + 1)
    for first in range(0, len(directions), batch):
        whitened = design.times(directions[first : first + batch])
        forms += np.einsum("jki,jli->kli", whitened, whitened)
    return forms.transpose(2, 0, 1)


def _room(leverages: Array, power: float) -> Array:
    """(1 − h) to the power. A row that a column of its own fits has no residual to speak of."""
    room = np.subtract(1.0, leverages, out=leverages)
    room[room < 1e-9] = np.inf
    return room if power == 1 else np.sqrt(room, out=room)


def _sums_by_row(
    chunk: Chunk, family: Family, beta: Array, root: Array, sigma: float, power: float
) -> tuple[int, float, Array, Array]:
    """Return the row count, the deviance, Σ s, and the rows' part of the meat."""
    deviance, total, scores, curvatures = row_scores(chunk, family.code, beta)
    if power:
        scores /= _room(_leverages(chunk, family, beta, root, curvatures), power)
    # Scores are squared in units of their typical size, so that those of y cannot underflow them.
    size = abs(root).max(initial=1e-300)
    scores *= size / sigma
    return chunk.count, deviance, total, _whitened_squares(chunk.design, scores, root / size)


def _leverages(chunk: Chunk, family: Family, beta: Array, root: Array, curvatures: Array) -> Array:
    forms = quadratic_forms(chunk.design, root)
    if not family.classes:
        curvatures *= forms.T[0]
        return curvatures
    p = family.mean(predictors_of(chunk, family, beta).T)[:, -len(curvatures) :]
    crossed = np.einsum("ik,ikl,il->i", p, forms * (1 - np.eye(len(curvatures))), p)
    return np.einsum("ki,ikk->i", curvatures, forms) - weights_of(chunk) * crossed


def _whitened_squares(design: Design, scores: Array, root: Array) -> Array:
    """Return rootᵀ (Σ ssᵀ) root."""
    if len(scores) > 1:
        lines = range(len(scores))
        pairs = [(k, other) for k in lines for other in range(k + 1)]
        grams = {(k, other): weighted_gram(design, scores[k] * scores[other]) for k, other in pairs}
        gram = np.block([[grams[max(k, other), min(k, other)] for other in lines] for k in lines])
        return product(root.T, product(gram, root))

    squares = np.square(scores[0], out=scores[0])
    gram = weighted_gram(design, squares)
    meat = product(root.T, product(gram, root))
    # Where dependent columns made that product cancel, they are whitened before it.
    uncancelled = product(gram.diagonal()[None], np.square(root))
    if not design.sparse and np.count_nonzero(uncancelled > 1e4 * meat.diagonal()):
        return weighted_gram(RotatedDesign(design, root), squares)
    return meat


def _sums_by_cluster(
    chunk: Chunk, family: Family, beta: Array, root: Array, sigma: float, power: float
) -> tuple[int, float, Array, Array]:
    """The same, but the last has a row for each cluster: its weight, Σ s, and with a power Rᵀ I."""
    design, groups = chunk.design, chunk.groups
    assert groups is not None
    deviance, total, scores, curvatures = row_scores(chunk, family.code, beta)
    if power:
        scores = np.vstack([scores, design.times(root.T) * curvatures])
    weights = np.bincount(groups, chunk.weights)
    sums = cluster_sums(design, scores, groups, len(weights))
    return chunk.count, deviance, total, np.concatenate([weights[:, None], sums], axis=1)


def _cluster_meat(sums: Array, root: Array, sigma: float, power: float) -> tuple[Array, int]:
    size, clusters = len(root), int(np.count_nonzero(sums[:, 0]))
    if clusters < 2:
        raise ValueError("A cluster covariance needs at least two groups.")
    scores = product(sums[:, 1 : 1 + size], root / sigma)
    if not power:
        return product(scores.T, scores) * (clusters / (clusters - 1)), clusters

    # A cluster's block of the hat matrix has the nonzero eigenvalues of Rᵀ I R, for its own part
    # I of the information. So the correction to its residuals can be made to its score.
    leverages, axes = np.linalg.eigh(sums[:, 1 + size :].reshape(-1, size, size) @ root)
    scores = np.einsum("gjk,gk->gj", axes, (scores[:, None] @ axes)[:, 0] / _room(leverages, power))
    return scores.T @ scores, clusters


def _merge(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """A chunk lists the clusters up to the last that it holds."""
    longer, shorter = sorted((left[-1], right[-1]), key=len, reverse=True)
    total = longer.copy()
    total[: len(shorter)] += shorter
    return *add(left[:-1], right[:-1]), total
