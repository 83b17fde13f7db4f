"""Awkward arguments give the right answer or a clear exception."""

import contextlib
import warnings

import numpy as np
import pytest
from calls import CALLS, DECAY, DEFINITE, STACK, START, A, B, T, V, X, Y, bowl, decay, slope

import fastopt as fo

CLEAR = (ValueError, TypeError, MemoryError, OverflowError, RuntimeError)
each_call = pytest.mark.parametrize("name", CALLS)


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def in_records(a):
    records = np.zeros(a.shape, [("pad", "u1"), ("value", "f8")])
    records["value"] = a
    return records["value"]


LAYOUTS = {
    "list": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "gaps": lambda a: np.stack([a, a * np.nan, a * np.nan], axis=-1)[..., 0],
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
    "odd strides": in_records,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "read-only": read_only,
    "integers": lambda a: a.astype(np.int32),
    "objects": lambda a: a.astype(object),
    "long double": lambda a: a.astype(np.longdouble),
    "nothing masked": np.ma.array,
}


def replaced(arrays, change):
    """The arguments, with each in turn changed."""
    for i, array in enumerate(arrays):
        yield [*arrays[:i], change(array), *arrays[i + 1 :]]


@contextlib.contextmanager
def unless_refused():
    with warnings.catch_warnings(), contextlib.suppress(*CLEAR):
        warnings.simplefilter("ignore")
        yield


@pytest.mark.kernels
@each_call
def test_any_layout_gives_the_clean_answer_and_is_left_unchanged(name):
    call, *arrays = CALLS[name]
    expected = call(*arrays)
    for layout, change in LAYOUTS.items():
        for arguments in [*replaced(arrays, change), list(map(change, arrays))]:
            np.testing.assert_allclose(call(*arguments), expected, 1e-9, 1e-12, err_msg=layout)
            for given, original in zip(arguments, arrays, strict=True):
                np.testing.assert_array_equal(np.asarray(given, float), original)


@each_call
def test_zero_strides_act_as_repeated_values(name):
    call, *arrays = CALLS[name]

    def outcome(arguments):
        with unless_refused():
            return call(*arguments)
        return np.inf

    for axis in (0, -1):
        for views in replaced(
            arrays, lambda a, axis=axis: np.broadcast_to(a.take([1], axis), a.shape)
        ):
            copies = list(map(np.ascontiguousarray, views))
            np.testing.assert_allclose(outcome(views), outcome(copies), 1e-7, 1e-9)


@each_call
@pytest.mark.parametrize(
    "spoil",
    [lambda a: a + 1j, lambda a: np.ma.masked_equal(a, a.flat[1])],
    ids=["complex", "masked"],
)
def test_complex_and_masked_input_raise_type_error(name, spoil):
    call, *arrays = CALLS[name]
    for arguments in replaced(arrays, spoil):
        with pytest.raises(TypeError):
            call(*arguments)


@pytest.mark.parametrize("name", [name for name in CALLS if not name.endswith("_many")])
def test_nan_raises_value_error(name):
    call, *arrays = CALLS[name]

    def with_nan(a):
        a = a.copy()
        a.flat[-1] = np.nan
        return a

    for arguments in replaced(arrays, with_nan):
        with pytest.raises(ValueError, match="(?i)nan|finite|missing"):
            call(*arguments)


@each_call
def test_odd_shapes_and_extreme_values_never_give_a_silent_nan(name, rng):
    call, *arrays = CALLS[name]
    changes = [
        lambda a: a[:0],
        lambda a: a[..., :0],
        lambda a: a[1:],
        lambda a: a[..., 1:],
        lambda a: a[None, ..., None],
        lambda a: a.flat[0],
        lambda a: a * 1e150,
        lambda a: a * 1e-150,
        lambda a: a * 1e304,
        lambda a: a * 5e-324,
        lambda a: a * 10 ** rng.uniform(-300, 300, a.shape),
    ]
    for change in changes:
        for arguments in [*replaced(arrays, change), list(map(change, arrays))]:
            with np.errstate(all="ignore"), contextlib.suppress(*CLEAR, fo.ConvergenceWarning):
                result = call(*arguments)
                # NaN marks an aliased column of a fit, and the derivatives of an infinite function.
                assert name.startswith(("glm", "gradient", "hessian")) or not np.isnan(result).any()


@pytest.mark.parametrize("exponent", [-1060, -1000, -520, 520, 1000])
@pytest.mark.parametrize("a, b", [(A, B), (DEFINITE, V), (STACK, STACK), (X, Y)])
def test_scaling_a_system_to_the_limits_leaves_its_solution(a, b, exponent):
    solve = fo.solve if a.shape[-1] == a.shape[-2] else lambda a, b: fo.lstsq(a, b).x
    scaled = solve(np.ldexp(a, exponent), np.ldexp(b, exponent))
    np.testing.assert_allclose(scaled, solve(a, b), 1e-11, 1e-14)


def options_of(method, *keys):
    return {
        f"{method} {key}": lambda v, key=key: fo.minimize(
            bowl, START, method=method, jac=slope, options={key: v}
        )
        for key in keys
    }


