"""Sparse, categorical and penalised GLMs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from glm_peers import (
    close_to,
    contenders,
    correlated,
    glum,
    path_solvers,
    respond,
    scikit_learn,
    signal,
    solvers,
    words,
)
from scipy import sparse
from sklearn import linear_model

import fastopt


def logistic(X, y, l1, l2, solver, tol):
    settings = {"C": 1 / (l1 + l2), "l1_ratio": l1 / (l1 + l2), "fit_intercept": False}
    model = linear_model.LogisticRegression(solver=solver, tol=tol, max_iter=1000, **settings)
    return model.set_params(random_state=0).fit(X, y).coef_[0]


def race(compare, job, target, ours, candidates):
    exact = ours()
    compare(job, target, ours, contenders(candidates, exact), close_to(exact))


@pytest.mark.parametrize(
    "rows, columns, per_row, family",
    [
        (2000, 50, 4, "binomial"),
        (100_000, 300, 10, "binomial"),
        (100_000, 1000, 10, "poisson"),
        (100_000, 2000, 10, "binomial"),
    ],
)
def test_sparse(compare, rng, rows, columns, per_row, family):
    X = words(rng, rows, columns, per_row)
    X.data = rng.uniform(0.5, 1.5, X.nnz)
    y, link = respond(rng, X, family), "logit" if family == "binomial" else "log"
    job = f"sparse {family}, {rows:,} × {columns:,}"
    race(compare, job, 2, lambda: fastopt.glm(X, y, family).params, solvers(X, y, family, link))


@pytest.mark.parametrize("rows, levels", [(5000, (8, 30)), (200_000, (20, 50, 1000))])
def test_categorical(compare, rng, rows, levels):
    frame = pd.DataFrame(correlated(rng, rows, 5), columns=list("abcde"))
    eta = signal(rng, frame.to_numpy(), 0.3)
    for k, count in enumerate(levels):
        codes = rng.integers(0, count, rows)
        frame[f"factor{k}"] = pd.Categorical(codes)
        eta += rng.normal(0, 0.3, count)[codes]
    y = rng.poisson(np.exp(eta)).astype(float)
    dummies = pd.get_dummies(frame.iloc[:, 5:], drop_first=True, sparse=True, dtype=float)
    X = sparse.hstack([frame.iloc[:, :5].to_numpy(), dummies.sparse.to_coo()], format="csr")
    candidates = {
        "glum": partial(glum, frame, y, "poisson", "log", drop_first=True),
        "scikit-learn": partial(scikit_learn, X, y, "poisson", "log", "newton-cholesky"),
    }
    job = f"categorical Poisson, {rows:,} rows, {sum(levels):,} levels"
    race(compare, job, 2, lambda: fastopt.glm(frame, y, "poisson").params, candidates)


@pytest.mark.parametrize(
    "rows, columns, family",
    [(10_000, 100, "gaussian"), (200, 2000, "gaussian"), (5000, 30, "binomial")],
)
def test_path(compare, rng, rows, columns, family):
    # Wide columns that are correlated, or all but fit y exactly, take scikit-learn minutes.
    X = correlated(rng, rows, columns) if rows > columns else rng.standard_normal((rows, columns))
    X = np.asfortranarray(X)
    y = respond(rng, X, family, relevant=20)
    ours = partial(fastopt.glm_path, X, y, family, eps=1e-3 if rows > columns else 0.05)
    candidates = path_solvers(X, y, family, 1, ours().alphas)
    job = f"{family} lasso path, {rows:,} × {columns:,}, 100 strengths"
    race(compare, job, 2, lambda: ours().params, candidates)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_wide(compare, rng, kind, family, penalty):
    X = rng.standard_normal((300, 10_000)) if kind == "dense" else words(rng, 10_000, 30_000, 50)
    y = respond(rng, X, family, relevant=30 if kind == "dense" else 1000)
    l1, l2 = (0, 10) if penalty == "ridge" else (20 if family == "gaussian" else 5, 0)
    if family == "gaussian":
        candidates = {
            "scikit-learn": partial(scikit_learn, X, y, family, "identity", "", l1=l1, l2=l2)
        }
    else:
        names = ["liblinear"] if l1 else ["liblinear", "newton-cg", "lbfgs"]
        candidates = {f"scikit-learn {s}": partial(logistic, X, y, l1, l2, s) for s in names}
    job = f"wide {kind} {family} {penalty}, {X.shape[0]:,} × {X.shape[1]:,}"
    # liblinear would penalise an intercept.
    fit = partial(fastopt.glm, X, y, family, l1=l1, l2=l2, intercept=family == "gaussian")
    race(compare, job, 1, lambda: fit().params, candidates)
