"""lstsq on stacks, its result, and its refusals."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastopt


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("k", [1, 3, 11])
@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (7, 3), (33, 17), (100, 5), (3, 6), (120, 40)])
def test_each_item_matches_numpy(rng, shape, k, dtype):
    a = rng.standard_normal((19, *shape)).astype(dtype)
    b = rng.standard_normal((19, shape[0], k)).astype(dtype)
    weights = rng.uniform(0.5, 2, (19, shape[0]))
    fit = fastopt.lstsq(a, b, weights=weights)
    assert fit.x.dtype == dtype
    assert_array_equal(fit.rank, min(shape))

    a, b = (np.sqrt(weights)[..., None] * v for v in (a, b))
    expected = np.linalg.pinv(a) @ b
    tolerance = max(np.finfo(dtype).eps, 1e-13)
    assert_allclose(fit.x, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    assert_allclose(fit.rss, ((a @ expected - b) ** 2).sum(axis=1), rtol=tolerance, atol=1e-20)
    assert_allclose(fit.singular_values, np.linalg.svd(a, compute_uv=False), rtol=100 * tolerance)


@pytest.mark.kernels
@pytest.mark.parametrize("rcond", [None, 1e-3])
def test_hard_items_get_the_answers_they_would_alone(rng, rcond):
    a, b = rng.standard_normal((30, 12, 4)), rng.standard_normal((30, 12, 1))
    a[:16, :, 3] = a[:16, :, 2] + 10.0 ** -np.arange(16)[:, None] * a[:16, :, 3]
    a[16, :, 1] = 0
    a[17] = 0
    a[18] *= 1e200
    a[19] *= [1e-200, 1, 1e100, 1e-9]
    b[20] *= 1e-300
    b[21] = 0
    b[22] = a[22] @ [[1], [0], [1e-9], [3]]
    fit = fastopt.lstsq(a, b, rcond)
    for item in range(30):
        alone = fastopt.lstsq(a[item], b[item], rcond)
        assert fit.rank[item] == alone.rank
        assert_allclose(fit.x[item], alone.x, rtol=1e-13, atol=1e-24 * np.abs(alone.x).max())
        assert_allclose(fit.rss[item], alone.rss, rtol=1e-13, atol=1e-30)


@pytest.mark.kernels
@pytest.mark.parametrize("rcond", [None, 1e-3])
@pytest.mark.parametrize("k", [1, 300])
def test_wide_items_get_the_answers_they_would_alone(rng, rcond, k):
    a, b = rng.standard_normal((30, 4, 9)), rng.standard_normal((30, 4, k))
    a[:16, 3] = a[:16, 2] + 10.0 ** -np.arange(16)[:, None] * a[:16, 3]
    a[16, 1] = 0
    a[17] *= 1e200
    a[18] *= 1e-70
    a[19] *= [[1e-20], [1], [1e5], [1]]
    a[20] *= np.geomspace(1e-6, 1e6, 9)
    b[21] *= 1e-300
    b[22] = 0
    fit = fastopt.lstsq(a, b, rcond)
    for item in range(30):
        for column in 0, -1:
            alone = fastopt.lstsq(a[item], b[item, :, column], rcond)
            assert fit.rank[item] == alone.rank
            assert np.abs(fit.x[item, :, column] - alone.x).max() <= 1e-12 * np.abs(alone.x).max()


@pytest.mark.parametrize(
    ("a_stack", "b_shape", "weights_stack"),
    [
        ((), (5, 6, 2), ()),
        ((5,), (6,), ()),
        ((5,), (6, 2), ()),
        ((4, 1), (5, 6, 2), ()),
        ((), (6,), (5,)),
        ((4, 1), (2, 1, 1, 6, 1), (5,)),
        ((1,), (1, 6, 1), ()),
    ],
)
def test_broadcasting(rng, a_stack, b_shape, weights_stack):
    a, b = rng.standard_normal((*a_stack, 6, 3)), rng.standard_normal(b_shape)
    weights = rng.uniform(1, 2, (*weights_stack, 6))
    fit = fastopt.lstsq(a, b, weights=weights)

    left = a.mT * weights[..., None, :]
    columns = b[:, None] if b.ndim == 1 else b
    x = np.linalg.solve(left @ a, left @ columns)
    rss = (weights[..., None] * (a @ x - columns) ** 2).sum(axis=-2)
    assert_allclose(fit.x, x[..., 0] if b.ndim == 1 else x, strict=True)
    assert_allclose(fit.rss, rss[..., 0] if b.ndim == 1 else rss, strict=True)
    assert_array_equal(fit.rank, np.full(x.shape[:-2], 3), strict=True)
    assert fit.singular_values.shape == (*x.shape[:-2], 3)


def test_same_bits_on_any_thread_count(rng, on_each_thread_count):
    a, b = rng.standard_normal((5001, 6, 5)), rng.standard_normal((5001, 6, 1))
    assert_array_equal(*on_each_thread_count(lambda: fastopt.lstsq(a, b).x))


@pytest.mark.parametrize("shape", [(5, 3), (3, 3), (3, 5), (0, 0), (0, 2), (3, 0)])
@pytest.mark.parametrize("columns", [(), (2,), (0,)])
@pytest.mark.parametrize("repeat", [1, 2])
def test_unpacks_as_numpy_does(rng, shape, columns, repeat):
    a = np.tile(rng.standard_normal(shape), repeat)
    b = rng.standard_normal((shape[0], *columns))
    fit = fastopt.lstsq(a, b)
    for ours, theirs in zip(fit, np.linalg.lstsq(a, b), strict=True):
        assert np.shape(ours) == np.shape(theirs)
        assert_allclose(ours, theirs, atol=1e-13)
    assert fit[0] is fit[:2][0] is fit.x
    assert fit[-1] is fit.singular_values


def test_an_empty_stack():
    fit = fastopt.lstsq(np.empty((0, 4, 3)), np.empty((0, 4, 2)))
    assert (fit.x.shape, fit.rss.shape, fit.rank.shape) == ((0, 3, 2), (0, 2), (0,))


@pytest.mark.parametrize("shape", [(6, 3), (3, 6), (9, 6, 3)])
def test_singular_values_wait_to_be_read_and_outlive_the_input(rng, shape):
    a = rng.standard_normal(shape)
    expected = np.linalg.svd(a, compute_uv=False)
    fit = fastopt.lstsq(a, np.ones(shape[-2]))
    assert fit[0] is fit.x
    assert "singular_values" not in vars(fit)
    a[...] = 0
    assert_allclose(pickle.loads(pickle.dumps(fit)).singular_values, expected)


def test_a_stored_result_opens():
    fit = pickle.loads((Path(__file__).parents[1] / "samples/lstsq_result.pickle").read_bytes())
    assert_allclose(np.hstack(tuple(fit)), [1, 25, 1, 5])


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (3000, 30), (20, 5, 3), (20, 3, 5)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["a", "b", "weights"])
def test_a_non_finite_entry_is_named(rng, shape, value, name):
    data = {"a": rng.random(shape), "b": np.ones((*shape[:-1], 2)), "weights": np.ones(shape[:-1])}
    data["weights"][..., -1] = 0
    index = tuple(size - 1 for size in data[name].shape)
    data[name][index] = value
    with pytest.raises(ValueError, match=rf"{name}\[{', '.join(map(str, index))}\] is"):
        fastopt.lstsq(**data)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": [1, 2, 3]}, ValueError, r"Use a\[:, None\]"),
        ({"b": [1, 2]}, ValueError, "a has 3 rows"),
        ({"b": 1}, ValueError, "a has 3 rows"),
        ({"b": np.ones((5, 3))}, ValueError, "stack of vectors"),
        ({"a": np.ones((4, 3, 2)), "b": np.ones((5, 3, 1))}, ValueError, "broadcast"),
        ({"a": np.ones((4, 3, 2)), "weights": np.ones((5, 3))}, ValueError, "broadcast"),
        ({"weights": [1, 1]}, ValueError, "weights must have shape"),
        ({"weights": [1, -2, 1]}, ValueError, r"weights\[1\] is -2"),
        ({"rcond": np.nan}, ValueError, "rcond is NaN"),
        ({"rcond": "small"}, TypeError, "rcond"),
        ({"b": [1j, 0, 0]}, TypeError, "b is complex"),
        ({"a": 1e-300 * np.eye(3), "b": [1e300] * 3}, np.linalg.LinAlgError, "overflows"),
        ({"a": np.float32([[1e-30]]), "b": np.float32([1e30])}, np.linalg.LinAlgError, "overflows"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        fastopt.lstsq(**{"a": np.eye(3, 2), "b": [1, 2, 3]} | arguments)
