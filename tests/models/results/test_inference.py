"""Covariances, intervals and predictions, against R 4.2.2 with sandwich 3.0 and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from fastopt import glm

ROW = np.arange(40)
DATA = pd.DataFrame(
    {
        "x": np.sin(ROW),
        "f": np.array(["a", "b", "c"])[ROW % 3],
        "g": ROW // 5,
        "w": 1 + ROW % 4,
        "t": 1 + ROW % 7 / 2,
        "count": ROW**2 % 11,
        "flag": 1.0 * (ROW * 7 % 5 < 2),
        "size": 1 + ROW**2 % 13,
    }
)
MODELS = {
    "binomial": {"X": "flag ~ x + f", "link": "probit", "weights": "w"},
    "poisson": {"X": "count ~ x + f + offset(log(t))"},
    "gamma": {"X": "size ~ x + f", "link": "log", "weights": "w"},
}
# Standard errors from vcov, vcovHC and vcovCL; "eta" is predict(se.fit = TRUE) on three rows.
FROM_R = {
    "binomial": {
        "params": [0.04636863517, -0.4263561846, -0.7147094576, -0.2105633542],
        "model": [0.2189416351, 0.189763887, 0.3271837526, 0.3164635615],
        "HC0": [0.3609868955, 0.2894518112, 0.5152510746, 0.5139906927],
        "HC1": [0.3805135984, 0.3051089988, 0.5431223208, 0.5417937617],
        "HC2": [0.3852027578, 0.3115266271, 0.5460497468, 0.550357381],
        "HC3": [0.4113621568, 0.3357576796, 0.5791888957, 0.5899102531],
        "HC0 clustered": [0.5003930819, 0.1493336403, 0.8518539471, 0.8898883035],
        "HC1 clustered": [0.5208256324, 0.1554313808, 0.8866376991, 0.9262251124],
        "pvalues": [0.8322744828, 0.02465460322, 0.02893078855, 0.505817921],
        "eta": [0.04636863517, -1.027107181, -0.5518793006],
        "eta se": [0.2189416351, 0.2905896531, 0.2969181011],
    },
    "poisson": {
        "params": [0.4717860212, -0.03281695988, -0.01029563339, 0.02688049342],
        "model": [0.1337261474, 0.1124791387, 0.1947080608, 0.1935902275],
        "HC0": [0.2465466487, 0.2185897808, 0.3169502059, 0.3586319005],
        "HC1": [0.2598829865, 0.2304138602, 0.3340948518, 0.3780312158],
        "HC2": [0.2610661724, 0.23107412, 0.3353474932, 0.3783551126],
        "HC3": [0.2766711341, 0.2445970714, 0.3551188983, 0.3996620642],
        "HC0 clustered": [0.1833422053, 0.3891438824, 0.2855608088, 0.2784045868],
        "HC1 clustered": [0.1908286175, 0.4050337944, 0.2972211132, 0.2897726813],
        "pvalues": [0.0004187101081, 0.7704698153, 0.957829684, 0.8895666808],
        "eta": [0.4717860212, 0.8393409763, 1.161973318],
        "eta se": [0.1337261474, 0.1714614454, 0.1724856699],
    },
    "gamma": {
        "params": [1.910804472, -0.2538342412, 0.2025184624, -0.1835120227],
        "model": [0.1836471349, 0.155608708, 0.262973385, 0.2637171525],
        "HC0": [0.1833943561, 0.1508487891, 0.2485800471, 0.2532610421],
        "HC1": [0.1933146251, 0.1590085853, 0.2620263766, 0.2669605785],
        "HC2": [0.1962452586, 0.1612880581, 0.2649462054, 0.2698034545],
        "HC3": [0.2102238082, 0.1726753109, 0.2826557703, 0.2877825232],
        "HC0 clustered": [0.1357198309, 0.1686498212, 0.2229795833, 0.16581497],
        "HC1 clustered": [0.1412616787, 0.1755362993, 0.2320845086, 0.1725856926],
        "pvalues": [2.129402098e-12, 0.1115598635, 0.4462589849, 0.4909805039],
        "eta": [1.910804472, 1.899728785, 1.496481627],
        "eta se": [0.1836471349, 0.2255576674, 0.2427229567],
    },
}
KINDS = ["model", "HC0", "HC1", "HC2", "HC3", "HC0 clustered", "HC1 clustered"]


def fit(family, **options):
    return glm(**MODELS[family], family=family, data=DATA, **options)


def errors(covariance):
    return np.sqrt(covariance.diagonal())


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("family", MODELS)
def test_standard_errors_are_those_of_r(family, name):
    kind, *clustered = name.split()
    groups = "g" if clustered else None
    expected = FROM_R[family][name]
    assert_allclose(fit(family, cov=kind, groups=groups).se, expected, rtol=1e-8)
    assert_allclose(errors(fit(family).cov(kind, groups=groups)), expected, rtol=1e-8)


@pytest.mark.parametrize("family", MODELS)
def test_tests_and_intervals_are_those_of_r(family):
    result, expected = fit(family), {k: np.array(v) for k, v in FROM_R[family].items()}
    quantile = stats.t(36).ppf(0.95) if family == "gamma" else stats.norm.ppf(0.95)
    ends = np.array([-quantile, quantile])
    assert_allclose(result.params, expected["params"], rtol=1e-8)
    assert_allclose(result.pvalues, expected["pvalues"], rtol=1e-6)
    interval = expected["params"][:, None] + expected["model"][:, None] * ends
    assert_allclose(result.conf_int(0.9), interval, rtol=1e-7)

    eta = expected["eta"] + np.outer([0, *ends], expected["eta se"])
    mean = special.ndtr(eta) if family == "binomial" else np.exp(eta)
    assert_allclose(result.predict(DATA[:3], interval=0.9), mean, rtol=1e-7)
    assert_allclose(result.predict(DATA[:3], interval=0.9, linear=True), eta, rtol=1e-7)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("HC2", [0.1180733516, 0.1605505074, 0.1790066538, 0.1714080865]),
        ("HC3", [0.1264389522, 0.1733188151, 0.1937226959, 0.1857561805]),
    ],
)
def test_clustered_leverage_corrections_are_those_of_r_under_equal_weights(kind, expected):
    result = glm("size ~ x + f", DATA, "gamma", "log", cov=kind, groups="g")
    assert_allclose(result.se, expected, rtol=1e-8)


def test_clustered_hc3_of_a_linear_model_is_the_jackknife():
    def weighted(rows):
        return glm("size ~ x + f", rows, "gaussian", weights="w")

    result = weighted(DATA)
    changes = np.array([weighted(DATA[DATA.g != g]).params - result.params for g in range(8)])
    assert_allclose(result.cov("HC3", groups="g"), changes.T @ changes, rtol=1e-9)


@pytest.mark.parametrize("groups", [2 * DATA.g - 5, 10**6 * DATA.g, DATA.g / 2])
def test_gaps_between_cluster_numbers_are_not_clusters(groups):
    result = fit("poisson", groups=groups)
    assert result.clusters == 8
    assert_allclose(result.se, FROM_R["poisson"]["HC0 clustered"], rtol=1e-8)


def test_robust_errors_keep_their_digits_on_nearly_dependent_columns(rng):
    (u, v), y = rng.integers(-9, 10, (2, 500)), rng.poisson(3, 500)
    plain = glm(np.column_stack([u, v]), y, "poisson", cov="HC0")
    close = glm(np.column_stack([u, u + v / 2**22]), y, "poisson", cov="HC0")
    assert_allclose(close.se[2] / 2**22, plain.se[2], rtol=1e-7)


def test_hundreds_of_levels_give_the_intervals_of_each_mean(rng):
    shop, y = np.repeat(np.arange(300), 4), 1 + rng.poisson(3, 1200)
    frame = pd.DataFrame({"shop": pd.Categorical(shop)})
    eta, _, upper = glm(frame, y, "poisson").predict(frame, interval=0.95, linear=True)
    assert_allclose(upper - eta, stats.norm.ppf(0.975) / np.sqrt(np.bincount(shop, y))[shop])


def test_cluster_labels_may_be_anything_and_imply_a_robust_covariance():
    labels = [f"school {g}" for g in 7 - DATA.g]
    result = fit("poisson", groups=labels)
    assert_allclose(result.se, FROM_R["poisson"]["HC0 clustered"], rtol=1e-8)
    assert "clustered in 8 groups" in result.summary()


def test_groups_may_cover_the_rows_that_were_dropped():
    holed = DATA.assign(x=DATA.x.where(ROW != 3))
    result = glm("count ~ x", data=holed, family="poisson", missing="drop")
    clean = glm("count ~ x", data=holed.dropna(), family="poisson", groups="g")
    for groups in ("g", holed.g, holed.dropna().g.to_numpy()):
        assert_allclose(errors(result.cov(groups=groups)), clean.se, rtol=1e-12)


def test_robust_errors_and_intervals_do_not_depend_on_the_origin_of_a_column():
    x, y = ROW % 5 * 1.0, DATA.flag.to_numpy()[::-1] * (ROW % 3 > 0) + (ROW == 7)
    y = np.minimum(y, 1)
    near, far = glm(x, y, cov="HC3"), glm(1.7e9 + 3600 * x, y, cov="HC3")
    assert_allclose(far.se[1] * 3600, near.se[1], rtol=1e-9)
    expected = near.predict(x, interval=0.95)
    assert_allclose(far.predict(1.7e9 + 3600 * x, interval=0.95), expected, rtol=1e-9)


def test_an_aliased_column_changes_no_other_robust_error():
    result = glm(
        "count ~ x + I(2 * x) + f + offset(log(t))", data=DATA, family="poisson", cov="HC3"
    )
    assert result.aliased == ["I(2 * x)"]
    assert np.isnan(result.se[2])
    assert_allclose(np.delete(result.se, 2), FROM_R["poisson"]["HC3"], rtol=1e-8)
    assert_allclose(np.log(result.predict(DATA[:3])), FROM_R["poisson"]["eta"], rtol=1e-8)


@pytest.mark.parametrize("changed", ["X", "y"])
def test_a_robust_covariance_refuses_data_that_have_changed(rng, changed):
    data = {"X": rng.normal(size=(5000, 3)), "y": rng.poisson(3, 5000).astype(float)}
    result = glm(**data, family="poisson")
    result.cov("HC0")
    data[changed][17] += 1
    with pytest.raises(ValueError, match="changed"):
        result.cov("HC0")
    assert_allclose(errors(result.cov()), result.se)


def test_multinomial_intervals_without_columns_are_those_of_each_proportion():
    y = np.repeat(["a", "b", "c"], [10, 30, 60])
    mean, lower, upper = glm(np.empty((100, 0)), y, "multinomial").predict([[]], interval=0.95)
    p = np.array([0.1, 0.3, 0.6])
    width = stats.norm.ppf(0.975) / np.sqrt(100 * p * (1 - p))
    assert_allclose(mean[0], p)
    assert_allclose([lower[0], upper[0]], special.expit(special.logit(p) + [-width, width]))


def test_an_interval_that_reaches_the_pole_of_the_link_is_unbounded():
    _, lower, upper = glm([0, 1, 2, 3], [1, 9, 2, 7], "gamma").predict([3], interval=0.99)
    assert 0 < lower[0] < 7
    assert upper[0] > 1e100


def test_a_lasso_fit_claims_no_standard_errors():
    result = fit("poisson", l1=3)
    assert np.isnan(result.se).all()
    assert "std. error" not in result.summary()
    with pytest.raises(ValueError, match="lasso"):
        result.cov()
    with pytest.raises(ValueError, match="no standard errors"):
        result.predict(DATA, interval=0.95)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit("poisson", cov="HC9"), "one of model, HC0"),
        (lambda: fit("poisson", cov="cluster"), "needs groups"),
        (lambda: fit("poisson", groups=ROW[1:]), r"groups has the shape \(39,\)"),
        (lambda: fit("poisson", groups=[None, *"ab" * 19, "c"]), "groups is missing .* row 0"),
        (lambda: fit("poisson", groups=0 * ROW), "two groups"),
        (lambda: glm(DATA.x, DATA.f, "multinomial", cov="HC3", groups=DATA.g), "multinomial"),
        (lambda: fit("poisson").conf_int(0.05), "such as 0.95"),
    ],
)
def test_a_bad_request_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
