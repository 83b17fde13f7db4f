cdef class Rows:
    cdef readonly object array  # the rows without their padding, as a writable NumPy view
    cdef double* data
    cdef Py_ssize_t stride

    cdef double* row(self, Py_ssize_t index) noexcept nogil
    # The row that starts at this address, as a NumPy view.
    cdef object view(self, const double* row)
