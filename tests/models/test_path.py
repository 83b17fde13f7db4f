"""`glm_path` and its result."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import FAMILIES, assert_optimal, correlated, response, words

import fastopt

ORTHOGONAL = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


@pytest.mark.parametrize("family, link", FAMILIES)
def test_every_fit_is_optimal(rng, family, link):
    X = correlated(rng, 200, 15)
    y = response(rng, X, family)
    path = fastopt.glm_path(X, y, family, link, alphas=12)
    for fit in path:
        assert_optimal(fit, X, y)
    assert_allclose(path.l1, 200 * path.alphas)
    assert path.nonzero[0] == 0
    assert fastopt.glm(X, y, family, link, l1=0.999 * path.l1[0]).params[..., 1:].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("dense", [True, False])
def test_wide_paths_are_optimal(rng, family, l1_ratio, dense):
    X = correlated(rng, 60, 700) if dense else words(rng, 150, 700)
    y = response(rng, X, family)
    for fit in fastopt.glm_path(X, y, family, l1_ratio=l1_ratio, alphas=12):
        assert_optimal(fit, X, y)


def test_matches_scikit_learn(rng):
    linear_model = pytest.importorskip("sklearn.linear_model")
    X = correlated(rng, 100, 20)
    y = response(rng, X, "gaussian")
    alphas, w, _ = linear_model.enet_path(X, y, l1_ratio=0.8, tol=1e-14, max_iter=100_000)
    path = fastopt.glm_path(X, y, "gaussian", l1_ratio=0.8, intercept=False)
    assert_allclose(path.alphas, alphas, rtol=1e-8)
    assert_allclose(path.params, w.T, atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial"])
def test_an_item_is_the_fit_of_glm(rng, family):
    X = correlated(rng, 150, 8)
    y, weights = response(rng, X, family), rng.uniform(1, 3, 150)
    offset = None if family == "multinomial" else rng.normal(size=150) / 5
    given = {"weights": weights, "offset": offset}
    path = fastopt.glm_path(X, y, family, l1_ratio=0.6, alphas=[0.01, 0.1, 0.03], **given)
    predictions = path.predict(X, offset=offset)
    for k, strength in enumerate(weights.sum() * np.array([0.01, 0.1, 0.03])):
        fit = fastopt.glm(X, y, family, l1=0.6 * strength, l2=0.4 * strength, **given)
        for name in ("params", "deviance", "null_deviance", "dispersion", "aic", "rank"):
            assert_allclose(getattr(path[k], name), getattr(fit, name), rtol=1e-7, err_msg=name)
        assert_allclose(predictions[k], fit.predict(X, offset=offset), rtol=1e-8)
        assert_allclose(predictions[k], path[k].predict(X, offset=offset))


def test_a_strength_of_zero_is_an_ordinary_fit(rng):
    X = correlated(rng, 200, 3)
    y = response(rng, X, "multinomial")
    path = fastopt.glm_path(X, y, "multinomial", alphas=[0.1, 0])
    assert_allclose(path.predict(X)[1], fastopt.glm(X, y, "multinomial").predict(X))
    with pytest.warns(fastopt.ConvergenceWarning, match="SEPARATED"):
        path = fastopt.glm_path(X, X[:, 0] > 0, alphas=[0.1, 0])
    assert path.success.tolist() == [True, False]


def test_without_a_valid_null_fit_the_strengths_must_be_given():
    X, y = np.array([[1.0], [2], [4]]), np.array([4.0, 3, 1])
    with pytest.raises(ValueError, match="Give alphas"):
        fastopt.glm_path(X, y, "gamma", intercept=False)
    path = fastopt.glm_path(X, y, "gamma", intercept=False, alphas=[0.1])
    assert_optimal(path[0], X, y, intercept=False)


def test_an_absurd_count_is_refused_at_once():
    with pytest.raises(MemoryError):
        fastopt.glm_path(ORTHOGONAL, [0, 1, 1, 0], alphas=2**40)


def test_an_exact_fit_keeps_its_digits(rng):
    X = correlated(rng, 50, 4)
    y = X @ [1, 2, 0, -1]
    path = fastopt.glm_path(X, y, "gaussian", eps=1e-9)
    assert_allclose(path.deviance, ((path.predict(X) - y) ** 2).sum(axis=1), rtol=1e-5)


def test_frames_and_formulas(rng):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": rng.normal(size=300), "shop": rng.choice(list("abcdefgh"), 300)})
    frame["sold"] = np.where(rng.logistic(size=300) < frame.x + (frame.shop == "c"), "yes", "no")
    path = fastopt.glm_path(frame, "sold", alphas=5)
    dummies = pd.get_dummies(frame[["x", "shop"]], drop_first=True).to_numpy(float)
    expected = fastopt.glm_path(dummies, frame.sold == "yes", alphas=5)
    assert_allclose(path.params, expected.params, atol=1e-9)
    assert_allclose(path.predict(frame[["shop", "x"]]), expected.predict(dummies), atol=1e-9)
    by_formula = fastopt.glm_path("sold ~ x + shop", data=frame, alphas=5)
    assert_allclose(by_formula.deviance, path.deviance)
    assert path.classes == ["no", "yes"]


def test_dask_chunks_give_the_same_path(rng):
    array = pytest.importorskip("dask.array")
    X = correlated(rng, 300, 4)
    y = response(rng, X, "binomial")
    path = fastopt.glm_path(array.from_array(X, (100, 4)), y, alphas=3)
    assert_allclose(path.params, fastopt.glm_path(X, y, alphas=3).params, atol=1e-9)


def test_pickles_and_shows_itself(rng):
    X = correlated(rng, 5000, 3)
    path = fastopt.glm_path(X, response(rng, X, "binomial"), alphas=4)
    stored = pickle.dumps(path)
    assert len(stored) < 5000
    assert b"fastopt.models" not in stored
    assert_array_equal(pickle.loads(stored).predict(X), path.predict(X))
    assert "4 of 4" in repr(path)
    assert path.predict(X[:0]).shape == (4, 0)


def test_a_stored_path_still_opens():
    path = pickle.loads((Path(__file__).parents[1] / "samples" / "glm_path.pickle").read_bytes())
    assert_allclose(path.predict(ORTHOGONAL[:1]), [[6], [8]])
    assert_allclose(path[-1].params, [5, 2.5, 0.5])


def test_plot_draws_the_coefficients():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = fastopt.glm_path(ORTHOGONAL, [9, 7, 3, 1], "gaussian", alphas=[2, 0.5]).plot()
    assert_allclose(ax.lines[-2].get_xydata(), [[0.5, 2.5], [2, 1]])
    assert [text.get_text() for text in ax.get_legend().texts] == ["x0", "x1"]
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    "arguments, text",
    [
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"alphas": [1, -1]}, r"alphas\[1\]"),
        ({"alphas": [np.nan]}, r"alphas\[0\]"),
        ({"alphas": [[1]]}, "one dimension"),
        ({"alphas": 0}, "at least 1"),
        ({"eps": 2}, "eps"),
    ],
)
def test_bad_arguments_raise(arguments, text):
    with pytest.raises(ValueError, match=text):
        fastopt.glm_path(ORTHOGONAL, [0, 1, 1, 0], **arguments)


@pytest.mark.parametrize("alphas", [None, [0.1]])
def test_a_value_that_is_not_finite_is_named(alphas):
    with pytest.raises(ValueError, match=r"X\[1, 0\]"):
        fastopt.glm_path([[0], [np.inf], [1]], [0, 1, 1], alphas=alphas)
