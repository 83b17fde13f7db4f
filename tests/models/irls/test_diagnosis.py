"""Aliased columns, separation, optima on the boundary, and Firth's correction."""

import numpy as np
import pytest
from glm_problems import Pieces, exact_newton, family_of, fit, problem, with_ones
from numpy.testing import assert_allclose
from scipy import optimize, special

from fastopt import NegativeBinomial, Status, Tweedie, glm
from fastopt.models.families import resolve
from fastopt.models.irls import core, separation

Z = np.repeat([0.0, 1.0], 8)
V = np.array([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0])
QUASI = np.repeat([0, 1], [6, 4]), np.repeat([0, 1], [4, 6])


def test_collinear_dummies():
    result = fit(np.column_stack([Z, 1 - Z]), V)
    assert (result.status, result.aliased, result.rank) == (Status.CONVERGED, (2,), 2)
    assert_allclose(result.params, [-np.log(3), np.log(9), np.nan])


@pytest.mark.parametrize("family", ["binomial", "gaussian", "multinomial"])
@pytest.mark.parametrize("rows", [300, 30_000])
def test_the_later_of_dependent_columns_is_dropped(rng, family, rows):
    X, y = problem(rng, family, rows=rows)
    a, b, c = X.T
    nearly_one = (a + 1) - a
    columns = [0 * a, a, nearly_one, 1e9 + b, 0.1 * a + 0.3 * (1e9 + b), c, a]
    result, expected = fit(np.column_stack(columns), y, family), fit(X + [0, 1e9, 0], y, family)
    assert result.aliased == (1, 3, 5, 7)
    assert_allclose(result.params[..., [0, 2, 4, 6]], expected.params, 1e-9)
    assert_allclose(result.se[..., [0, 2, 4, 6]], expected.se, 1e-8)
    assert_allclose(result.aic, expected.aic)


def test_more_columns_than_rows(rng):
    X, y = rng.normal(size=(6, 10)), rng.poisson(20, 6)
    result = fit(X, y, "poisson")
    assert result.aliased == (6, 7, 8, 9, 10)
    assert_allclose(np.exp(with_ones(X)[:, :6] @ result.params[:6]), y)


@pytest.mark.parametrize(("gap", "rtol"), [(1e-3, 2e-9), (1e-5, 2e-9), (1e-7, 1e-8), (1e-9, 1e-6)])
def test_nearly_dependent_columns_keep_their_digits(rng, gap, rtol):
    X, y = problem(rng, rows=80, columns=2)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    result = fit(X, y)
    step, inverse = exact_newton(X, y, resolve("binomial"), result.params)
    assert (result.status, result.aliased) == (Status.CONVERGED, ())
    assert np.all(np.abs(step) < rtol * result.se)
    assert_allclose(result.se, np.sqrt(inverse.diagonal()), rtol)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_and_quasi_complete_separation(link):
    x = np.array([-3, -2, -1, 1, 2, 3])
    assert fit(x, x > 0, link=link).status == Status.SEPARATED
    result = fit(*QUASI, link=link)
    assert (result.status, result.separated) == (Status.SEPARATED, (1,))
    rest = fit(np.empty((6, 0)), QUASI[1][:6], link=link)
    assert_allclose([result.params[0], *result.se], [*rest.params, *rest.se, np.nan], 1e-7)


@pytest.mark.parametrize(
    "family", ["poisson", Tweedie(1.5), NegativeBinomial(2), NegativeBinomial()]
)
def test_a_group_without_counts(family):
    result = fit(np.repeat([0, 1], 4), [2, 3, 1, 4, 0, 0, 0, 0], family)
    assert (result.status, result.separated) == (Status.SEPARATED, (1,))
    assert_allclose(result.params[0], np.log(2.5))


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(("family", "y"), [("binomial", 1), ("binomial", 0), ("poisson", 0)])
def test_one_class_only(family, y, l2):
    assert fit([1, 2, 3, 5], [y] * 4, family, l2=l2).status == Status.SEPARATED


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_one_separated_row_among_many(rng, unit):
    X, y = problem(rng, rows=50_000)
    X[:, 1] = unit * (np.arange(50_000) == 31_416)
    assert fit(X, y).separated == (2,)


@pytest.mark.parametrize("tol", [1e-4, 1.0])
@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_no_tolerance_hides_separation(link, tol):
    assert fit(*QUASI, link=link, tol=tol).status == Status.SEPARATED


