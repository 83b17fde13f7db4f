"""The one place that turns users' input into arrays that kernels may read.

An array that needs no conversion is returned itself, so results must never be written to.
Every result is aligned, in native byte order, and has strides that are whole elements, though
they may be zero or negative. `name` is the argument's name, for messages. Complex input, masked
entries and text raise TypeError.
"""

from numpy cimport ndarray, npy_intp

# float32 and float16 as float32; any other real type as float64. Any layout.
cpdef ndarray as_real(object values, str name)

# float64, in C order.
cpdef ndarray as_double(object values, str name)

# Raise ValueError, naming the first NaN or infinity in a result of the two above.
cpdef int require_finite(ndarray array, str name) except -1

# A new array in C order, float32 if `single` and otherwise float64.
cdef ndarray empty(int ndim, const npy_intp* shape, bint single)

# A new float64 vector that holds a copy of x.
cdef ndarray vector_from(Py_ssize_t n, const double* x)
