"""Many Python threads may call at once, and share a factor or a fitted model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calls import CALLS

import fastopt as fo


def assert_the_same_in_threads(function, expected):
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda _: function(), range(12)):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("name", CALLS)
def test_calls_at_once(name):
    call, *arrays = CALLS[name]
    assert_the_same_in_threads(lambda: call(*arrays), call(*arrays))


@pytest.mark.parametrize("kind", ["Cholesky", "LU", "LDL", "QR"])
def test_a_shared_factor(kind, rng):
    a, b = np.cov(rng.normal(size=(250, 500))), rng.normal(size=(250, 30))

    def use(factor):
        return np.append(factor.solve(b), [factor.rcond(), *factor.inv()[0], factor.slogdet()[1]])

    shared = getattr(fo, kind)(a)
    assert_the_same_in_threads(lambda: use(shared), use(getattr(fo, kind)(a)))


def test_a_shared_model(rng):
    X, y = rng.normal(size=(20_000, 8)), rng.random(20_000) < 0.3

    def use(fit):
        return np.concatenate([fit.predict(X), fit.cov("HC3")[0], fit.se, [fit.null_deviance]])

    shared = fo.glm(X, y)
    assert_the_same_in_threads(lambda: use(shared), use(fo.glm(X, y)))
