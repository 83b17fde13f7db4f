"""Data for penalised fits, and their optimality conditions from the textbook formulas."""

import numpy as np
from scipy import sparse, special, stats

import fastopt

# The mean and its derivative.
LINKS = {
    "logit": lambda eta: (special.expit(eta), special.expit(eta) * special.expit(-eta)),
    "probit": lambda eta: (special.ndtr(eta), stats.norm.pdf(eta)),
    "cloglog": lambda eta: (-np.expm1(-np.exp(eta)), np.exp(eta - np.exp(eta))),
    "log": lambda eta: (np.exp(eta), np.exp(eta)),
    "identity": lambda eta: (eta, np.ones_like(eta)),
    "inverse": lambda eta: (1 / eta, -(eta**-2)),
    "inverse_squared": lambda eta: (eta**-0.5, -0.5 * eta**-1.5),
    "sqrt": lambda eta: (eta**2, 2 * eta),
}

FAMILIES = [
    ("gaussian", None),
    ("gaussian", "log"),
    ("binomial", None),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("multinomial", None),
    ("poisson", None),
    ("poisson", "sqrt"),
    ("gamma", None),
    ("gamma", "log"),
    ("inverse_gaussian", None),
    ("inverse_gaussian", "log"),
    (fastopt.Tweedie(1.5), None),
    (fastopt.NegativeBinomial(2.0), None),
    (fastopt.NegativeBinomial(), None),
]


def correlated(rng, n, p, shared=0.5):
    return rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))


def words(rng, n, p, per_row=20):
    """Counts of words whose frequencies follow Zipf's law."""
    shares = 1 / (np.arange(p) + 5)
    columns = rng.choice(p, n * per_row, p=shares / shares.sum())
    rows = np.arange(n).repeat(per_row)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, p))


def response(rng, X, family):
    """A response that depends on the first few columns."""
    signal = X @ (rng.normal(size=X.shape[1]) * (np.arange(X.shape[1]) < 8))
    signal = (signal - signal.mean()) / signal.std()
    if family == "gaussian":
        return 5 + signal + rng.normal(size=len(signal))
    if family in ("binomial", "multinomial"):
        cuts = [0] if family == "binomial" else [-1, 0, 1.5]
        return np.digitize(signal + rng.logistic(size=len(signal)), cuts)
    mean = rng.gamma(4, np.exp(1.5 + signal / 4) / 4)
    return mean if family in ("gamma", "inverse_gaussian") else rng.poisson(mean)


def scores(fit, X, y, offset, intercept):
    """∂(deviance / 2) / ∂η, with a column for each predictor."""
    params, family = np.atleast_2d(fit.params), fit.family
    eta = X @ params[:, intercept:].T + params[:, 0] * intercept + np.reshape(offset, (-1, 1))
    if family.name == "multinomial":
        return special.softmax(eta, axis=1) - np.eye(len(params))[y]
    mean, slope = LINKS[family.link](eta)
    if family.name == "binomial":
        variance = slope if family.link == "logit" else mean * (1 - mean)
    elif family.name == "negative_binomial":
        variance = mean + mean**2 / family.theta
    else:
        variance = mean**family.power
    return (mean - y[:, None]) * slope / variance


def violation(fit, X, y, weights=1.0, offset=0.0, intercept=True):
    """The largest distance of zero from a coefficient's subdifferential."""
    score = scores(fit, X, y, offset, int(intercept)) * np.reshape(weights, (-1, 1))
    w = np.atleast_2d(fit.params)[:, int(intercept) :].T
    slope = X.T @ score + fit.l2 * w
    miss = np.where(w != 0, abs(slope + fit.l1 * np.sign(w)), abs(slope) - fit.l1)
    return max(miss.max(initial=0), intercept * abs(score.sum(axis=0)).max())


def assert_optimal(fit, X, y, **arguments):
    assert fit.success
    assert violation(fit, X, y, **arguments) < 1e-8
