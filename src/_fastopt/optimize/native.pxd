# The one C signature of every compiled function: read n variables from x and m items from data,
# write the answer to out, and return 1. Zero, which a numba cfunc gives if it raises, is failure.
ctypedef int (*NativeFunction)(
    const double* x, Py_ssize_t n, const double* data, Py_ssize_t m, double* out, void* user_data
) noexcept nogil


cdef class Native:
    cdef NativeFunction function
    cdef void* user_data
    cdef const double* data  # with m and failed, the caller's to set anew for each problem
    cdef Py_ssize_t m
    cdef readonly bint failed
    cdef object owners

    cdef bint call(self, const double* x, Py_ssize_t n, double* out) noexcept nogil
    cpdef Native copy(self)
