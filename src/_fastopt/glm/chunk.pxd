from _fastopt.glm.design cimport Design
from _fastopt.kernels.likelihood cimport Response, Rows


cdef class Chunk:
    cdef readonly Design design
    cdef readonly object y, weights, offset, groups
    cdef const double* y_data
    cdef const double* weights_data  # NULL for ones
    cdef const double* offset_data  # NULL for zeros
    cdef Response response
    cdef double mean_offset

    # Give the rows from `start` on their y and weights, and add the offset to their predictors.
    cdef void fill_rows(self, Py_ssize_t start, Rows* rows) noexcept nogil

    # Describe the response again, after the pointers have moved. False if any value is invalid.
    cdef bint summarise(self) noexcept nogil
