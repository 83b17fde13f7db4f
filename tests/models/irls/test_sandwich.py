"""Robust covariances, against their definitions."""

import numpy as np
import pytest
from glm_problems import Pieces, chunk_of, family_of, problem, with_ones
from numpy.testing import assert_allclose

from fastopt.models.irls import core
from fastopt.models.irls.sandwich import sandwich


def scores_and_informations(X, y, weights, result):
    """Each row's score and information, from the moments of y under a canonical link."""
    A = with_ones(X)
    mean = result.family.mean(A @ np.atleast_2d(result.params).T)
    if result.family.classes:
        mean, observed = mean[:, 1:], np.eye(4)[y][:, 1:]
        variances = [np.diag(p) - np.outer(p, p) for p in mean]
    else:
        observed, variances = y[:, None], mean[:, :, None]
    scores = [w * np.kron(r, a) for w, r, a in zip(weights, observed - mean, A, strict=True)]
    informations = [
        w * np.kron(v, np.outer(a, a)) for w, v, a in zip(weights, variances, A, strict=True)
    ]
    return np.array(scores), np.array(informations)


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
@pytest.mark.parametrize("source", [chunk_of, Pieces])
def test_definitions(rng, family, source):
    X, y = problem(rng, family)
    weights, groups = rng.uniform(0.5, 2, 300), np.sort(rng.integers(0, 12, 300))
    data = source(X, y, weights, groups=groups)
    result = core.fit(data, family_of(y, family))
    scores, informations = scores_and_informations(X, y, weights, result)
    bread = np.linalg.inv(informations.sum(axis=0))
    room = 1 - np.einsum("ijk,kj->i", informations, bread)[:, None]
    sums = np.eye(12)[groups].T @ scores * np.sqrt(12 / 11)
    freedom = 300 - len(bread)
    own = np.einsum("ig,ijk->gjk", np.eye(12)[groups], informations)
    left_out = np.linalg.solve(np.eye(len(bread)) - own @ bread, sums[..., None])[..., 0]
    for kind, clustered, rows in [
        ("HC0", False, scores),
        ("HC1", False, scores * np.sqrt(300 / freedom)),
        ("HC2", False, scores / np.sqrt(room)),
        ("HC3", False, scores / room),
        ("HC0", True, sums),
        ("HC1", True, sums * np.sqrt(299 / freedom)),
        *[("HC3", True, left_out * np.sqrt(11 / 12))] * (family == "poisson"),
    ]:
        covariance = result.covariance(sandwich(data, result, kind, clustered)[0])
        assert_allclose(covariance, bread @ rows.T @ rows @ bread, atol=1e-10)
    assert_allclose(result.covariance(), bread, atol=1e-10)


@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("tol", [None, 1e-3])
def test_changed_data_are_noticed(rng, column, tol):
    X, y = problem(rng)
    X, y = np.vstack([X, X * [1, 1, -1]]), np.tile(y, 2)  # the last column has no effect
    data = chunk_of(X, y)
    result = core.fit(data, family_of(y), tol=tol)
    sandwich(data, result, "HC0")
    X[5, column] += 1
    with pytest.raises(ValueError, match="changed since the fit"):
        sandwich(data, result, "HC0")
