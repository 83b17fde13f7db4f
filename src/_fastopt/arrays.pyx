"""The one place that turns users' input into arrays that kernels may read."""

import sys

import numpy as np

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.string cimport memcpy
from numpy cimport NPY_DOUBLE, NPY_FLOAT, NPY_FLOAT16, ndarray, npy_intp

from _fastopt.kernels.vector cimport all_finite
from _fastopt.memory cimport require_memory

cnp.import_array()

cdef enum:
    DEEPEST_LIST = 8

cdef object float64 = np.float64


cpdef ndarray as_real(object values, str name):
    cdef ndarray array = values if type(values) is ndarray else plain_array(values, name)
    cdef int kind = cnp.PyArray_TYPE(array)
    if (kind == NPY_DOUBLE or kind == NPY_FLOAT) and cnp.PyArray_ISBEHAVED_RO(array):
        return array
    return converted(array, name, kind == NPY_FLOAT or kind == NPY_FLOAT16)


cpdef ndarray as_double(object values, str name):
    cdef ndarray array = values if type(values) is ndarray else plain_array(values, name)
    if cnp.PyArray_TYPE(array) == NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(array):
        return array
    return converted(array, name, False)


cdef ndarray plain_array(object values, str name):
    cdef ndarray array = from_lists(values) if is_list(values) else None
    if array is not None:
        return array
    # A masked array exists only once numpy.ma is imported, which is too slow to do here.
    if isinstance(values, ndarray) and "numpy.ma" in sys.modules and np.ma.is_masked(values):
        raise TypeError(f"{name} has masked entries. Fill or drop them first.")
    if not isinstance(values, (list, tuple, float)) and hasattr(type(values), "toarray"):
        raise TypeError(f"{name} is sparse, and this call is dense. Pass {name}.toarray().")
    try:
        return cnp.PyArray_FROM_OF(values, cnp.NPY_ARRAY_ENSUREARRAY)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


cdef inline bint is_list(object values) noexcept:
    return type(values) is list or type(values) is tuple


cdef ndarray from_lists(object values):
    """Read a rectangular nest of plain numbers several times faster than NumPy, or return None."""
    cdef npy_intp[DEEPEST_LIST] shape
    cdef int ndim = 0
    first = values
    while is_list(first) and len(first) > 0 and ndim < DEEPEST_LIST:
        shape[ndim] = len(first)
        first = first[0]
        ndim += 1
    if not isinstance(first, (float, int)):
        return None
    cdef ndarray array = empty(ndim, shape, False)
    return array if read_lists(values, ndim, shape, <double*>cnp.PyArray_DATA(array)) else None


cdef double* read_lists(object values, int ndim, npy_intp* shape, double* out) noexcept:
    """Return the end of what was written, or NULL if the lists do not have this shape."""
    if not is_list(values) or PySequence_Fast_GET_SIZE(values) != shape[0]:
        return NULL
    cdef PyObject** items = PySequence_Fast_ITEMS(values)
    if ndim == 1:
        return read_numbers(shape[0], items, out)
    cdef Py_ssize_t i
    for i in range(shape[0]):
        out = read_lists(<object>items[i], ndim - 1, shape + 1, out)
        if out == NULL:
            break
    return out


cdef double* read_numbers(Py_ssize_t n, PyObject** items, double* out) noexcept:
    """Return `out + n`, or NULL at any item that is not a float, a bool or a 64-bit int."""
    cdef int overflow = 0
    cdef Py_ssize_t i
    for i in range(n):
        if items[i] == NULL:
            return NULL
        item = <object>items[i]
        if type(item) is float or type(item) is float64:
            out[i] = PyFloat_AS_DOUBLE(item)
        elif type(item) is int or type(item) is bool:
            out[i] = PyLong_AsLongLongAndOverflow(item, &overflow)
            if overflow:
                return NULL
        else:
            return NULL
    return out + n


cdef ndarray converted(ndarray array, str name, bint single):
    cdef int kind = cnp.PyArray_TYPE(array)
    cdef ndarray numbers
    if kind == cnp.NPY_OBJECT:
        numbers = empty(cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), False)
        array = cnp.PyArray_FROM_OF(array, cnp.NPY_ARRAY_CARRAY_RO)
        if read_numbers(
            cnp.PyArray_SIZE(array),
            <PyObject**>cnp.PyArray_DATA(array),
            <double*>cnp.PyArray_DATA(numbers),
        ):
            return numbers
        require_real_objects(array, name)
    elif cnp.PyTypeNum_ISCOMPLEX(kind):
        raise TypeError(f"{name} is complex, and fastopt works with real numbers only.")
    elif not cnp.PyTypeNum_ISNUMBER(kind):
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    require_memory(cnp.PyArray_SIZE(array) * (4.0 if single else 8.0))
    return cnp.PyArray_FROM_OTF(
        array,
        NPY_FLOAT if single else NPY_DOUBLE,
        cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST,
    )


cdef int require_real_objects(ndarray array, str name) except -1:
    """NumPy would parse text, read None as NaN, and drop an imaginary part."""
    for kind in set(map(type, array.flat)):
        if issubclass(kind, (str, bytes, np.complexfloating)) or not hasattr(kind, "__float__"):
            index = next(at for at, item in np.ndenumerate(array) if type(item) is kind)
            raise TypeError(f"{place(name, index)} is {array[index]!r}, not a real number.")
    return 0


cpdef int require_finite(ndarray array, str name) except -1:
    cdef Py_ssize_t size = cnp.PyArray_SIZE(array)
    if cnp.PyArray_ISONESEGMENT(array):
        if cnp.PyArray_TYPE(array) == NPY_DOUBLE:
            if all_finite(size, <const double*>cnp.PyArray_DATA(array)):
                return 0
        elif cnp.PyArray_TYPE(array) == NPY_FLOAT:
            if all_finite(size, <const float*>cnp.PyArray_DATA(array)):
                return 0

    finite = np.isfinite(array)
    if finite.all():
        return 0
    index = np.unravel_index(finite.argmin(), finite.shape)
    value = "NaN" if np.isnan(array[index]) else array[index]
    raise ValueError(f"{place(name, index)} is {value}, but {name} must be finite.")


cdef str place(str name, tuple index):
    return f"{name}[{', '.join(map(str, index))}]" if index else name


cdef ndarray empty(int ndim, const npy_intp* shape, bint single):
    cdef double size = 4 if single else 8
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    require_memory(size)
    return cnp.PyArray_SimpleNew(ndim, <npy_intp*>shape, NPY_FLOAT if single else NPY_DOUBLE)


cdef ndarray vector_from(Py_ssize_t n, const double* x):
    cdef npy_intp size = n
    cdef ndarray vector = empty(1, &size, False)
    memcpy(cnp.PyArray_DATA(vector), x, n * sizeof(double))
    return vector
