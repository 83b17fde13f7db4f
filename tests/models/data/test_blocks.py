"""Sparse and categorical designs give the fits of their dense equivalents."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import response
from scipy import sparse

import fastopt
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.diagonal import moments
from _fastopt.glm.sweep import weighted_gram, weighted_sum
from fastopt.models.data.blocks import Blocks, Indicators

pytestmark = pytest.mark.kernels


def random_sparse(rng, n=300, p=12, density=0.15):
    return sparse.csr_array(rng.random((n, p)) * (rng.random((n, p)) < density))


def random_blocks(rng, n):
    """The parts in a random order, and the same matrix made by NumPy alone."""
    codes, dense = rng.integers(-1, 6, n), rng.normal(5, 2, (n, rng.integers(1, 11)))
    thin, full = random_sparse(rng, n, 4), random_sparse(rng, n, 2, 0.9)
    single = rng.normal(size=n).astype(np.float32)
    pairs = [
        (Indicators(codes, 6), codes[:, None] == np.arange(6)),
        (dense, dense),
        (thin, thin.toarray()),
        (full.tocsc(), full.toarray()),
        (single, single[:, None]),
    ]
    chosen = [pairs[k] for k in rng.permutation(5)[: rng.integers(1, 6)]]
    return Blocks(part for part, _ in chosen), np.hstack([x for _, x in chosen], dtype=float)


def assert_same_fit(fit, expected):
    assert fit.status == expected.status
    assert_allclose(fit.params, expected.params, rtol=1e-8, atol=1e-10)
    assert_allclose(fit.se, expected.se, rtol=1e-7)
    assert_allclose(fit.deviance, expected.deviance, rtol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_products_match_numpy(seed):
    rng = np.random.default_rng(seed)
    n, intercept = rng.integers(1, 400), bool(seed % 2)
    blocks, X = random_blocks(rng, n)
    design = blocks.design(intercept)
    Z = (np.hstack([np.ones((n, int(intercept))), X]) - design.centre) * design.scale
    w, beta = rng.normal(size=n), rng.normal(size=Z.shape[1])
    assert_allclose(design.take(0, n), Z, atol=1e-13)
    assert_allclose(design.times(beta), Z @ beta, atol=1e-12)
    assert_allclose(weighted_sum(design, w), w @ Z, atol=1e-11)
    assert_allclose(weighted_gram(design, w), Z.T * w @ Z, atol=1e-11)

    columns = np.union1d(0, np.flatnonzero(rng.random(Z.shape[1]) < 0.6))
    assert_allclose(design.select(columns).take(0, n), Z[:, columns], atol=1e-13)
    assert_allclose(moments(design), np.mean([Z, Z * Z], axis=1), atol=1e-13)
    assert_array_equal(blocks[::2].toarray(), X[::2])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "multinomial"])
@pytest.mark.parametrize("penalty", [{}, {"l2": 0.5}, {"l1": 0.5, "l2": 0.1}])
def test_sparse_equals_dense(rng, family, penalty):
    X = random_sparse(rng, 600)
    y, given = response(rng, X, family), penalty | {"weights": rng.uniform(0.5, 2, 600)}
    fit, expected = (fastopt.glm(x, y, family, **given) for x in (X, X.toarray()))
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(X[:9]), expected.predict(X[:9].toarray()), rtol=1e-8)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_every_format(rng, form, kind):
    X = random_sparse(rng, 80, 4, 0.3)
    y = response(rng, X, "poisson")
    fit = fastopt.glm(kind(X).asformat(form), y, "poisson")
    assert_same_fit(fit, fastopt.glm(X.toarray(), y, "poisson"))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32])
def test_every_dtype(rng, dtype):
    X = (random_sparse(rng) * 9).astype(dtype)
    y = response(rng, X, "gaussian")
    assert_same_fit(fastopt.glm(X, y, "gaussian"), fastopt.glm(X.toarray(), y, "gaussian"))


def test_unsorted_and_repeated_entries_add_up_and_are_left_alone(rng):
    indices, starts = rng.integers(0, 9, 600), np.arange(0, 601, 3)
    X = sparse.csr_array((rng.normal(size=600), indices.copy(), starts), shape=(200, 9))
    y = rng.normal(size=200)
    assert_same_fit(fastopt.glm(X, y, "gaussian"), fastopt.glm(X.toarray(), y, "gaussian"))
    assert_array_equal(X.indices, indices)


@pytest.mark.parametrize("gap, base", [(1e-6, 0), (1e9, 0), (1e200, 0), (3600, 1.7e9)])
def test_units_do_not_matter(gap, base):
    v = [1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0]
    X = sparse.csr_array(base + gap * np.repeat([0.0, 1.0], 8)[:, None])
    assert_allclose(fastopt.glm(X, v).params[1], np.log(9) / gap, rtol=1e-10)


@pytest.mark.parametrize("levels", [5, 300])
def test_later_columns_are_aliased(rng, levels):
    codes = np.arange(3000) % levels
    X = sparse.hstack([Indicators(codes, levels).tocsr(), sparse.csr_array((3000, 1))])
    y = rng.normal(size=3000)
    fit = fastopt.glm(X, y, "gaussian")
    means = np.bincount(codes, y) / np.bincount(codes)
    assert fit.success
    assert_allclose(fit.params, [means[-1], *(means[:-1] - means[-1]), np.nan, np.nan], atol=1e-12)


@pytest.mark.parametrize("levels", [8, 300])
def test_a_level_without_events_is_separated(rng, levels):
    codes = np.arange(6000) % levels
    y = rng.poisson(3, 6000) * (codes != 4)
    with pytest.warns(fastopt.ConvergenceWarning):
        fit = fastopt.glm(Indicators(codes - 1, levels - 1).tocsr(), y, "poisson")
    assert fit.status == fastopt.Status.SEPARATED
    assert fit.separated == [fit.names[4]]


def test_robust_errors_equal_dense(rng):
    X = random_sparse(rng)
    y = response(rng, X, "poisson")
    assert_same_fit(*(fastopt.glm(x, y, "poisson", cov="HC3") for x in (X, X.toarray())))


def test_many_levels_are_not_made_dense(rng):
    n, levels = 40_000, 400
    X = Blocks([rng.normal(size=(n, 2)), Indicators(rng.integers(-1, levels, n), levels)])
    y = rng.poisson(2, n)
    tracemalloc.start()
    assert fastopt.glm(X, y, "poisson").success
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * levels * 8 / 10


def test_same_bits_on_any_thread_count(rng, on_each_thread_count):
    X = random_sparse(rng, 30_000, 60, 0.1)
    y = response(rng, X, "binomial")
    one, many = on_each_thread_count(lambda: fastopt.glm(X, y))
    assert_array_equal([one.params, one.se], [many.params, many.se])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("penalty", [{}, {"l1": 1}])
def test_a_value_that_is_not_finite_is_named(rng, value, penalty):
    X = random_sparse(rng).tolil()
    X[17, 3] = value
    with pytest.raises(ValueError, match=r"X\[17, 3\]"):
        fastopt.glm(X, rng.random(300) < 0.5, **penalty)


def test_corrupt_or_complex_matrices_raise(rng):
    X, y = random_sparse(rng), rng.random(300) < 0.5
    with pytest.raises(TypeError, match="real"):
        fastopt.glm(X * 1j, y)
    X.indices[5] = 12
    with pytest.raises(ValueError, match="corrupt"):
        fastopt.glm(X, y)
    with pytest.raises(ValueError, match="row 2 is 7"):
        Blocks([Indicators([0, 1, 7], 3)]).design(True)


@pytest.mark.parametrize("columns", [0, 3])
def test_a_matrix_with_no_entries(columns):
    fit = fastopt.glm(sparse.csr_array((4, columns)), [1, 2, 3, 6], "poisson")
    assert_allclose(fit.params, [np.log(3)] + [np.nan] * columns)


@pytest.mark.parametrize("rows", [50, 3000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "lay_out",
    [np.ascontiguousarray, np.asfortranarray, lambda x: x[::-1], lambda x: x.repeat(2, 1)[:, ::2]],
)
def test_a_dense_design_selects_its_columns_in_any_layout(rng, rows, dtype, lay_out):
    design = DenseDesign(lay_out(rng.normal(size=(rows, 30)).astype(dtype)))
    for columns in (np.array([0]), np.array([0, 2, 3, 17, 30])):
        assert_allclose(design.select(columns).take(0, rows), design.take(0, rows)[:, columns])
