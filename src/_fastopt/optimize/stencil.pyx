"""One central difference of a function whose value is a float or a contiguous float64 vector."""

from libc.math cimport INFINITY, fabs, isnan, nextafter
from numpy cimport PyArray_DATA, PyArray_SIZE, import_array, ndarray, npy_intp

from _fastopt.arrays cimport empty, vector_from

import_array()


cdef const double* entries(value, double* room) except NULL:
    if isinstance(value, float):
        room[0] = value
        return room
    return <const double*>PyArray_DATA(<ndarray?>value)


cdef npy_intp count_of(value) except -1:
    return 1 if isinstance(value, float) else PyArray_SIZE(<ndarray?>value)


def central_difference(function, const double[::1] x, centre, Py_ssize_t i, double step, int order):
    """Return the step as x[i] takes it, the derivative, its size, and its rounding over its size.

    The size is that of the entry that changes most. For a slope, it is the mean of the two sides'.
    """
    step = (fabs(x[i]) + step) - fabs(x[i])
    cdef ndarray moved = vector_from(len(x), &x[0])
    (<double*>PyArray_DATA(moved))[i] = x[i] + step
    ahead = function(moved)
    (<double*>PyArray_DATA(moved))[i] = x[i] - step
    behind = function(moved)

    cdef double[3] room
    cdef const double* after = entries(ahead, &room[0])
    cdef const double* middle = entries(centre, &room[1])
    cdef const double* before = entries(behind, &room[2])
    cdef npy_intp count = count_of(centre), j
    cdef ndarray derivative = empty(1, &count, False)
    cdef double* out = <double*>PyArray_DATA(derivative)
    cdef double largest = -1, level = 0, rise, fall, size
    for j in range(count):
        rise, fall = (after[j] - middle[j]) / step, (middle[j] - before[j]) / step
        out[j] = (rise + fall) / 2 if order == 1 else (rise - fall) / step
        size = (fabs(rise) + fabs(fall)) / 2 if order == 1 else fabs(out[j])
        if size > largest or isnan(size):
            largest, level = size, fabs(middle[j])
    cdef double noise = (nextafter(level, INFINITY) - level) / (step if order == 1 else step * step)
    return step, out[0] if isinstance(centre, float) else derivative, largest, noise / largest


def distance(first, second):
    """Return the largest difference of two values' entries, or NaN if any difference is."""
    cdef double[2] room
    cdef const double* a = entries(first, &room[0])
    cdef const double* b = entries(second, &room[1])
    cdef double largest = 0
    cdef Py_ssize_t j
    for j in range(count_of(first)):
        if fabs(a[j] - b[j]) > largest or isnan(a[j] - b[j]):
            largest = fabs(a[j] - b[j])
    return largest
