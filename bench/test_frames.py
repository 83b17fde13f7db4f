"""GLMs through frames and estimators."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from conftest import rows as measured
from glm_peers import (
    bernoulli,
    close_to,
    contenders,
    correlated,
    glum,
    scikit_learn,
    signal,
    solvers,
    statsmodels,
)
from glum import GeneralizedLinearRegressor
from sklearn import datasets, linear_model

import fastopt
from fastopt.estimators import GLMRegressor, LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def logistic_data(rng, rows, columns):
    X = correlated(rng, rows, columns)
    y = bernoulli(rng, signal(rng, X, 1.5) - 0.5)
    names = [f"x{j}" for j in range(columns)]
    return {
        "arrays": (X, y),
        "pandas": (pd.DataFrame(X, columns=names), pd.Series(y)),
        "Polars": (pl.DataFrame(np.asfortranarray(X), names, orient="row"), pl.Series(y)),
    }


def our_calls(X, y):
    estimator = LogisticRegression(C=np.inf)
    return {
        "glm": lambda: fastopt.glm(X, y).params,
        "estimator": lambda: coefficients(estimator.fit(X, y)),
    }


@pytest.fixture
def beside_last_peer(compare, record):
    """Time another of our calls against the peer of the last row, which is not timed again."""

    def run(job, target, ours, check):
        peer = measured[-1]
        compare(job, target, ours, {}, check)
        record(job, target, measured.pop().ours, peer.peer, peer.theirs)

    return run


@pytest.mark.parametrize("form", ["arrays", "pandas", "pandas, an array a column", "Polars"])
def test_small(compare, beside_last_peer, rng, form):
    """Reading a frame is much of a small fit, so the peers get the same frame."""
    rows, columns, target = 200, 5, 8
    data = logistic_data(rng, rows, columns)
    columnwise = dict(data["pandas"][0].items())
    data["pandas, an array a column"] = pd.DataFrame(columnwise, copy=False), data["pandas"][1]
    X, y = data[form]
    exact = fastopt.glm(*data["arrays"], tol=1e-12).params
    peers = solvers(X, y, "binomial", "logit") if form == "arrays" else frame_solvers(X, y)
    job, calls = f"logistic, {rows:,} × {columns}, {form}", our_calls(X, y)
    compare(
        f"{job}, estimator", target, calls["estimator"], contenders(peers, exact), close_to(exact)
    )
    if form != "arrays":
        beside_last_peer(f"{job}, glm", target, calls["glm"], close_to(exact))


def frame_solvers(X, y):
    found = {"glum": partial(glum, X, y, "binomial", "logit")}
    for solver in ("newton-cholesky", "lbfgs"):
        found[f"scikit-learn {solver}"] = partial(scikit_learn, X, y, "binomial", "logit", solver)
    if isinstance(X, pd.DataFrame):
        with_ones = sm.add_constant(X)
        found["statsmodels"] = lambda tol: (
            statsmodels(with_ones, y, "binomial", "logit", tol).values
        )
    return found


@pytest.mark.parametrize(
    ("rows", "columns", "target"),
    [(10_000, 20, 5), (1_000_000, 20, 8), (200_000, 100, 6), (20_000, 500, 5)],
)
def test_large(compare, beside_last_peer, rng, rows, columns, target):
    """The peers get arrays in their best order, which are no slower for them than frames."""
    data = logistic_data(rng, rows, columns)
    exact = fastopt.glm(*data["arrays"], tol=1e-12).params
    peers = contenders(solvers(*data["arrays"], "binomial", "logit"), exact)
    job, check = f"logistic, {rows:,} × {columns}", close_to(exact)
    compare(
        f"{job}, arrays, estimator", target, our_calls(*data["arrays"])["estimator"], peers, check
    )
    for form in ("pandas", "Polars"):
        for name, call in our_calls(*data[form]).items():
            beside_last_peer(f"{job}, {form}, {name}", target, call, check)


@pytest.mark.parametrize("form", ["pandas", "Polars", "formula"])
def test_text_columns(compare, rng, form):
    """glum always gets a pandas frame, and must turn its text into categories."""
    X = correlated(rng, 200_000, 5)
    columns = {f"x{j}": X[:, j] for j in range(5)}
    eta = signal(rng, X, 1)
    for name, levels in {"sex": 2, "region": 12, "shop": 150}.items():
        codes = rng.integers(levels, size=len(X))
        columns[name] = np.array([f"{name} {k:03}" for k in range(levels)])[codes]
        eta += rng.normal(0, 0.3, levels)[codes]
    y = bernoulli(rng, eta)
    formula = "y ~ " + " + ".join(columns) if form == "formula" else None
    table = pd.DataFrame(columns | {"y": y} if formula else columns)
    frame = pl.DataFrame(columns) if form == "Polars" else table

    def theirs(tol):
        options = {"alpha": 0, "gradient_tol": tol, "drop_first": True, "formula": formula}
        model = GeneralizedLinearRegressor(family="binomial", **options)
        categories = table.astype(dict.fromkeys(["sex", "region", "shop"], "category"))
        return coefficients(model.fit(categories, None if formula else y))

    def ours():
        return (fastopt.glm(formula, data=frame) if formula else fastopt.glm(frame, y)).params

    job = f"logistic, 200,000 rows, 5 numeric and 3 text columns, {form}"
    compare(job, 2, ours, contenders({"glum": theirs}, ours()), close_to(ours()))


def test_poisson_regressor(compare, rng):
    X = correlated(rng, 100_000, 20)
    y = rng.poisson(np.exp(signal(rng, X, 0.5))).astype(float)
    exact = fastopt.glm(X, y, "poisson", tol=1e-12).params
    peers = contenders(solvers(X, y, "poisson", "log"), exact)
    model = GLMRegressor("poisson")
    job = "poisson, 100,000 × 20, estimator"
    compare(job, 4, lambda: coefficients(model.fit(X, y)), peers, close_to(exact))


@pytest.mark.parametrize("name", ["wine", "digits"])
def test_default_estimator_on_many_classes(compare, name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)

    def theirs(solver, tol):
        model = linear_model.LogisticRegression(solver=solver, tol=tol, max_iter=1000)
        return coefficients(model.fit(X, y))

    exact = theirs("newton-cholesky", 1e-12)
    peers = {f"scikit-learn {s}": partial(theirs, s) for s in ("newton-cholesky", "newton-cg")}
    model = LogisticRegression()
    job = f"multinomial, unscaled {name} data, estimator"
    compare(
        job, 4, lambda: coefficients(model.fit(X, y)), contenders(peers, exact), close_to(exact)
    )
