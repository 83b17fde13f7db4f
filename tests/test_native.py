import ctypes
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import LowLevelCallable

import fastopt
from fastopt import Status, curve_fit, find_root, minimize

T = np.linspace(0, 4, 20)
Y = 2 * np.exp(-0.5 * T)
DOUBLES = ctypes.POINTER(ctypes.c_double)
SIZE = ctypes.c_ssize_t
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, DOUBLES, SIZE, DOUBLES, SIZE, DOUBLES, ctypes.c_void_p)


@pytest.fixture
def compiled():
    pytest.importorskip("numba")
    return fastopt.compiled


def test_a_low_level_callable_in_each_role():
    @ENTRY
    def model(p, n, t, m, out, user_data):
        for i in range(m):
            out[i] = p[0] * math.exp(-p[1] * t[i])
        return 1

    @ENTRY
    def parabola(x, n, data, m, out, user_data):
        out[0] = (x[0] - data[0]) ** 2 - ctypes.cast(user_data, DOUBLES)[0]
        return 1

    depth = ctypes.c_double(4)
    fun = LowLevelCallable(parabola, ctypes.cast(ctypes.pointer(depth), ctypes.c_void_p))
    assert_allclose(minimize(fun, [0.0], args=(3,)).x, [3], rtol=1e-6)
    assert_allclose(find_root(fun, 9.0, args=(3,)).x, 5)
    fit = curve_fit(LowLevelCallable(model), T, Y, [1, 1])
    assert_allclose(fit.predict([0, 2]), [2, 2 / math.e])


def test_a_low_level_callable_of_another_signature_is_refused():
    other = LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs))
    with pytest.raises(TypeError, match=r"not 'double \(double\)'"):
        minimize(other, [1.0])


def test_a_model_and_its_gradient_written_for_one_point(compiled):
    @compiled
    def decay(t, a, b):
        return a * math.exp(-b * t)

    @compiled
    def gradient(t, a, b):
        return decay(t, 1.0, b), -t * decay(t, a, b)

    assert_allclose(curve_fit(decay, T, Y, jac=gradient).x, [2, 0.5])
    assert decay(0, 2, 0.5) == 2
    assert_allclose(pickle.loads(pickle.dumps(decay))(T, 2, 0.5), Y)


def test_models_of_several_coordinates_or_of_all_points(compiled):
    plane = compiled(lambda x, a, b: a * x[0] + b * x[1])
    assert_allclose(curve_fit(plane, [T, Y], 3 * T - Y).x, [3, -1])
    centred = compiled(lambda t, a, b: a + b * (t - np.sum(t) / np.size(t)))
    assert_allclose(curve_fit(centred, T, 3 * T).x, [6, 3])


def test_objectives_take_arrays_integers_and_derivatives(compiled):
    @compiled
    def both(x, a, order, power):
        r = a[order[0]] * x - 1
        return (r**power).sum(), power * r ** (power - 1) * a[order[0]]

    result = minimize(both, [0, 0], args=([[9, 9.0], [2, 4]], [1], 2), jac=True)
    assert_allclose(result.x, [0.5, 0.25])


@pytest.mark.parametrize("function", [lambda x, y: x[0], lambda x: x, lambda x: "text"])
def test_a_wrong_signature_is_a_type_error(compiled, function):
    with pytest.raises(TypeError, match="cannot be compiled as a function of x"):
        minimize(compiled(function), [1.0, 2.0])


def test_an_exception_is_a_failure_and_never_a_zero(compiled):
    @compiled
    def guarded(x):
        if x < 2:
            raise ValueError("too small")
        return x

    with pytest.warns(fastopt.ConvergenceWarning):
        assert not find_root(guarded, 5.0).success
    with pytest.warns(fastopt.ConvergenceWarning):
        assert minimize(compiled(lambda x: x[7] ** 2), [1.0]).status == Status.NOT_FINITE
    with pytest.raises(RuntimeError, match="raised an exception"):
        curve_fit(compiled(lambda t, a: guarded(a) * t), T, T, [5])
