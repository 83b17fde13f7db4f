import math
import pickle

import numpy as np
import pytest
from scipy.optimize import brentq

import fastopt
from fastopt import ConvergenceWarning, Status, find_root

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore:.*encountered in")]
EPS = np.finfo(float).eps

WITH_ROOTS = {
    "tiny root": (lambda x: x**3 - 8e-30, lambda x: 3 * x * x, 1e-8, 2e-10),
    "tiny root from afar": (lambda x: x**3 - 8e-30, lambda x: 3 * x * x, 1, 2e-10),
    "huge root": (lambda x: x - 1e30, lambda x: 1, 1, 1e30),
    "leaves the domain": (lambda x: np.log(x) - 1, lambda x: 1 / x, 20, math.e),
    "turns complex": (lambda x: x**0.25 - 1, lambda x: x**-0.75 / 4, 50, 1),
    "zero derivative at the root": (lambda x: x**3, lambda x: 3 * x * x, 0, 0),
    "zero derivative at the start": (lambda x: x**3 - 8, lambda x: 3 * x * x, 0, 2),
    "triple root at zero": (lambda x: x**3, lambda x: 3 * x * x, 1, 0),
    "double root": (lambda x: (x - 1) ** 2, lambda x: 2 * x - 2, 3, 1),
    "overshoots": (lambda x: np.arctan(x - 2), lambda x: 1 / (1 + (x - 2) ** 2), 30, 2),
    "cycles": (lambda x: x**3 - 2 * x + 2, lambda x: 3 * x * x - 2, 0, -1.7692923542386314),
    "flat start": (lambda x: np.tanh(x - 3), lambda x: np.cosh(x - 3) ** -2, -50, 3),
    "starts at the root": (lambda x: x * x - 2, lambda x: 2 * x, 2**0.5, 2**0.5),
}
WITHOUT_ROOTS = {
    "small steps": (lambda x: np.cosh(x) + 1, np.sinh, 0.002),
    "zero derivative": (lambda x: x * x + 4, lambda x: 2 * x, 0),
    "nearly a root": (lambda x: x * x + 1e-20, lambda x: 2 * x, 1),
    "underflows": (lambda x: np.exp(-x * x), lambda x: -2 * x * np.exp(-x * x), 0.001),
    "asymptote": (lambda x: 1 / x, lambda x: -1 / x**2, 1),
    "steep": (lambda x: np.exp(1e6 * (x - 1)) + 1, lambda x: 1e6 * np.exp(1e6 * (x - 1)), 1),
    "coarse grid": (lambda x: np.sin(x) + 1.1, np.cos, 1e17),
    "constant": (lambda x: 1, lambda x: 0, 2),
    "NaN": (lambda x: np.nan, lambda x: 1, 2),
}
each_method = pytest.mark.parametrize("newton", [True, False], ids=["newton", "secant"])


@each_method
@pytest.mark.parametrize("case", WITH_ROOTS)
def test_roots_are_found_to_relative_precision(case, newton):
    f, fprime, start, root = WITH_ROOTS[case]
    result = find_root(f, start, fprime if newton else None)
    assert result.success and result.status is Status.CONVERGED
    assert abs(result.x - root) <= 4 * EPS * abs(root)
    assert result.fun == f(result.x)


@each_method
@pytest.mark.parametrize("case", WITHOUT_ROOTS)
def test_no_root_is_no_success(case, newton):
    f, fprime, start = WITHOUT_ROOTS[case]
    with pytest.warns(ConvergenceWarning) as caught:
        assert not find_root(f, start, fprime if newton else None).success
    assert [w.filename for w in caught if w.category is ConvergenceWarning] == [__file__]


@pytest.mark.parametrize(
    "f", [np.tan, lambda x: 1 / (x - 1.5), lambda x: x - 1.3 + np.copysign(0.1, x - 1.3)]
)
def test_a_pole_or_a_jump_is_not_a_root(f):
    with pytest.warns(ConvergenceWarning, match="pole"):
        assert find_root(f, bracket=(1, 2)).status is Status.STALLED


