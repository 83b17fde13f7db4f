import pickle

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import fastopt
from fastopt import Status, least_squares

T = np.linspace(0, 4, 40)
Y = 2.5 * np.exp(-1.3 * T) + 0.5 + 0.02 * np.random.default_rng(1).normal(size=40)
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}


def decay(p, y=Y):
    return p[0] * np.exp(-p[1] * T) + p[2] - y


def decay_jacobian(p, y=Y):
    return np.column_stack([np.exp(-p[1] * T), -p[0] * T * np.exp(-p[1] * T), np.ones_like(T)])


BEST = scipy.optimize.least_squares(decay, [1, 1, 1], decay_jacobian, **TIGHT).x


@pytest.mark.parametrize("start", [1e-12, 1e-300, 0, -1e12, 1e100])
@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_a_tiny_or_huge_start_or_unit(start, unit):
    result = least_squares(lambda x: np.array([x[0] * unit - 7, 2 * (x[0] * unit - 7)]), start)
    assert result.success
    assert_allclose(result.x * unit, [7], rtol=1e-14)


def test_a_residual_that_reuses_its_buffer_and_changes_x():
    t, buffer = np.arange(6.0), np.empty(6)

    def residual(p):
        buffer[:] = p[0] * np.exp(-p[1] * t) - 2 * np.exp(-t / 2)
        p[:] = np.nan
        return buffer

    assert_allclose(least_squares(residual, [1, 1]).x, [2, 0.5], rtol=1e-14)


@pytest.mark.parametrize("start", [(1, 1), (0, 0), (3, 1e-17)])
def test_a_parameter_that_is_zero(start):
    t = np.arange(-2.0, 3)
    y = 3 * t + [0.1, -0.1, 0, -0.1, 0.1]
    result = least_squares(lambda p: p[0] * t + p[1] - y, start)
    assert_allclose(result.x, [3, 0], rtol=0, atol=1e-9)
    assert_allclose(result.cov, np.diag([1 / 750, 1 / 375]), rtol=0, atol=1e-12)


def test_nan_at_the_start():
    with pytest.warns(fastopt.ConvergenceWarning, match="not finite at the start"):
        result = least_squares(lambda x: [np.nan, x[0]], 1.0)
    assert not result.success and result.status == Status.NOT_FINITE


@pytest.mark.parametrize("jac", [None, decay_jacobian])
def test_the_fields_belong_to_x(jac):
    result = least_squares(decay, [1, 1, 1], jac)
    assert_allclose(result.x, BEST, rtol=1e-7)
    assert_array_equal(result.fun, decay(result.x))
    assert_allclose(result.jac, decay_jacobian(result.x), atol=1e-8)
    assert_allclose(result.cost, result.fun @ result.fun / 2)
    expected = np.linalg.inv(result.jac.T @ result.jac) * 2 * result.cost / 37
    assert_allclose(result.cov, expected, rtol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(result)).se, result.se)


@pytest.mark.parametrize("budget", [1, 2, 5, 9, 14, 20])
def test_the_budget_is_hard_and_gives_no_warning(budget):
    calls = []
    result = least_squares(lambda p: calls.append(1) or decay(p), [1, 1, 0], max_nfev=budget)
    assert result.status == Status.MAX_EVALUATIONS
    assert result.nfev == len(calls) <= budget
    assert_array_equal(result.fun, decay(result.x))


@pytest.mark.parametrize("name", ["ftol", "xtol", "gtol"])
def test_a_tolerance_stops_earlier_and_is_named(name):
    result = least_squares(decay, [1, 1, 1], **{name: 1e-2})
    assert result.success and name in result.message
    assert result.nfev < least_squares(decay, [1, 1, 1]).nfev


def test_linear_problems_with_bounds_match_an_exact_solver(rng):
    for _ in range(60):
        n = rng.integers(1, 9)
        a = rng.normal(size=(12, n)) + 2 * rng.normal(size=(12, 1))
        b = 3 * rng.normal(size=12)
        lower, upper = -rng.random(n), np.where(rng.random(n) < 0.3, np.inf, rng.random(n))

        def residual(x, a=a, b=b, lower=lower, upper=upper):
            assert (lower <= x).all() and (x <= upper).all()
            return a @ x - b

        result = least_squares(residual, lower * rng.integers(0, 2, n), bounds=(lower, upper))
        exact = scipy.optimize.lsq_linear(a, b, (lower, upper), method="bvls", tol=1e-14)
        assert result.success
        assert_allclose(result.x, exact.x, atol=1e-7)
        assert_array_equal(result.active_mask, exact.active_mask)


