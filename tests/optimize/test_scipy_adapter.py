"""fastopt's minimisers inside SciPy's drivers."""

import numpy as np
import pytest
from scipy.optimize import (
    Bounds,
    OptimizeResult,
    basinhopping,
    minimize,
    rosen,
    rosen_der,
    rosen_hess,
)

from fastopt import Status, scipy_method


@pytest.mark.parametrize("name", [None, "newton", "BFGS", "sr1", "L-BFGS-B"])
@pytest.mark.parametrize("jac", [None, rosen_der])
def test_gives_scipys_kind_of_result(name, jac):
    hess = rosen_hess if name == "newton" else None
    result = minimize(rosen, [-1.2, 1], jac=jac, hess=hess, method=scipy_method(name))
    assert isinstance(result, OptimizeResult)
    assert result.success
    np.testing.assert_allclose(result.x, 1, rtol=1e-6)


@pytest.mark.parametrize("bounds", [Bounds([-2, -2], [0.5, 2]), [(None, 0.5), (None, None)]])
def test_bounds_args_and_a_joint_gradient(bounds):
    result = minimize(
        lambda x, a: (a * rosen(x), a * rosen_der(x)),
        [-1.2, 1],
        (3,),
        scipy_method("lbfgs"),
        True,
        bounds=bounds,
    )
    np.testing.assert_allclose(result.x, [0.5, 0.25])


def test_callbacks_tolerances_and_options():
    points, method = [], scipy_method("bfgs")

    def stop(intermediate_result):
        assert isinstance(intermediate_result, OptimizeResult)
        raise StopIteration

    result = minimize(
        rosen, [-1.2, 1], method=method, callback=points.append, options={"maxiter": 4}
    )
    assert len(points) == result.nit == 4
    assert minimize(rosen, [-1.2, 1], method=method, callback=stop).status == Status.STOPPED
    assert "gtol" in minimize(rosen, [-1.2, 1], method=method, tol=1e-2).message


@pytest.mark.parametrize(
    "arguments",
    [{"constraints": {"type": "eq", "fun": sum}}, {"hessp": rosen}, {"options": {"xtol": 1}}],
)
def test_nothing_is_silently_ignored(arguments):
    with pytest.raises(ValueError, match="constraints|hessp|xtol"):
        minimize(rosen, [-1.2, 1], method=scipy_method("lbfgs"), **arguments)


def test_basinhopping_finds_the_lowest_of_many_minima_in_a_box():
    def bumpy(x):
        return (x[0] - 3) ** 2 / 4 - np.cos(2 * np.pi * x[0])

    steps = []
    np.random.seed(0)  # the keyword for a seed differs between versions of SciPy
    local = {"method": scipy_method("lbfgs"), "bounds": [(-4, 2.3)], "callback": steps.append}
    result = basinhopping(bumpy, [-3.0], niter=40, stepsize=1.5, minimizer_kwargs=local)
    assert result.success
    assert steps
    assert result.x[0] == pytest.approx(2.0125, abs=1e-3)
