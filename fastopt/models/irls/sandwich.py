"""Robust covariances I⁻¹ (Σ sᵢsᵢᵀ) I⁻¹, where sᵢ is a row's or a cluster's score.

The definitions are those of `vcovHC` and `vcovCL` in R's sandwich package.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.dense import RotatedDesign
from _fastopt.glm.family import terms
from _fastopt.glm.sweep import row_squares, weighted_gram, weighted_sum
from fastopt.models.irls.sources import Data, add, predictors_of, weights_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from _fastopt.glm.design import Design
    from fastopt.models.families import Family
    from fastopt.models.irls.record import Fit

    Array = NDArray[np.float64]

KINDS = ("HC0", "HC1", "HC2", "HC3")


def sandwich(data: Data, fit: Fit, kind: str, clustered: bool = False) -> Array:
    """Return a robust covariance of the internal coefficients.

    Clusters are the chunks' `groups`. Their HC0 is scaled by G / (G − 1), and their HC1 by
    (n − 1) / (n − k) as well. Raises ValueError if the data are not those of the fit.
    """
    if kind not in KINDS[: 2 if clustered else 4]:
        choices = "'HC0' or 'HC1' with groups" if clustered else "'model' or 'HC0' to 'HC3'"
        raise ValueError(f"The kind of covariance must be {choices}, not {kind!r}.")
    if fit.root is None:
        raise ValueError("This fit has no covariance.")
    root = fit.root
    # Scores are squared in units of their typical size, so that those of y cannot underflow them.
    size = math.sqrt(fit.dispersion) / float(np.max(abs(root), initial=1e-300))
    unit = math.ldexp(0.5, math.frexp(size)[1])
    *checks, meat = data.reduce(_sums, _merge, fit.family, fit.beta, root, unit, kind, clustered)
    if _has_changed(fit, root, *checks):
        raise ValueError("The data have changed since the fit. Fit again to get this covariance.")

    factor = 1.0
    if clustered:
        sums, groups = meat[:, 1:] @ root, np.count_nonzero(meat[:, 0])
        if groups < 2:
            raise ValueError("A cluster covariance needs at least two groups.")
        meat, factor = sums.T @ sums, groups / (groups - 1)
    if kind == "HC1":
        factor *= (fit.nobs - clustered) / fit.df_resid if fit.df_resid > 0 else math.nan
    return factor * ((unit * root) @ meat @ (unit * root).T)


def _has_changed(fit: Fit, root: Array, count: int, deviance: float, score: Array) -> bool:
    """The deviance misses a change in a column that has little effect. The score does not."""
    noise = 1e-12 * abs(np.nan_to_num(fit.null_deviance))
    if count != fit.nobs or not math.isclose(deviance, fit.deviance, rel_tol=1e-6, abs_tol=noise):
        return True
    if fit.gradient is None:
        return False
    return bool(np.sum(((score + fit.gradient) @ root) ** 2) > 1e-8 * fit.dispersion + noise)


def quadratic_forms(design: Design, root: Array) -> Array:
    """Return zᵢᵀ Cₖₗ zᵢ, of shape (n, K, K), for the blocks of C = root rootᵀ."""
    if root.shape == (design.columns, design.columns):
        return row_squares(RotatedDesign(design, root))[:, None, None]
    lines = root.reshape(-1, design.columns, root.shape[1])
    forms = np.empty((design.rows, len(lines), len(lines)))
    for rows, z in _blocks(design, len(lines) * root.shape[1]):
        whitened = z @ lines
        forms[rows] = np.einsum("kij,lij->ikl", whitened, whitened)
    return forms


def _blocks(design: Design, width: int) -> Iterator[tuple[slice, Array]]:
    length = 64 + 2**17 // max(width, 1)
    for start in range(0, design.rows, length):
        yield slice(start, start + length), design.take(start, start + length)


def _sums(
    chunk: Chunk, family: Family, beta: Array, root: Array, unit: float, kind: str, clustered: bool
) -> tuple[int, float, Array, Array]:
    """Return the row count, the deviance, Σ s, and the meat or each cluster's size and s / unit."""
    eta = predictors_of(chunk, family, beta)
    deviance, scores, curvatures = terms(family.code, eta, chunk.y, chunk.weights, True)
    total = np.concatenate([weighted_sum(chunk.design, line) for line in scores])
    scores /= unit
    if kind in ("HC2", "HC3"):
        forms = quadratic_forms(chunk.design, root)
        leverages = np.einsum("ki,ikk->i", curvatures, forms)
        if family.classes:
            p = family.mean(eta.T)[:, -len(eta) :]
            crossed = forms * (1 - np.eye(len(eta)))
            leverages -= weights_of(chunk) * np.einsum("ik,ikl,il->i", p, crossed, p)
        # A row that is fitted by a column of its own has no residual to speak of.
        room = np.where(leverages < 1 - 1e-9, 1 - leverages, np.inf)
        scores = scores / (room if kind == "HC3" else np.sqrt(room))
    meat = _cluster_sums(chunk, scores) if clustered else _meat(chunk.design, scores, root)
    return chunk.count, deviance, total, meat


def _meat(design: Design, scores: Array, root: Array) -> Array:
    """Return rootᵀ (Σ ssᵀ) root."""
    if root.shape == (design.columns, design.columns) and not design.sparse:
        # On whitened columns, the product loses no digits to their dependence.
        return weighted_gram(RotatedDesign(design, root), scores[0] ** 2)
    grams = {
        (k, other): weighted_gram(design, scores[k] * scores[other])
        for k in range(len(scores))
        for other in range(k + 1)
    }
    lines = range(len(scores))
    meat = np.block([[grams[max(k, other), min(k, other)] for other in lines] for k in lines])
    return root.T @ meat @ root


def _cluster_sums(chunk: Chunk, scores: Array) -> Array:
    from scipy.sparse import csr_array

    design, groups = chunk.design, chunk.groups
    if groups is None:
        raise ValueError("A cluster covariance needs groups.")
    sums = np.zeros((groups.max(initial=-1) + 1, 1 + len(scores) * design.columns))
    sums[:, 0] = np.bincount(groups, weights_of(chunk) > 0)
    for rows, z in _blocks(design, design.columns):
        present, positions = np.unique(groups[rows], return_inverse=True)
        members = positions, np.arange(len(z))
        sums[present, 1:] += np.hstack([csr_array((line[rows], members)) @ z for line in scores])
    return sums


def _merge(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """A chunk lists the clusters up to the last that it holds."""
    longer, shorter = sorted((left[-1], right[-1]), key=len, reverse=True)
    total = longer.copy()
    total[: len(shorter)] += shorter
    return *add(left[:-1], right[:-1]), total