def test_equal_bounds_fix_a_parameter():
    result = least_squares(decay, [1, 1, 0.4], bounds=([0, 0, 0.4], [9, 9, 0.4]))
    free = least_squares(lambda p: decay([*p, 0.4]), [1, 1])
    assert_allclose(result.x, [*free.x, 0.4], rtol=1e-7)
    assert_allclose(result.se, [*free.se, 0], rtol=1e-6)


def geman_mcclure(z):
    return np.array([z / (1 + z), (1 + z) ** -2, -2 * (1 + z) ** -3])


@pytest.mark.kernels
@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan", geman_mcclure])
def test_robust_losses_match_scipy(loss):
    y = Y + 3 * (np.arange(40) % 9 == 4)
    settings = {"loss": loss, "f_scale": 0.03, "args": (y,)}
    result = least_squares(decay, [2, 1, 0.4], **settings)
    theirs = scipy.optimize.least_squares(decay, BEST, decay_jacobian, **settings, **TIGHT)
    assert_allclose(result.x, theirs.x, rtol=1e-6)
    assert_allclose(result.cost, theirs.cost, rtol=1e-10)


def test_a_loss_function_gives_the_errors_of_the_named_one():
    def cauchy(z):
        return [np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2]

    own, named = (least_squares(decay, BEST, loss=k, f_scale=0.03) for k in (cauchy, "cauchy"))
    assert_allclose(own.cov, named.cov, rtol=1e-5)


def test_both_forms_of_callback_see_each_iteration_and_can_stop():
    points, seen = [], []
    result = least_squares(decay, [1, 1, 1], callback=points.append)
    assert len(points) == result.nit
    assert_array_equal(points[-1], result.x)

    def callback(intermediate_result):
        seen.append(intermediate_result)
        if intermediate_result.nit == 2:
            raise StopIteration

    result = least_squares(decay, [1, 1, 1], callback=callback)
    assert result.status == Status.STOPPED and "StopIteration" in result.message
    assert_array_equal([step.x for step in seen], points[:2])
    assert_array_equal(seen[0].fun, decay(seen[0].x))
    assert_allclose(seen[0].cost, seen[0].fun @ seen[0].fun / 2)


@pytest.mark.parametrize("x_scale", ["jac", 1e3, [1, 1e-3, 10]])
def test_x_scale_is_accepted(x_scale):
    assert_allclose(least_squares(decay, [1, 1, 1], x_scale=x_scale).x, BEST, rtol=1e-7)


def test_a_wild_outlier_does_not_hide_the_rest():
    y = np.where(np.arange(40) == 7, 1e30, Y)
    result = least_squares(decay, [1, 1, 1], args=(y,), loss="cauchy", f_scale=100)
    assert_allclose(result.x, least_squares(lambda p: np.delete(decay(p), 7), BEST).x, rtol=1e-6)


def test_more_parameters_than_residuals():
    result = least_squares(lambda x: [x @ x - 4, x[0] - x[1]], [1, 2, 3, 4])
    assert result.success and result.cost < 1e-28 and result.rank == 2
    assert_allclose(least_squares(lambda x: x.sum() - 3, np.zeros(3)).x, 1, rtol=1e-6)


def test_redundant_and_unused_parameters_are_undetermined():
    result = least_squares(lambda p: decay([p[0] * p[1], p[2], p[3]]), np.ones(5))
    assert result.success and result.undetermined == [0, 1, 4]
    assert np.isinf(result.se[[0, 1, 4]]).all()
    assert_allclose(result.se[2:4], least_squares(decay, BEST).se[1:], rtol=1e-6)


def test_a_symmetric_start_does_not_end_on_the_saddle():
    y = 3 * np.exp(-0.5 * T) + 2 * np.exp(-4 * T)
    result = least_squares(lambda p: np.exp(-np.outer(T, p[2:])) @ p[:2] - y, np.ones(4))
    assert_allclose(np.sort(result.x), [0.5, 2, 3, 4], rtol=1e-10)


def test_a_product_of_zeros_is_not_a_minimum():
    result = least_squares(lambda p: p[0] * p[1] * T + p[2] - Y, np.zeros(3))
    assert_allclose(result.x[0] * result.x[1], np.polyfit(T, Y, 1)[0], rtol=1e-7)


