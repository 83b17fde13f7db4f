from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse

from _fastopt.arrays import as_double, as_real, require_finite


def test_a_readable_array_is_not_copied():
    for array in (np.ones((3, 4))[::-1, ::2], np.ones(3, np.float32), np.broadcast_to(1.0, (2, 2))):
        assert as_real(array, "a") is array


@pytest.mark.parametrize(
    "values",
    [
        [1, 2],
        np.array([1, 2], ">f8"),
        np.array([1, 2], np.longdouble),
        np.frombuffer(b"\0" + np.array([1.0, 2.0]).tobytes(), offset=1),
        np.array([Fraction(1), Decimal(2)]),
        np.ma.array([1.0, 2.0]),
    ],
)
def test_other_real_input_becomes_plain_float64(values):
    for array in (as_real(values, "a"), as_double(values, "a")):
        assert type(array) is np.ndarray
        assert array.dtype == np.float64 and array.flags.aligned
        assert array.tolist() == [1, 2]


@pytest.mark.parametrize(
    "values, message",
    [
        (scipy.sparse.eye_array(2), "a is sparse"),
        ([1j], "a is complex"),
        (["1"], "a must hold real numbers"),
        ([1.0, None], r"a\[1\] is None"),
        (np.array([1, "2"], object), r"a\[1\] is '2'"),
        (np.array([1, np.complex128(1j)], object), r"a\[1\]"),
        (np.ma.array([1, 2], mask=[0, 1]), "a has masked entries"),
    ],
)
def test_input_that_is_not_real_is_refused(values, message):
    with pytest.raises(TypeError, match=message):
        as_real(values, "a")


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_non_finite_entry_is_named_wherever_it_is(dtype, bad):
    for i, j in np.ndindex(5, 9):
        array = np.full((5, 9), np.finfo(dtype).max, order="CF"[j % 2])
        require_finite(array, "a")
        array[i, j] = bad
        with pytest.raises(ValueError, match=rf"a\[{i}, {j}\] is"):
            require_finite(array, "a")


def test_a_conversion_that_cannot_fit_says_what_it_needed():
    with pytest.raises(MemoryError, match="8,192.0 GiB"):
        as_double(np.broadcast_to(1, (2**20, 2**20)), "a")


@pytest.mark.parametrize(
    "values",
    [
        [[1, 2.5], (True, np.float64(-0.1))],
        [[[2**53 + 1, -(2**63)]], [[2**63, 10**30]]],
        [[0.1, np.float32(0.1)], [np.int8(3), Fraction(1, 3)]],
        [[1.0, 2.0], np.array([3.0, 4.0])],
        np.ones((1,) * 12).tolist(),
        [[], []],
    ],
)
def test_lists_and_objects_give_the_numbers_that_numpy_reads(values):
    expected = np.array(values, float)
    np.testing.assert_array_equal(as_real(values, "a"), expected, strict=True)
    np.testing.assert_array_equal(as_real(np.array(values, object).T, "a"), expected.T, strict=True)


@pytest.mark.parametrize("values", [[[1, 2], [3]], [[1], [2, 3]], [[1], 2], [1, [2]], [[1], []]])
def test_ragged_lists_are_refused(values):
    with pytest.raises(ValueError, match="a is not a rectangular array"):
        as_real(values, "a")