def keywords_of(function, arguments, *keys):
    return {
        f"{function.__name__} {key}": lambda v, key=key: function(*arguments, **{key: v})
        for key in keys
    }


OPTIONS = {
    **options_of("lbfgs", "maxiter", "maxfun", "maxcor", "maxls", "gtol", "ftol", "init_scale"),
    **options_of("momentum", "step", "momentum"),
    **options_of("bfgs", "form", "eps"),
    **keywords_of(fo.minimize, (bowl, START), "method", "jac", "hess", "bounds", "tol", "callback"),
    **keywords_of(fo.find_root, (slope, 3), "x1", "bracket", "tol", "maxiter"),
    **keywords_of(
        fo.least_squares, (slope, START), "bounds", "loss", "f_scale", "max_nfev", "xtol"
    ),
    **keywords_of(fo.curve_fit, (decay, T, DECAY), "p0", "sigma", "maxfev"),
    **keywords_of(fo.solve, (A, B), "assume_a", "errors"),
    **keywords_of(fo.lstsq, (X, Y), "rcond", "weights"),
    **keywords_of(
        fo.glm, (X, Y), "family", "link", "weights", "offset", "l1", "l2", "cov", "start"
    ),
    **keywords_of(fo.glm, (X, Y), "method", "tol", "maxiter", "options", "missing", "groups"),
    **keywords_of(fo.glm_path, (X, Y), "l1_ratio", "alphas"),
    **keywords_of(fo.LBFGS, (3,), "memory", "init_scale"),
    "BFGS n": fo.BFGS,
    "Permutation p": lambda v: fo.Permutation([0, v]).solve([1, 2]),
    "Tweedie power": lambda v: fo.glm(X, Y + 1, fo.Tweedie(v)),
    "NegativeBinomial theta": lambda v: fo.glm(X, Y, fo.NegativeBinomial(v)),
}


@pytest.mark.parametrize("option", OPTIONS)
def test_absurd_options_are_used_or_refused(option):
    for value in (0, -1, 2**31, 2**62, 2**70, 1e-320, 1e308, np.inf, np.nan, [], [[1]], 1j):
        with unless_refused():
            OPTIONS[option](value)
    with pytest.raises(CLEAR):
        OPTIONS[option]("nonsense")


def residuals(x):
    return decay(T, *x[::2]) - DECAY


SOLVERS = {
    "minimize": (lambda f: fo.minimize(f, START).x, bowl),
    "jac": (lambda f: fo.minimize(bowl, START, method="lbfgs", jac=f).x, slope),
    "hess": (
        lambda f: fo.minimize(bowl, START, jac=slope, hess=f).x,
        lambda x: np.diag(np.cosh(x - 1)),
    ),
    "gradient": (lambda f: fo.gradient(f, START), bowl),
    "find_root": (lambda f: fo.find_root(f, START).x, slope),
    "least_squares": (lambda f: fo.least_squares(f, START).x, slope),
    "minimize_many": (lambda f: fo.minimize_many(f, [START, -START]).x, bowl),
}
each_solver = pytest.mark.parametrize("solve, function", SOLVERS.values(), ids=SOLVERS)


def from_the_third_call(function, misbehave):
    calls = iter(range(10**9))
    return lambda x: function(x) if next(calls) < 2 else misbehave(x)


@each_solver
def test_an_exception_comes_out_unchanged(solve, function):
    error = KeyboardInterrupt()

    def fail(x):
        raise error

    with pytest.raises(KeyboardInterrupt) as caught:
        solve(from_the_third_call(function, fail))
    assert caught.value is error


@each_solver
@pytest.mark.parametrize("value", [None, "1", 1j, {}, np.ones(7), np.ones((2, 0))], ids=repr)
def test_a_value_of_the_wrong_shape_or_type_is_refused(solve, function, value):
    with pytest.raises((TypeError, ValueError)):
        solve(from_the_third_call(function, lambda x: value))


@each_solver
def test_a_function_may_spoil_its_argument_and_call_fastopt(solve, function):
    def meddle(x):
        value = function(x)
        fo.minimize(bowl, START, jac=slope), fo.solve(A, B)
        x.resize(1, refcheck=False) if x.flags.owndata else x.fill(np.nan)
        return value

    np.testing.assert_array_equal(solve(meddle), solve(function))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fo.solve(np.broadcast_to(1.0, (10**6, 10**6)), np.ones(10**6), assume_a="gen"),
        lambda: fo.inv(np.broadcast_to(np.eye(2), (10**12, 2, 2))),
        lambda: fo.minimize(bowl, np.zeros(10**6), method="bfgs"),
        lambda: fo.minimize(bowl, np.zeros(10**6), method="newton"),
        lambda: fo.hessian(bowl, np.zeros(10**6)),
        lambda: fo.LBFGS(10**11),
    ],
)
def test_a_request_that_cannot_fit_says_what_it_needed(call):
    with pytest.raises(MemoryError, match=r"\d [GTP]iB"):
        call()