def test_a_start_on_a_plateau_is_left():
    assert_allclose(least_squares(decay, [1, 3000, 1]).x, BEST, rtol=1e-7)


@pytest.mark.parametrize("jac", [None, lambda x: -np.exp(-x) * np.ones((2, 1))])
def test_an_asymptote_is_not_a_minimum(jac):
    with pytest.warns(fastopt.ConvergenceWarning):
        assert not least_squares(lambda x: np.exp(-x[0]) + np.array([1, 2]), 1.0, jac).success


def brown_dennis(x, t=np.arange(1, 21) / 5):  # noqa: B008
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


def jennrich_sampson(x, i=np.arange(1, 11)):  # noqa: B008
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


def freudenstein_roth(x):
    a, b = x
    return [-13 + a + ((5 - b) * b - 2) * b, -29 + a + ((1 + b) * b - 14) * b]


def powell_singular(x):
    a, b, c, d = x
    return [a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2]


@pytest.mark.parametrize(
    ("residual", "start", "squares"),
    [
        (brown_dennis, [25, 5, -5, -1], 85822.2),
        (jennrich_sampson, [0.3, 0.4], 124.362),
        (jennrich_sampson, [3, 4], 124.362),
        (freudenstein_roth, [0.5, -2], 48.9842),
        (powell_singular, [3, -1, 0, 1], 0),
        (lambda x: x**2 + 1, [3], 1),
        (lambda x: x**2 + 1, [0], 1),
        (lambda x: x**2, [3], 0),
    ],
)
def test_large_residuals_and_singular_minima(residual, start, squares):
    result = least_squares(residual, start)
    assert result.success
    assert_allclose(2 * result.cost, squares, rtol=1e-5, atol=1e-30)


def test_a_peak_at_a_date_on_a_high_baseline(rng):
    t = np.linspace(-30, 30, 61)
    y = 5 * np.exp(-(((t - 2) / 7) ** 2)) + 0.05 * rng.normal(size=61)

    def fit(date, baseline):
        def residual(p):
            return p[0] * np.exp(-(((t + date - p[1]) / p[2]) ** 2)) + p[3] - (y + baseline)

        result = least_squares(residual, [3, date, 5, baseline])
        return result.x - [0, date, 0, baseline], result.se

    for shifted in (fit(1.7e9, 0), fit(0, 1e8)):
        assert_allclose(shifted, fit(0, 0), atol=1e-5)


@pytest.mark.parametrize(
    "residual",
    [
        lambda p: decay(p).astype(np.float32),
        lambda p: decay(p, 0).astype(np.float32) - Y,
        lambda p: decay(p.astype(np.float32)),
        lambda p: (decay(p, 0) + 1e9) - (Y + 1e9),
    ],
)
def test_residuals_with_few_digits(residual):
    result = least_squares(residual, [1, 1, 1])
    assert result.success
    assert_allclose(result.x, BEST, rtol=1e-4)
    assert_allclose(result.se, least_squares(decay, BEST).se, rtol=1e-2)


def test_a_broken_line_may_break_at_a_data_point(rng):
    on_a_point = 0
    for _ in range(30):
        y = 2 * np.maximum(T - 2, 0) + rng.normal(size=40)
        result = least_squares(lambda p, y=y: p[0] + p[1] * np.maximum(T - p[2], 0) - y, [0, 2, 2])
        for corner in result.x[2] + np.array([-1e-4, 0, 1e-4]):
            squares = np.polyfit(np.maximum(T - corner, 0), y, 1, full=True)[1]
            assert squares >= 2 * result.cost * (1 - 1e-12)
        on_a_point += np.abs(T - result.x[2]).min() < 1e-7
    assert on_a_point


def test_a_spike_on_one_point_is_not_a_fit():
    y = np.where(np.arange(40) == 20, 1.0, 0) - 0.01 * (np.arange(40) % 2)
    with pytest.warns(fastopt.ConvergenceWarning):
        result = least_squares(
            lambda p: p[0] * np.exp(-(((T - p[1]) / p[2]) ** 2)) - y, [1, 2, 0.1]
        )
    assert not result.success


def test_data_that_are_all_zero():
    result = least_squares(decay, [1, 1, 1], args=(0,))
    assert result.success and result.cost < 1e-200


