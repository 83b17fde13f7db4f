"""The arguments of a call on square matrices, and the exceptions that end one."""

from numpy cimport NPY_FLOAT, PyArray_DIM, PyArray_NDIM, PyArray_TYPE, ndarray

from _fastopt.forms cimport GENERAL, Form
from _fastopt.linalg.outcome cimport Report


cdef enum Errors:
    RAISE
    FILL  # with NaN
    IGNORE  # the condition test


cpdef int parse_errors(object errors) except -1
cdef Form parse_form(str form) except? GENERAL

# Like `as_real`, for a square matrix or a stack of them, with contiguous rows or columns.
cpdef ndarray as_square(object values, str name)

# A stack with one batch axis, or a single matrix as it is.
cdef ndarray flattened(ndarray a)

# Raise for a failed item. A non-finite entry in the part of `a` that the form reads, or in `b`,
# comes first. Either array may be None. With `transpose`, the form is that of aᵀ.
cdef int fail(
    Report report, tuple batch, Py_ssize_t item, object a, Form form, bint transpose, object b
) except -1


cdef inline bint is_single(ndarray a) noexcept:
    return PyArray_TYPE(a) == NPY_FLOAT


cdef inline Py_ssize_t order_of(ndarray a) noexcept:
    return PyArray_DIM(a, PyArray_NDIM(a) - 1)


cdef inline Py_ssize_t count_of(ndarray a, int axes) noexcept:
    """The number of items in a stack, where each has the last `axes`."""
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(PyArray_NDIM(a) - axes):
        count *= PyArray_DIM(a, axis)
    return count


cdef inline tuple batch_of(ndarray a):
    return () if PyArray_NDIM(a) == 2 else (<object>a).shape[:PyArray_NDIM(a) - 2]
