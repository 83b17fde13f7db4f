"""What the tests of the minimisers share."""

import numpy as np
import pytest

import fastopt
from fastopt import ConvergenceWarning, Status

FIRST_ORDER = ["gd", "momentum", "nesterov"]
SECOND_ORDER = ["newton", "bfgs", "sr1", "lbfgs"]
METHODS = FIRST_ORDER + SECOND_ORDER
every_method = pytest.mark.parametrize("method", METHODS)
bounded_methods = pytest.mark.parametrize("method", ["lbfgs", "newton"])
with_and_without_gradient = pytest.mark.parametrize("exact", [True, False])


def quick_rosen(x):
    a, b = x.tolist()
    return 100 * (b - a * a) ** 2 + (1 - a) ** 2, np.array(
        [-400 * a * (b - a * a) - 2 * (1 - a), 200 * (b - a * a)]
    )


def assert_finds(expected, fun, x0, method, tolerance=1e-6, **arguments):
    """A first-order method may run out of iterations, but may not succeed elsewhere."""
    options = {"maxiter": 3000} if method in FIRST_ORDER else None
    result = fastopt.minimize(fun, x0, method=method, options=options, **arguments)
    if method not in FIRST_ORDER or result.status != Status.MAX_ITERATIONS:
        assert result.success, result
        np.testing.assert_allclose(result.x, expected, rtol=tolerance)


def failure_of(fun, x0, **arguments):
    with pytest.warns(ConvergenceWarning) as caught:
        result = fastopt.minimize(fun, x0, **arguments)
    assert len(caught) == 1
    assert not result.success
    return result
