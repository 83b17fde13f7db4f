import mpmath
import numpy as np
import pytest

from _fastopt.kernels.elementwise import apply

pytestmark = [pytest.mark.kernels, pytest.mark.parametrize("dtype", [np.float32, np.float64])]


def ours(name, x):
    result = x.copy()
    apply(name, result)
    return result


def arguments(name, dtype, rng):
    info = np.finfo(dtype)
    lowest, highest = np.log(float(info.smallest_subnormal)), np.log(float(info.max)) - 1e-4
    exponents = np.append(rng.uniform(lowest, highest, 300), [lowest, highest])
    small = rng.uniform(-1, 1, 300) * 10 ** rng.uniform(-12, 0, 300)
    unit = rng.uniform(0, 1, 300)
    parts = {
        "exp": [exponents, small, 6 * unit - 3],
        "expm1": [exponents, small, 6 * unit - 3],
        "log": [np.exp(exponents), 1 + small, 3 * unit],
        "log1p": [np.exp(exponents), small, 3 * unit - 1],
        "log1p_unit": [abs(small), unit, [0, 1]],
    }
    return np.concatenate(parts[name]).astype(dtype)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "log1p_unit"])
def test_within_two_units_in_the_last_place(name, dtype, rng):
    x = arguments(name, dtype, rng)
    exact = getattr(mpmath, name.removesuffix("_unit"))
    with mpmath.workprec(100):
        for argument, value in zip(x.tolist(), ours(name, x), strict=True):
            error = abs(exact(argument) - float(value))
            assert error <= 2 * float(np.spacing(abs(value))), argument


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_special_values_are_those_of_c(name, dtype):
    huge = np.finfo(dtype).max
    special = [1000, -1000, huge, -huge] if "exp" in name else [-1, -2, -huge]
    x = np.array([0, np.nan, np.inf, -np.inf, *special], dtype)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(name, x), getattr(np, name)(x), rtol=np.finfo(dtype).eps)
