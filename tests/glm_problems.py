"""Shortcuts to the GLM core, random problems, and a slow reference that shares none of its code."""

import functools

import mpmath
import numpy as np
from scipy import special

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.dense import DenseDesign
from fastopt import NegativeBinomial, Tweedie
from fastopt.models.families import resolve
from fastopt.models.irls import core

POWER_LINKS = ["log", "identity", "inverse", "inverse_squared", "sqrt"]
POSITIVE_FAMILIES = [
    "poisson",
    "gamma",
    "gaussian",
    "inverse_gaussian",
    Tweedie(1.4),
    Tweedie(2.5),
    NegativeBinomial(3.0),
]
MODELS = [("binomial", link) for link in ["logit", "probit", "cloglog", *POWER_LINKS]] + [
    (family, link) for family in POSITIVE_FAMILIES for link in POWER_LINKS
]
LINKS = {
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda mean: np.log(-np.log1p(-mean)),
    "log": np.log,
    "identity": lambda mean: mean,
    "inverse": lambda mean: 1 / mean,
    "inverse_squared": lambda mean: mean**-2.0,
    "sqrt": np.sqrt,
}
# Each gives the mean and its complement.
EXACT_MEANS = {
    "logit": lambda eta: (1 / (1 + mpmath.exp(-eta)), 1 / (1 + mpmath.exp(eta))),
    "probit": lambda eta: (mpmath.ncdf(eta), mpmath.ncdf(-eta)),
    "cloglog": lambda eta: (-mpmath.expm1(-mpmath.exp(eta)), mpmath.exp(-mpmath.exp(eta))),
    "log": lambda eta: (mpmath.exp(eta), -mpmath.expm1(eta)),
    "identity": lambda eta: (eta, 1 - eta),
    "inverse": lambda eta: (1 / eta, 1 - 1 / eta),
    "inverse_squared": lambda eta: (eta**-0.5, 1 - eta**-0.5),
    "sqrt": lambda eta: (eta**2, 1 - eta**2),
}


def family_of(y, family="binomial", link=None):
    return resolve(family, link, int(np.max(y)) + 1 if family == "multinomial" else 0)


def chunk_of(X, y, weights=None, offset=None, intercept=True, groups=None):
    X = np.asarray(X)
    return Chunk(
        DenseDesign(X[:, None] if X.ndim == 1 else X, intercept), y, weights, offset, groups
    )


def fit(
    X, y, family="binomial", link=None, *, weights=None, offset=None, intercept=True, **options
):
    data = chunk_of(X, y, weights, offset, intercept)
    return core.fit(data, family_of(y, family, link), **options)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def problem(rng, family="binomial", link=None, rows=300, columns=3):
    """Draw X and y from the model, with means well inside their domain."""
    X = rng.uniform(-1, 1, (rows, columns))
    if family == "multinomial":
        return X, (X @ rng.normal(size=(columns, 4)) + rng.gumbel(size=(rows, 4))).argmax(axis=1)
    resolved = resolve(family, link)
    low, high = LINKS[resolved.link](np.array([0.25, 0.7] if family == "binomial" else [3.0, 7.0]))
    slopes = rng.normal(size=columns)
    mean = resolved.mean((low + high) / 2 + (high - low) / 2 * X @ slopes / np.abs(slopes).sum())
    if family == "binomial":
        return X, (rng.random(rows) < mean) * 1.0
    if resolved.power in (None, 1, 1.4):
        return X, rng.poisson(mean * rng.gamma(5, 0.2, rows)) * 1.0
    return X, mean * rng.gamma(8, 1 / 8, rows)


def exact_loss(family, y, eta):
    """Half the unit deviance, from the textbook formulas, in mpmath's working precision."""
    y = mpmath.mpf(y)
    mean, complement = EXACT_MEANS[family.link](eta)

    def relative(a, b):
        return a * mpmath.log(a / b) if a else 0

    if family.name == "binomial":
        if y in (0, 1):
            seen, unseen = (mean, complement) if y else (complement, mean)
            return -mpmath.log(seen) if seen < unseen else -mpmath.log1p(-unseen)
        return relative(y, mean) + relative(1 - y, complement)
    if family.theta:
        return relative(y, mean) - relative(y + family.theta, mean + family.theta)
    power = mpmath.mpf(family.power)
    if power == 1:
        return relative(y, mean) - (y - mean)
    if power == 2:
        return y / mean - 1 - mpmath.log(y / mean)
    a, b = 1 - power, 2 - power
    return y**b / (a * b) - y * mean**a / a + mean**b / b


def exact_newton(X, y, family, params, offset=None):
    """Return Newton's step from `params` and the inverse of the Hessian, to 40 digits."""
    with mpmath.workdps(60):
        rows = mpmath.matrix(with_ones(X).tolist())
        gradient, hessian = mpmath.zeros(rows.cols, 1), mpmath.zeros(rows.cols)
        for i, eta in enumerate(rows * mpmath.matrix(params.tolist())):
            loss = functools.partial(exact_loss, family, y[i])
            _, slope, bend = mpmath.diffs(loss, eta + (0 if offset is None else offset[i]), 2)
            gradient += slope * rows[i, :].T
            hessian += bend * rows[i, :].T * rows[i, :]
        inverse = hessian**-1
        return np.array(list(-inverse * gradient), float), np.array(inverse.tolist(), float)


class Pieces:
    """Rows in several chunks, which a fit reaches only as it would reach a cluster's."""

    def __init__(self, X, y, weights=None, offset=None, groups=None, cuts=(0, 7, 7, 100)):
        def part(rows, like=None):
            vectors = (v if v is None else v[rows] for v in (y, weights, offset, groups))
            return Chunk(DenseDesign(X[rows], True, like), *vectors)

        self.sample = part(slice(None, None, 3))
        like = self.sample.design.centre, self.sample.design.scale
        self.chunks = [part(rows, like) for rows in np.split(np.arange(len(y)), cuts)]

    def reduce(self, function, merge, *args):
        return functools.reduce(merge, (function(chunk, *args) for chunk in self.chunks))
