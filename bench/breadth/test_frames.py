"""GLM input, results and estimators."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from dask_glm.estimators import LogisticRegression as DaskLogisticRegression
from glm_peers import bernoulli, close_to, correlated, signal
from glum import GeneralizedLinearRegressor
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats import sandwich_covariance

import fastopt
from fastopt.estimators import GLMRegressor, LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPES = {
    "small": ((150, 600), (4, 16)),
    "large": ((15_000, 40_000), (4, 16)),
    "wide": ((5000, 10_000), (50, 200)),
}
ALL_SHAPES = pytest.mark.parametrize("data", SHAPES, indirect=True)
NEWTON = {"solver": "newton-cholesky", "tol": 1e-7}


def table(X):
    return pd.DataFrame(X).add_prefix("x")


# Each form holds the same whole numbers.
FORMS = {
    "lists": np.ndarray.tolist,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "int32": lambda X: X.astype(np.int32),
    "pandas": table,
    "pandas, floats and integers": lambda X: table(X).astype({"x1": int, "x2": np.int32}),
    "pandas, nullable": lambda X: table(X).convert_dtypes(),
    "pandas, Arrow-backed": lambda X: table(X).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda X: table(X).astype(object),
    "Polars, floats and integers": lambda X: pl.from_pandas(table(X).astype({"x1": int})),
    "Arrow table": lambda X: pa.table(table(X)),
}


@pytest.fixture(params=["small", "large"])
def data(request, fresh, size):
    """Whole numbers, a 0/1 response, and their shape for a job's name."""
    X = np.round(2 * correlated(fresh, *(size(*ends) for ends in SHAPES[request.param])))
    return X, bernoulli(fresh, signal(fresh, X, 0.8)), "{:,} × {}".format(*X.shape)


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def scikit_learn(X, y):
    return coefficients(linear_model.LogisticRegression(C=np.inf, **NEWTON).fit(X, y))


def with_categories(fresh, X, y):
    levels = {"sex": 2, "region": 6}
    text = {
        k: np.char.add(k, fresh.integers(n, size=len(X)).astype(str)) for k, n in levels.items()
    }
    return table(X).assign(**text, y=y)


def same(expected, tolerance=1e-6):
    return lambda found: np.testing.assert_allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("form", FORMS)
def test_forms(sweep, data, form):
    X, y, shape = data
    held, check = FORMS[form](X), close_to(fastopt.glm(X, y).params, 1e-5)
    peers = {"scikit-learn": lambda: scikit_learn(held, y)}
    sweep(f"glm, {shape}, {form}", lambda: fastopt.glm(held, y).params, peers, check)


def test_labels_and_missing_values(sweep, data, fresh):
    X, y, shape = data
    frame, text = table(X), pd.Series(np.where(y, "yes", "no"))
    check = close_to(fastopt.glm(X, y).params, 1e-5)
    peers = {"scikit-learn": lambda: scikit_learn(frame, text)}
    sweep(f"glm, {shape}, text labels", lambda: fastopt.glm(frame, text).params, peers, check)
    model = LogisticRegression(C=np.inf)
    sweep(f"fit, {shape}, text labels", lambda: coefficients(model.fit(frame, text)), peers, check)

    holes = frame.mask(fresh.random(X.shape) < 0.01).assign(y=y)

    def theirs():
        complete = holes.dropna()
        return scikit_learn(complete.drop(columns="y"), complete.y)

    def ours():
        return fastopt.glm(holes, "y", missing="drop").params

    sweep(f"glm, {shape}, missing='drop'", ours, {"scikit-learn": theirs}, same(ours(), 1e-5))


@pytest.mark.parametrize("terms", ["x0 + x1 + sex + region", "x0 * sex + I(x1**2) + region"])
def test_formulas(sweep, data, fresh, terms):
    X, y, _ = data
    frame, formula = with_categories(fresh, X, y), f"y ~ {terms}"
    ours = partial(fastopt.glm, formula, data=frame)

    def theirs():
        return sm.Logit.from_formula(formula, frame, check_rank=False).fit(disp=0)

    fit, peer = ours(), theirs()
    job = f"{len(X):,} rows, {terms}"
    sweep(f"glm, {job}", ours, {"statsmodels": theirs}, lambda found: same(fit.aic)(found.aic))
    for rows in (frame[:1], frame):
        peers = {"statsmodels": partial(peer.predict, rows)}
        name = f"predict {len(rows):,} of {job}"
        sweep(name, partial(fit.predict, rows), peers, same(peer.predict(rows)))