def test_a_start_at_a_pole_is_not_a_root():
    result = find_root(np.tan, np.pi / 2, lambda x: np.cos(x) ** -2)
    assert abs(np.tan(result.x)) < 1e-15


def recorded(f):
    points = []
    return points, lambda x: (points.append(x), f(x))[1]


@each_method
def test_a_bracket_is_never_left_and_agrees_with_brent(rng, newton):
    for _ in range(200):
        size, root, wiggle = 10 ** rng.uniform(-20, 20), rng.uniform(-1, 1), rng.uniform(0, 0.2)

        def f(x, size=size, root=root, wiggle=wiggle):
            return math.sinh(5 * (x / size - root)) + wiggle * math.sin(20 * x / size)

        def fprime(x, size=size, root=root, wiggle=wiggle):
            return (
                5 * math.cosh(5 * (x / size - root)) + 20 * wiggle * math.cos(20 * x / size)
            ) / size

        points, spy = recorded(f)
        result = find_root(spy, None, fprime if newton else None, bracket=(3 * size, -2 * size))
        assert result.success and -2 * size <= min(points) and max(points) <= 3 * size
        exact = brentq(f, -2 * size, 3 * size, xtol=1e-17 * size)
        assert abs(result.x - exact) < 1e-14 * size


def test_a_bracket_may_span_every_magnitude():
    assert find_root(lambda x: np.arctan(x - 1), bracket=(-1e300, 1e200)).x == 1


@pytest.mark.parametrize("newton, order", [(True, 2), (False, (1 + 5**0.5) / 2)])
def test_order_of_convergence(newton, order):
    points, f = recorded(lambda x: x * x - 1)
    find_root(f, 3, (lambda x: 2 * x) if newton else None)
    errors = np.log([x - 1 for x in points if x - 1 > 1e-14])
    assert np.diff(errors)[-1] / np.diff(errors)[-2] == pytest.approx(order, rel=0.05)


@each_method
def test_an_array_is_solved_as_its_elements_are(rng, newton):
    starts, levels = rng.uniform(-9, 9, (2, 7, 11))
    fprime = (lambda x, c: 3 * x * x - 2) if newton else None

    def f(x, c):
        return x * x * x - 2 * x - c

    together = find_root(f, starts, fprime, args=(levels,))
    for at, start in np.ndenumerate(starts):
        assert find_root(f, start, fprime, args=(levels[at],)).x == together.x[at]
    assert together.success.all() and abs(together.fun).max() < 1e-13


@each_method
def test_rounding_in_f_is_not_chased(rng, newton):
    years, rates = np.arange(1, 11)[:, None], rng.uniform(0.02, 0.08, 2000)

    def price(y):
        return (5 / (1 + y) ** years).sum(axis=0) + 100 / (1 + y) ** 10

    def slope(y):
        return -(5 * years / (1 + y) ** (years + 1)).sum(axis=0) - 1000 / (1 + y) ** 11

    prices = price(rates) + 1e-14  # so that f is seldom exactly zero
    result = find_root(lambda y: price(y) - prices, rates * 0 + 0.05, slope if newton else None)
    assert result.success.all() and result.nfev <= 13 and result.njev < result.nfev
    np.testing.assert_allclose(result.x, rates, rtol=0, atol=4 * EPS)


def test_a_kink_at_the_root_is_not_taken_for_rounding(rng):
    roots = rng.uniform(1, 9, 2000)

    def f(x):
        return np.maximum(x - roots, 100 * (x - roots)) * (1 + x * x)

    for given in ({"x0": roots * rng.uniform(0.3, 3, 2000)}, {"bracket": (0, 2.2 * roots)}):
        np.testing.assert_allclose(find_root(f, **given).x, roots, rtol=64 * EPS)


