"""BFGS, SR1 and LBFGS, against their defining equations and SciPy."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.optimize

import fastopt
from fastopt import BFGS, LBFGS, SR1

pytestmark = pytest.mark.kernels
DEFINITE = [BFGS, partial(BFGS, form="direct"), LBFGS, partial(LBFGS, memory=3)]
every_model = pytest.mark.parametrize("make", [*DEFINITE, SR1])


def pairs(rng, n, count):
    s = rng.normal(size=(count, n))
    return s, s * rng.uniform(0.5, 3, size=(count, n))


def taught(model, s, y):
    assert all(model.update(*pair) for pair in zip(s, y, strict=True))
    return model


@every_model
@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 33, 530])
@pytest.mark.parametrize("init_scale", ["auto", 1, 0.3])
def test_the_secant_equation_holds_after_every_update(make, n, init_scale, rng):
    model = make(n, init_scale=init_scale)
    for s, y in zip(*pairs(rng, n, 12), strict=True):
        assert model.update(s, y)
        np.testing.assert_allclose(model.solve(y), s, atol=1e-10)
    if n < 100:
        np.testing.assert_allclose(model.to_array() @ s, y, atol=1e-9)


@pytest.mark.parametrize("make", [BFGS, partial(BFGS, form="direct"), LBFGS])
def test_exact_line_searches_reach_a_quadratics_hessian_in_n_steps(make, rng):
    root = rng.normal(size=(6, 6))
    hessian, x, model = root @ root.T + np.eye(6), rng.normal(size=6), make(6, init_scale=1)
    for _ in range(6):
        g = hessian @ x
        d = -model.solve(g)
        s = -(g @ d) / (d @ hessian @ d) * d
        model.update(s, hessian @ s)
        x = x + s
    np.testing.assert_allclose(model.to_array(), hessian, atol=1e-7)
    np.testing.assert_allclose(x, 0, atol=1e-9)


def test_sr1_reaches_an_indefinite_hessian_by_any_n_steps(rng):
    hessian = rng.normal(size=(5, 5))
    hessian += hessian.T
    s = rng.normal(size=(5, 5))
    np.testing.assert_allclose(taught(SR1(5), s, s @ hessian).to_array(), hessian, atol=1e-9)


@pytest.mark.parametrize("n", [3, 21])
@pytest.mark.parametrize(
    ("make", "peer", "init_scale"),
    [
        (BFGS, scipy.optimize.BFGS, "auto"),
        (BFGS, scipy.optimize.BFGS, 2.5),
        (partial(BFGS, form="direct"), scipy.optimize.BFGS, "auto"),
        (partial(BFGS, form="direct"), scipy.optimize.BFGS, 2.5),
        (LBFGS, scipy.optimize.BFGS, 2.5),
        (SR1, scipy.optimize.SR1, 2.5),
    ],
)
def test_agrees_with_scipys_dense_updates(make, peer, init_scale, n, rng):
    s, y = pairs(rng, n, 8)
    theirs = peer(init_scale=init_scale)
    theirs.initialize(n, "hess")
    for pair in zip(s, y, strict=True):
        theirs.update(*pair)
    ours = taught(make(n, init_scale=init_scale), s, y)
    np.testing.assert_allclose(ours.to_array(), theirs.get_matrix(), atol=1e-9)


@pytest.mark.parametrize(("n", "memory"), [(5, 1), (20, 5), (4099, 4), (20_001, 7)])
def test_lbfgs_agrees_with_scipys_product_of_its_last_pairs(n, memory, rng):
    (s, y), g = pairs(rng, n, 9), rng.normal(size=n)
    theirs = scipy.optimize.LbfgsInvHessProduct(s[-memory:], y[-memory:]) @ g
    ours = taught(LBFGS(n, memory=memory, init_scale=1), s, y)
    np.testing.assert_allclose(ours.solve(g), theirs, atol=1e-12)

    gamma = s[-1] @ y[-1] / (y[-1] @ y[-1])
    scaled = gamma * (scipy.optimize.LbfgsInvHessProduct(s[-memory:], gamma * y[-memory:]) @ g)
    np.testing.assert_allclose(taught(LBFGS(n, memory=memory), s, y).solve(g), scaled, atol=1e-12)


@pytest.mark.parametrize("make", DEFINITE)
def test_a_pair_without_curvature_changes_nothing(make, rng):
    model = taught(make(4), *pairs(rng, 4, 10))
    before, s = model.to_array(), rng.normal(size=4)
    for y in (-s, 0 * s, 1e300 * s):
        assert not model.update(s, y)
    np.testing.assert_array_equal(model.to_array(), before)


@every_model
def test_starts_as_a_multiple_of_the_identity(make):
    np.testing.assert_array_equal(make(3, init_scale=4).to_array(), 4 * np.eye(3))
    np.testing.assert_array_equal(make(3).solve([1, 2, 3]), [1, 2, 3])


@every_model
def test_a_pickle_carries_on_with_the_same_bits(make, rng):
    s, y = pairs(rng, 11, 16)
    model = taught(make(11), s[:12], y[:12])
    assert b"_fastopt" not in pickle.dumps(model)
    copy = pickle.loads(pickle.dumps(model))
    ends = [taught(each, s[12:], y[12:]).solve(s[0]) for each in (model, copy)]
    np.testing.assert_array_equal(*ends)


@pytest.mark.parametrize(("make", "n"), [(BFGS, 700), (LBFGS, 70_001)])
def test_the_same_bits_on_any_thread_count(make, n, rng, on_each_thread_count):
    s, y = pairs(rng, n, 5)
    np.testing.assert_array_equal(*on_each_thread_count(lambda: taught(make(n), s, y).solve(s[0])))


@every_model
def test_bad_input_raises_and_changes_nothing(make):
    model = make(2)
    with pytest.raises(ValueError, match=r"y must have shape \(2,\)"):
        model.update([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match=r"s\[1\]"):
        model.update([1, np.nan], [1, 2])
    with pytest.raises(TypeError, match="complex"):
        model.solve([1j, 2])
    with pytest.raises(ValueError, match="init_scale"):
        make(2, init_scale=-1)
    with pytest.raises(MemoryError):
        make(10**12)
    np.testing.assert_array_equal(model.to_array(), np.eye(2))


def test_an_unknown_form_raises():
    with pytest.raises(ValueError, match="'inverse' or 'direct'"):
        fastopt.BFGS(2, form="cholesky")