@pytest.mark.parametrize("form", ["text", "categories", "Polars"])
def test_categories(sweep, data, fresh, form):
    X, y, shape = data
    text = with_categories(fresh, X, y).drop(columns="y")
    coded = text.astype({"sex": "category", "region": "category"})
    frame = {"text": text, "categories": coded, "Polars": pl.from_pandas(text)}[form]
    peer = GeneralizedLinearRegressor(family="binomial", drop_first=True, gradient_tol=1e-7)
    fit, job = fastopt.glm(frame, y), f"{shape} and 2 factors, {form}"
    peers = {"glum": lambda: coefficients(peer.fit(coded, y))}
    sweep(f"glm, {job}", lambda: fastopt.glm(frame, y).params, peers, same(fit.params, 1e-4))
    peers = {"glum": partial(peer.predict, coded)}
    sweep(f"predict, {job}", partial(fit.predict, frame), peers, same(fit.predict(text), 1e-4))


def test_memory_map_and_dask(sweep, fresh, size, tmp_path):
    X = correlated(fresh, size(50_000, 80_000), size(4, 10))
    y, shape = bernoulli(fresh, signal(fresh, X, 1)), "{:,} × {}".format(*X.shape)
    np.save(tmp_path / "X.npy", X)
    mapped, fit = np.load(tmp_path / "X.npy", mmap_mode="r"), fastopt.glm(X, y)
    peers, check = {"scikit-learn": lambda: scikit_learn(mapped, y)}, same(fit.params, 1e-5)
    sweep(f"glm, {shape}, memory map", lambda: fastopt.glm(mapped, y).params, peers, check)

    X, y = da.from_array(X, (20_000, -1)), da.from_array(y, 20_000)
    peer = DaskLogisticRegression(solver="newton", tol=1e-6)
    peers = {"dask-glm": lambda: coefficients(peer.fit(X, y))}
    sweep(f"glm, {shape}, Dask", lambda: fastopt.glm(X, y).params, peers, check)
    peers, check = {"dask-glm": lambda: peer.predict_proba(X).compute()}, same(fit.predict(mapped))
    sweep(f"predict, {shape}, Dask", lambda: fit.predict(X).compute(), peers, check)


@ALL_SHAPES
@pytest.mark.parametrize("form", ["array", "pandas"])
def test_predict(sweep, data, form):
    X, y, _ = data
    hold = table if form == "pandas" else np.asarray
    fit, peer = fastopt.glm(hold(X), y), sm.Logit(y, hold(sm.add_constant(X))).fit(disp=0)
    for rows in (X[:1], X) if len(X) < 1000 else (X,):
        new, with_ones = hold(rows), hold(sm.add_constant(rows, has_constant="add"))
        job = f"{len(rows):,} × {X.shape[1]}, {form}"
        peers = {"statsmodels": partial(peer.predict, with_ones)}
        sweep(f"predict, {job}", partial(fit.predict, new), peers, same(fit.predict(new)))

        def ours(new=new):
            return fit.predict(new, interval=0.95).upper

        peers = {"statsmodels": lambda new=with_ones: peer.get_prediction(new).conf_int()[:, 1]}
        sweep(f"predict with intervals, {job}", ours, peers, same(ours()))


