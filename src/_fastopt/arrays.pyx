"""The one place that turns users' input into arrays that kernels may read."""

import sys

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy
from numpy cimport NPY_DOUBLE, NPY_FLOAT, NPY_FLOAT16, ndarray, npy_intp

from _fastopt.kernels.vector cimport all_finite
from _fastopt.memory cimport require_memory

cnp.import_array()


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
    # A masked array exists only once numpy.ma is imported, which is too slow to do here.
    if isinstance(values, ndarray) and "numpy.ma" in sys.modules and np.ma.is_masked(values):
        raise TypeError(f"{name} has masked entries. Fill or drop them first.")
    if not isinstance(values, (list, tuple, float)) and hasattr(type(values), "toarray"):
        raise TypeError(f"{name} is sparse, and this call is dense. Pass {name}.toarray().")
    try:
        return cnp.PyArray_FROM_OF(values, cnp.NPY_ARRAY_ENSUREARRAY)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


cdef ndarray converted(ndarray array, str name, bint single):
    cdef int kind = cnp.PyArray_TYPE(array)
    if kind == cnp.NPY_OBJECT:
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