def test_finite_fits_that_look_separated():
    result = fit([0, 1], [3, 12], "poisson")
    assert result.status == Status.CONVERGED
    assert_allclose(result.params, np.log([3, 4]))
    for far in (105, 1e4, 1e9):
        result = fit([*Z, -far], [*V, 0])
        assert result.status == Status.CONVERGED
        assert_allclose(result.params, np.log([1 / 3, 9]))
    for overlap in (1e-3, 1e-6, 1e-9):
        x, y = np.array([-2, -1, overlap, -overlap, 1, 2]), [0, 0, 0, 1, 1, 1]
        result = fit(x, y)
        assert result.status == Status.CONVERGED
        assert_allclose(result.params[1], np.log(2 / overlap), 1e-3)


def test_a_column_on_saturated_rows_need_not_be_separated():
    x = [*Z, -60, 60, 0, 1]
    both_ways, one_way = np.arange(20) // 2 == 8, np.arange(20) // 2 == 9
    result = fit(np.column_stack([x, both_ways, one_way]), [*V, 0, 1, 1, 1])
    assert (result.status, result.separated) == (Status.SEPARATED, (3,))


def is_separated(rows, ties):
    """By one linear programme: whether some d has rows @ d ≥ 0, not all zero, and ties @ d = 0."""
    ones = np.ones(len(rows))
    limits = np.vstack([-rows, rows]), np.concatenate([0 * ones, ones])
    best = optimize.linprog(-ones @ rows, *limits, ties, np.zeros(len(ties)), (None, None))
    return best.fun < -0.5


def small_problem(rng, family):
    rows, columns = rng.integers(8, 30), rng.integers(1, 5)
    X = rng.normal(size=(rows, columns))
    X = [X, X > 0.8, np.round(X)][rng.integers(3)] * 1.0
    A = with_ones(X)
    if family == "multinomial":
        y = (X @ rng.normal(0, 2, (columns, 3)) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
        y[:3] = 0, 1, 2
        contrasts = np.eye(3)[y][:, None, 1:] - np.eye(3)[None, :, 1:]
        pairs = (contrasts[..., None] * A[:, None, None]).reshape(3 * rows, -1)
        return X, y, is_separated(pairs, pairs[:0])
    if family == "poisson":
        y = rng.poisson(np.exp(X @ rng.normal(size=columns) - 1.5))
        return X, y, not y.all() and is_separated(-A[y == 0], A[y > 0])
    y = X @ rng.normal(0, 2, columns) + rng.logistic(size=rows) > 0
    return X, y * 1.0, is_separated(A * (2 * y - 1)[:, None], A[:0])


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", None), ("binomial", "cloglog"), ("poisson", None), ("multinomial", None)],
)
def test_separation_agrees_with_linear_programming(rng, family, link):
    for trial in range(50):
        X, y, separated = small_problem(rng, family)
        expected = Status.SEPARATED if separated else Status.CONVERGED
        assert fit(X, y, family, link).status == expected
        if trial % 5 == 0:
            assert core.fit(Pieces(X, y), family_of(y, family, link)).status == expected