def test_a_large_constant_residual_does_not_end_the_run():
    assert_allclose(least_squares(lambda x: [1e12, x[0] - 3], 1).x, 3)


def test_an_infinite_slope_on_a_bound():
    result = least_squares(lambda x: x**0.5 + 1, 1, lambda x: 0.5 * x**-0.5, bounds=(0, 9))
    assert result.success and result.x == 0


@pytest.mark.parametrize(
    ("residual", "start"),
    [
        (lambda x: np.exp(-x), 1),
        (lambda x, rng=np.random.default_rng(0): x - 1 + 0.1 * rng.normal(size=9), 0),  # noqa: B008
        (lambda x: [1e12 * (x[0] + x[1] - 1), x[0] - 3, x[1] - 5], [1, 1]),
    ],
    ids=["no minimum", "random", "one row drowns the others"],
)
def test_no_false_success(residual, start):
    with pytest.warns(fastopt.ConvergenceWarning):
        assert not least_squares(residual, start).success


def test_a_trial_outside_the_domain_is_a_step_too_long():
    assert_allclose(least_squares(lambda x: np.log(x) + 9, 50.0).x, np.exp(-9), rtol=1e-13)
    assert_allclose(least_squares(lambda x: np.sqrt(x) - 2, 0.0).x, 4, rtol=1e-13)


def in_records(a):
    records = np.zeros(a.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = a
    return records["value"]


@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (5, 3), (37, 11), (1030, 2)])
@pytest.mark.parametrize(
    "lay_out",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a[:, ::-1].copy()[:, ::-1],
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a.astype(">f8"),
        in_records,
    ],
)
def test_a_jacobian_may_have_any_layout(shape, lay_out, rng):
    a, b = rng.normal(size=shape), rng.normal(size=shape[0])
    result = least_squares(lambda x: a @ x - b, np.ones(shape[1]), lambda _: lay_out(a))
    assert result.success
    assert_allclose(result.jac, a, rtol=1e-15)
    assert_allclose(result.x, np.linalg.lstsq(a, b, rcond=None)[0], rtol=1e-9)


def test_a_wrong_jacobian_is_suspected():
    with pytest.warns(fastopt.ConvergenceWarning, match="Check jac"):
        assert not least_squares(decay, [1, 1, 1], lambda p: -decay_jacobian(p)).success


def test_an_exception_comes_out_unchanged():
    def residual(p):
        if p[0] > 1.1:
            raise KeyError("mine")
        return decay(p)

    with pytest.raises(KeyError, match="mine"):
        least_squares(residual, [1, 1, 1])


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"x0": [1, np.nan, 1]}, ValueError, r"x0\[1\] is NaN"),
        ({"x0": []}, ValueError, "non-empty"),
        ({"x0": [1j, 1, 1]}, TypeError, "complex"),
        ({"bounds": (2, 3)}, ValueError, r"x0\[0\] is 1.0, outside"),
        ({"bounds": (1, 0)}, ValueError, "no number meets"),
        ({"bounds": [(0, 2)] * 3}, ValueError, "pair"),
        ({"loss": "l1"}, ValueError, "soft_l1"),
        ({"loss": lambda z: z}, ValueError, r"shape \(40,\), not \(3, 40\)"),
        ({"loss": lambda z: [z, -z, z]}, ValueError, "negative"),
        ({"x_scale": [1, 0, 1]}, ValueError, "positive"),
        ({"callback": 3}, TypeError, "callback must be a function"),
        ({"diff_step": 1e-3}, TypeError, "no option diff_step. Leave it out"),
        ({"tolerance": 1e-3}, TypeError, "no option tolerance. The options are"),
        ({"f_scale": 0}, ValueError, "f_scale"),
        ({"ftol": np.nan}, ValueError, "ftol"),
        ({"max_nfev": 0}, ValueError, "at least 1"),
        ({"jac": lambda p: decay_jacobian(p).T}, ValueError, r"shape \(3, 40\), not \(40, 3\)"),
        ({"fun": lambda p: decay(p)[: 40 if p[0] == 1 else 39]}, ValueError, "shape"),
        ({"fun": lambda p: decay(p) + 0j}, TypeError, "complex"),
    ],
)
def test_bad_input_is_named(arguments, error, text):
    with pytest.raises(error, match=text):
        least_squares(**{"fun": decay, "x0": [1, 1, 1], **arguments})