def test_each_element_has_its_own_status():
    with pytest.warns(ConvergenceWarning, match="2 of 4"):
        result = find_root(lambda x: np.log(x) * [1, 1, 1, 0] - 1, [2, 20, -1, 1])
    assert result.status.tolist() == [0, 0, Status.NOT_FINITE, Status.STALLED]
    np.testing.assert_allclose(result.x[:2], math.e, rtol=2 * EPS)


def test_the_same_bits_on_any_thread_count(rng, on_each_thread_count):
    squares = rng.uniform(1, 9, 30_001)
    one, many = on_each_thread_count(
        lambda: find_root(lambda x: x * x - squares, bracket=(0, squares)).x
    )
    np.testing.assert_array_equal(one, many)
    np.testing.assert_allclose(one, np.sqrt(squares), rtol=3 * EPS)


def test_a_function_may_keep_or_change_its_argument():
    kept, start = [], np.array([1.0, 5.0])

    def f(x):
        kept.append((x, x.copy()))
        return x * x - 2

    def spoil(x):
        value = x * x - 2
        x[:] = np.nan
        return value

    expected = find_root(f, start, lambda x: 2 * x).x
    assert all((x == copy).all() for x, copy in kept) and start.tolist() == [1, 5]
    np.testing.assert_array_equal(find_root(spoil, start, lambda x: 2 * x).x, expected)


def test_compiled_functions():
    f = fastopt.compiled(lambda x, c: math.cos(x) - c * x)
    root = brentq(f, 0, 1, args=(2,), xtol=1e-16)
    assert find_root(f, 1, args=(2,)).x == pytest.approx(root, rel=1e-15)
    assert find_root(f, [0, 1], args=2).x == pytest.approx(root, rel=1e-15)
    slopes = np.linspace(1, 2, 3001)
    fprime = fastopt.compiled(lambda x, c: -math.sin(x) - c)
    many = find_root(f, np.ones(3001), fprime, args=(slopes,))
    assert many.success.all() and abs(np.cos(many.x) - slopes * many.x).max() < 4 * EPS


def test_budget_tolerance_and_pickle():
    f = WITH_ROOTS["double root"][0]
    short = pickle.loads(pickle.dumps(find_root(f, 3, maxiter=4)))
    assert (short.status, short.nit, short["nfev"]) == (Status.MAX_ITERATIONS, 4, 5)
    loose = find_root(f, 3, tol=1e-4)
    assert loose.success and abs(loose.x - 1) < 3e-4 and loose.nfev < find_root(f, 3).nfev
    assert find_root(f, [3, 1], maxiter=4).status.tolist() == [Status.MAX_ITERATIONS, 0]
    assert find_root(f, []).x.shape == (0,)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"x0": (0, 1)}, TypeError, "bracket="),
        ({}, TypeError, "needs x0 or a bracket"),
        ({"x0": [1, np.nan]}, ValueError, r"x0\[1\] is NaN"),
        ({"x0": 1j}, TypeError, "complex"),
        ({"bracket": (2, 3)}, ValueError, "same sign"),
        ({"bracket": (0, 1, 2)}, ValueError, "pair"),
        ({"bracket": (0, 3), "x0": 4}, ValueError, "outside the bracket"),
        ({"x0": 2, "x1": 2}, ValueError, "differ"),
        ({"x0": 2, "tol": -1}, ValueError, "tol"),
        ({"x0": 2, "fprime": lambda x: [1, 2]}, ValueError, "fprime returned shape"),
        ({"x0": [2, 3], "fprime": lambda x: x[:1]}, ValueError, "fprime returned shape"),
        ({"x0": 2, "fprime": lambda x: 1j}, TypeError, "complex"),
        ({"x0": 2, "fprime": lambda x: 1 // 0}, ZeroDivisionError, "by zero"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        find_root(lambda x: x - 1, **arguments)