@pytest.mark.parametrize("link", ["inverse", "inverse_squared"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_separation_under_inverse_links_along_any_direction(rng, family, link):
    for _ in range(8):
        x, empty = rng.random((60, 2)), np.arange(60) < 15
        mean = ~empty / (1 + x.sum(axis=1))
        y = rng.random(60) < 0.7 * mean if family == "binomial" else rng.poisson(1000 * mean)
        X = np.column_stack([x, empty * rng.uniform(0.2, 3, 60)]) @ rng.normal(size=(3, 3)) + 1
        assert fit(X, y * 1.0, family, link).status == Status.SEPARATED


@pytest.mark.parametrize(
    ("family", "link", "y", "means"),
    [
        ("binomial", "log", [0, 1, 1, 1], [0.5, 1]),
        ("binomial", "identity", [0, 0, 1, 1], [0, 1]),
        ("poisson", "identity", [0, 0, 1, 5], [0, 3]),
        ("poisson", "sqrt", [0, 0, 1, 5], [0, 3]),
    ],
)
def test_an_optimum_on_the_boundary(family, link, y, means):
    result = fit([0, 0, 1, 1], y, family, link)
    assert (result.status, result.on_boundary) == (Status.CONVERGED, True)
    assert np.isnan(result.se).all()
    assert_allclose(result.family.mean(result.params.cumsum()), means, atol=1e-9)


def test_log_binomial_fits_satisfy_their_optimality_conditions(rng):
    on_boundary = 0
    for _ in range(20):
        A = with_ones(rng.uniform(-1, 0, (60, 2)))
        y = rng.random(60) < np.exp(A @ [0.1, 1, 1])
        result = fit(A[:, 1:], y, link="log")
        eta = A @ result.params
        score = np.where(y, 1, np.exp(eta) / np.expm1(eta)) @ A
        active = np.vstack([A[eta > -1e-8], np.zeros(3)])
        assert result.status == Status.CONVERGED
        assert result.on_boundary == (len(active) > 1)
        assert optimize.nnls(active.T, score)[1] < 1e-7
        on_boundary += result.on_boundary
    assert 0 < on_boundary < 20


def test_firth_adds_a_half_to_each_cell():
    assert_allclose(fit(*QUASI, firth=True).params, np.log([5 / 9, 81 / 5]), 1e-9)
    counts = fit(np.repeat([0, 1], 4), [2, 3, 1, 4, 0, 0, 0, 0], "poisson", firth=True)
    assert_allclose(counts.params, np.log([10.5 / 4, 0.5 / 10.5]), 1e-9)
    classes = fit([0, 0, 0, 0, 1, 1], [0, 1, 1, 2, 0, 0], "multinomial", firth=True)
    expected = np.log([[2.5 / 1.5, 0.2 * 1.5 / 2.5], [1, 0.2]])
    assert_allclose(classes.params, expected, atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_firth_minimises_the_penalised_deviance(rng, link):
    X = rng.normal(size=(25, 3))
    y = (X[:, 0] > 0) * 1.0
    A, family = with_ones(X), resolve("binomial", link)

    def objective(params):
        mean, weight = family.mean(A @ params), family.row_terms(A @ params, y)[1]
        return (
            -np.log(np.where(y, mean, 1 - mean)).sum() - np.linalg.slogdet(A.T * weight @ A)[1] / 2
        )

    result = fit(np.column_stack([X, X[:, 1]]), y, link=link, firth=True)
    assert (result.status, result.aliased) == (Status.CONVERGED, (4,))
    steps, params = 1e-5 * np.eye(4), result.params[:4]
    assert_allclose([objective(params + h) - objective(params - h) for h in steps], 0, atol=1e-12)


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_firth_on_many_columns_with_weights_and_in_pieces(rng, family):
    X, y = problem(rng, family, rows=700, columns=20 if family == "multinomial" else 60)
    A, w = with_ones(X), rng.uniform(0.5, 2, 700)
    offset = None if family == "multinomial" else rng.normal(0, 0.1, 700)

    def objective(params):
        eta = A @ params.T
        if family == "multinomial":
            p = special.softmax(np.pad(eta, [(0, 0), (1, 0)]), axis=1)
            loglike, p = np.log(p[np.arange(700), y]), p[:, 1:]
            W = p[:, :, None] * (np.eye(3) - p[:, None])
        else:
            eta += offset
            mean = np.exp(eta) if family == "poisson" else special.expit(eta)
            loglike = y * eta - (mean if family == "poisson" else np.logaddexp(0, eta))
            W = (mean if family == "poisson" else mean * (1 - mean))[:, None, None]
        information = np.einsum("i,ikl,ia,ib->kalb", w, W, A, A, optimize=True)
        return w @ loglike + np.linalg.slogdet(information.reshape(params.size, -1))[1] / 2

    params = fit(X, y, family, weights=w, offset=offset, firth=True).params
    step = 1e-6 * rng.normal(size=params.shape)
    assert abs(objective(params + step) - objective(params - step)) < 1e-10
    pieces = core.fit(Pieces(X, y, w, offset), family_of(y, family), firth=True)
    assert_allclose(pieces.params, params, atol=1e-8)


@pytest.mark.parametrize("link", ["logit", "log"])
def test_a_callback_sees_one_falling_sequence_through_any_diagnosis(link):
    seen = []
    X, y = np.column_stack([Z, 1 - Z]), np.maximum(V, Z * (link == "log"))
    result = fit(X, y, link=link, callback=lambda nit, _, deviance: seen.append((nit, deviance)))
    steps, deviances = np.transpose(seen)
    assert (steps[0], steps[-1], deviances[-1]) == (0, result.nit, result.deviance)
    assert np.all(np.diff(steps) > 0)
    assert np.all(np.diff(deviances) < 1e-9)


@pytest.mark.parametrize("few", [2, 100], ids=["gram", "qr"])
def test_separation_among_many_classes(rng, monkeypatch, few):
    """Class 0 never occurs where the second column is 1, and nothing else is separated."""
    monkeypatch.setattr(separation, "FEW_CLASSES", few)
    y = np.arange(480) % 12
    X = np.column_stack([rng.normal(size=480), (np.arange(480) < 240) & (y != 0)])
    result = fit(X, y, "multinomial")
    assert (result.status, result.separated) == (Status.SEPARATED, (2,))


def test_a_class_for_each_row_is_separated_or_refused(rng):
    X = rng.normal(size=(60, 2))
    assert fit(X[:30], np.arange(30), "multinomial").status == Status.SEPARATED
    with pytest.raises(ValueError, match="60 classes in 60 rows.*give l2"):
        glm(X, np.arange(60), "multinomial")
    assert glm(X, np.arange(60), "multinomial", l2=1).success