@ALL_SHAPES
def test_covariances(sweep, data, fresh, size):
    X, y, shape = data
    A = sm.add_constant(X)
    fit, peer = fastopt.glm(X, y), sm.Logit(y, A).fit(disp=0)

    def by_leverage(power):
        """statsmodels has no HC2 or HC3 for a GLM."""
        mean, bread = peer.predict(), peer.normalized_cov_params
        influence = A @ bread
        leverages = np.einsum("ij,ij->i", influence, A) * mean * (1 - mean)
        influence *= ((y - mean) / (1 - leverages) ** power)[:, None]
        return influence.T @ influence

    groups = fresh.integers(size(10, len(X) // 10), size=len(X))
    white = partial(sandwich_covariance.cov_white_simple, peer)
    for kind, labels, name, theirs in [
        ("model", None, "statsmodels", peer.cov_params),
        ("HC0", None, "statsmodels", partial(white, use_correction=False)),
        ("HC1", None, "statsmodels", white),
        ("HC2", None, "NumPy", partial(by_leverage, 0.5)),
        ("HC3", None, "NumPy", partial(by_leverage, 1)),
        ("HC1", groups, "statsmodels", partial(sandwich_covariance.cov_cluster, peer, groups)),
    ]:
        job = f"cov {kind}{'' if labels is None else ', clustered'}, {shape}"
        sweep(job, partial(fit.cov, kind, groups=labels), {name: theirs}, same(theirs()))


def test_reports(sweep, fresh, size):
    X = correlated(fresh, size(300, 1000), size(4, 16))
    y, job = bernoulli(fresh, signal(fresh, X, 1)), f"{X.shape[1]} columns"
    A = sm.add_constant(X)
    fit, peer = fastopt.glm(X, y), sm.Logit(y, A).fit(disp=0)
    sweep(f"conf_int, {job}", fit.conf_int, {"statsmodels": peer.conf_int}, same(peer.conf_int()))

    def shows_a_table(text):
        assert "x3" in text

    peers = {"statsmodels": lambda: str(peer.summary())}
    sweep(f"summary, {job}", lambda: str(fit.summary()), peers, shows_a_table)
    peers = {"statsmodels": lambda: sm.Logit(y, A, check_rank=False).fit(disp=0).aic}
    sweep(f"glm and its AIC, {job}", lambda: fastopt.glm(X, y).aic, peers, same(peer.aic))
    peer.remove_data()
    peers = {"statsmodels": lambda: pickle.loads(pickle.dumps(peer)).params}
    ours = lambda: pickle.loads(pickle.dumps(fit)).params  # noqa: E731
    sweep(f"pickle and load, {job}", ours, peers, same(fit.params))


@pytest.mark.parametrize(
    "case", ["default", "class_weight", "sample_weight", "4 classes", "l1", "sparse"]
)
def test_estimator_fit(sweep, data, fresh, case):
    """scikit-learn's default solver counts, though it stops at fewer digits."""
    X, y, shape = data
    X = StandardScaler().fit_transform(X)
    options = {"class_weight": {"class_weight": "balanced"}, "l1": {"l1_ratio": 1}}.get(case, {})
    weights = fresh.uniform(0.5, 2, len(y)) if case == "sample_weight" else None
    y = y + 2 * fresh.integers(2, size=len(y)) if case == "4 classes" else y
    X = sparse.csr_array(X * (fresh.random(X.shape) < 0.2)) if case == "sparse" else X

    def fit(kind, **solver):
        return kind(**options, **solver).fit(X, y, weights).coef_

    solvers = ["saga"] if case == "l1" else ["lbfgs", "newton-cholesky"]
    peers = {s: partial(fit, linear_model.LogisticRegression, solver=s) for s in solvers}
    ours = partial(fit, LogisticRegression)
    sweep(f"LogisticRegression.fit, {shape}, {case}", ours, peers, same(ours(), 0.03))


@ALL_SHAPES
@pytest.mark.parametrize("form", ["array", "pandas", "sparse", "4 classes"])
def test_estimator_methods(sweep, data, fresh, form):
    X, y, _ = data
    y = y + 2 * fresh.integers(2, size=len(y)) if form == "4 classes" else y
    X = {"pandas": table, "sparse": sparse.csr_array}.get(form, np.asarray)(X)
    model, peer = LogisticRegression().fit(X, y), linear_model.LogisticRegression()
    vars(peer).update(vars(model))
    calls = {"predict": (X,), "predict_proba": (X,), "score": (X, y)}
    if form == "array":
        calls |= {"decision_function": (X[:1].tolist() if len(y) < 1000 else X,)}
    for name, arguments in calls.items():
        ours, theirs = (partial(getattr(m, name), *arguments) for m in (model, peer))
        job = "LogisticRegression.{}, {:,} × {}, {}".format(name, *np.shape(arguments[0]), form)
        sweep(job, ours, {"scikit-learn": theirs}, same(theirs()))


def test_regressor(sweep, data, fresh):
    X, _, shape = data
    y = fresh.poisson(np.exp(signal(fresh, X, 0.5)))
    model, peer = GLMRegressor("poisson", alpha=1), linear_model.PoissonRegressor(**NEWTON)
    peers, check = {"scikit-learn": lambda: peer.fit(X, y).coef_}, same(peer.fit(X, y).coef_, 1e-5)
    sweep(f"GLMRegressor.fit, {shape}", lambda: model.fit(X, y).coef_, peers, check)
    for name, arguments in {"predict": (X,), "score": (X, y)}.items():
        ours, theirs = (partial(getattr(m, name), *arguments) for m in (model, peer))
        sweep(f"GLMRegressor.{name}, {shape}", ours, {"scikit-learn": theirs}, same(theirs(), 1e-4))


SEARCHES = {
    "Pipeline": lambda m, X, y: make_pipeline(StandardScaler(), m).fit(X, y).score(X, y),
    "cross_val_score": lambda m, X, y: cross_val_score(m, X, y, cv=3).mean(),
    "GridSearchCV": lambda m, X, y: GridSearchCV(m, {"C": [0.1, 1]}, cv=2).fit(X, y).best_score_,
}


@pytest.mark.parametrize("tool", SEARCHES)
def test_inside_scikit_learn(sweep, data, tool):
    X, y, shape = data
    ours = partial(SEARCHES[tool], LogisticRegression(), X, y)
    theirs = partial(
        SEARCHES[tool], linear_model.LogisticRegression(solver="newton-cholesky"), X, y
    )
    sweep(f"{tool}, {shape}", ours, {"scikit-learn": theirs}, same(ours(), 0.03))
