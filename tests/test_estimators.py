"""The estimators follow scikit-learn's conventions and reach its optimum."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, exceptions, linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastopt
from fastopt.estimators import GLMRegressor, LogisticRegression

TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def assert_same_model(ours, theirs, tolerance=1e-7):
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    assert_allclose(ours.coef_, theirs.coef_, atol=tolerance, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=tolerance)


def classification(rng, classes):
    X = rng.normal(size=(200, 4))
    scores = X @ rng.normal(size=(4, classes)) + 2 * rng.gumbel(size=(200, classes))
    return X, np.array(["cat", "ant", "bee"])[scores.argmax(axis=1)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [LogisticRegression(), GLMRegressor(), GLMRegressor("poisson")])
def test_scikit_learns_checks_pass(model):
    check_estimator(model)


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_digits])
def test_unscaled_data_reach_the_optimum(load):
    X, y = load(return_X_y=True)
    ours = LogisticRegression().fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT).fit(X, y)
    assert_same_model(ours, theirs, 1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"C": 0.1},
        {"C": np.inf},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"cat": 3}},
        {"solver": "saga", "l1_ratio": 0.5, "C": 0.1},
        {"solver": "saga", "l1_ratio": 1, "C": 0.05},
    ],
    ids=str,
)
def test_parameters_mean_what_they_do_in_scikit_learn(rng, options, classes):
    X, y = classification(rng, classes)
    weights = 0.5 + rng.random(len(y))
    options = {"solver": "newton-cg"} | options
    theirs = linear_model.LogisticRegression(**options, **TIGHT).fit(X, y, weights)
    for form in (X, sparse.csr_array(X)):
        assert_same_model(LogisticRegression(**options).fit(form, y, weights), theirs)


def frame_of(X):
    return pd.DataFrame(X).add_prefix("x")


FORMS = {
    "array": np.asarray,
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_array,
    "coo": sparse.coo_matrix,
    "pandas": frame_of,
    "unnamed": pd.DataFrame,
    "unnamed columns": lambda X: pd.concat([pd.Series(column) for column in X.T], axis=1),
    "nullable": lambda X: frame_of(X).convert_dtypes(),
    "polars": lambda X: pl.from_pandas(frame_of(X)),
}
LABELS = {
    "text": np.asarray,
    "series": pd.Series,
    "categories": lambda y: pd.Series(pd.Categorical(y, ["cat", "unused", "bee", "ant"])),
    "list": np.ndarray.tolist,
    "integers": lambda y: 7 * (y == "ant") - (y == "bee"),
    "floats": lambda y: 1.0 * (y == "ant") - (y == "bee"),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("form", "labels"), [*zip(FORMS, [*LABELS, "text", "series", "text"], strict=True)]
)
def test_every_method_agrees_with_scikit_learns(rng, form, labels, classes):
    X, y = classification(rng, classes)
    X, y = FORMS[form](X), LABELS[labels](y)
    ours = LogisticRegression().fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT).fit(X, y)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert ours.score(X, y) == theirs.score(X, y)
    assert_allclose(ours.score(X, y, np.arange(200)), theirs.score(X, y, np.arange(200)))
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-7, strict=True)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_long_frame_is_read_by_columns_and_checked_by_name(rng, library):
    X, y = (np.concatenate([part] * 700) for part in classification(rng, 2))
    X[:, 0] = X[:, 0].round()
    frame = library.DataFrame({"a": X[:, 0].astype(int), "b": X[:, 1], "c": X[:, 2], "d": X[:, 3]})
    model = LogisticRegression().fit(frame, y)
    assert_allclose(model.predict_proba(frame), LogisticRegression().fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_value_is_refused_in_every_form(rng, form):
    X, y = classification(rng, 2)
    model = LogisticRegression().fit(FORMS[form](X), y)
    X[3, 1] = np.nan
    for call in (model.predict, lambda X: LogisticRegression().fit(X, y)):
        with pytest.raises(ValueError, match="NaN"):
            call(FORMS[form](X))


def test_as_many_classes_as_measurements_have_bring_scikit_learns_warning(rng):
    with pytest.warns(UserWarning, match="unique classes"):
        LogisticRegression().fit(rng.normal(size=(30, 1)), np.arange(30) % 20)


@pytest.mark.parametrize("model", [LogisticRegression(), GLMRegressor()])
def test_a_pickle_names_the_public_module(model):
    assert b"fastopt.estimators." not in pickle.dumps(model.fit([[0], [1]], [0, 1]))


@pytest.mark.parametrize("copies", [1, 200])
def test_a_tie_goes_to_the_first_class_and_an_unseen_label_is_a_miss(copies):
    model = LogisticRegression().fit([[0], [1], [2]], np.arange(3))
    model.coef_, model.intercept_ = np.zeros((3, 1)), np.array([0, 1, 1])
    assert model.score(np.zeros((4 * copies, 1)), np.tile([1, 1, 1, 9], copies)) == 0.75


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(rng, l1_ratio):
    X, y = classification(rng, 2)
    options = {"solver": "liblinear", "intercept_scaling": 3, "l1_ratio": l1_ratio, "tol": 1e-9}
    theirs = linear_model.LogisticRegression(**options).fit(X + 1, y)
    for form in ("array", "csr", "polars"):
        assert_same_model(LogisticRegression(**options).fit(FORMS[form](X + 1), y), theirs, 1e-6)


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_is_already_at_the_optimum(rng, classes, C):
    X, y = classification(rng, classes)
    model = LogisticRegression(warm_start=True, C=C)
    assert model.fit(X, y).n_iter_[0] > 2
    assert model.fit(X, y).n_iter_[0] <= 1


def test_a_grid_search_over_a_pipeline_chooses_as_scikit_learn_does(rng):
    X, y = classification(rng, 3)
    frame = pd.DataFrame(X, columns=list("abcd"))

    def scores(model):
        pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
        grid = {"logisticregression__C": [0.01, 1]}
        search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(frame, y)
        assert list(search.best_estimator_[-1].feature_names_in_) == list("abcd")
        return search.cv_results_["mean_test_score"]

    assert_allclose(scores(LogisticRegression()), scores(linear_model.LogisticRegression(**TIGHT)))


@pytest.mark.parametrize("category", [fastopt.ConvergenceWarning, exceptions.ConvergenceWarning])
def test_separation_and_too_few_iterations_warn(category):
    X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    with pytest.warns(category, match="separated"):
        assert list(LogisticRegression(C=np.inf).fit(X, y).predict(X)) == y
    with pytest.warns(category, match="max_iter=1"):
        LogisticRegression(max_iter=1).fit(X, y)


def test_a_bad_parameter_is_refused_every_time():
    for _ in range(2):
        with pytest.raises(ValueError, match="'C' parameter"):
            LogisticRegression(C=-1).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("family", "power"), [("poisson", 1), ("gamma", 2), (fastopt.Tweedie(1.5), 1.5)]
)
def test_the_regressor_matches_scikit_learns(rng, family, power):
    X, weights = rng.normal(size=(200, 3)), rng.random(200)
    y = rng.gamma(2, np.exp(X[:, 0] / 2))
    ours = GLMRegressor(family, "log", alpha=0.3).fit(X, y, weights)
    theirs = linear_model.TweedieRegressor(
        power=power, alpha=0.3, solver="newton-cholesky", **TIGHT
    )
    assert_same_model(ours, theirs.fit(X, y, weights))
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.score(X, y, weights), theirs.score(X, y, weights))


def test_the_regressor_matches_the_elastic_net(rng):
    X = rng.normal(size=(100, 6))
    y = X[:, 0] + rng.normal(size=100)
    ours = GLMRegressor(alpha=0.2, l1_ratio=0.7).fit(X, y)
    assert_same_model(ours, linear_model.ElasticNet(0.2, l1_ratio=0.7, **TIGHT).fit(X, y))


def test_the_regressor_needs_its_offset_again():
    model = GLMRegressor("poisson").fit([[0], [1]], [3, 12], offset=np.log([1, 2]))
    assert_allclose(model.predict([[0], [1]], offset=[0, 0]), [3, 6])
    with pytest.raises(ValueError, match="offset"):
        model.predict([[0]])
    for offset, message in ([0, 0], "X has 1 rows"), ([np.nan], "is NaN"):
        with pytest.raises(ValueError, match=message):
            model.predict([[0]], offset=offset)


def test_the_regressor_scores_against_a_null_model_with_the_offset(rng):
    X, y, offset = rng.normal(size=(50, 2)), rng.poisson(3, 50), rng.random(50)
    fit = fastopt.glm(X, y, "poisson", offset=offset)
    score = GLMRegressor("poisson").fit(X, y, offset=offset).score(X, y, offset=offset)
    assert_allclose(score, 1 - fit.deviance / fit.null_deviance)


@pytest.mark.parametrize("options", [{"alpha": -1}, {"l1_ratio": 2}, {"fit_intercept": "no"}])
def test_the_regressor_names_a_bad_parameter(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}' parameter"):
        GLMRegressor(**options).fit([[0], [1]], [0, 1])
