from _fastopt.glm.design cimport Design
from _fastopt.kernels.likelihood cimport Response


cdef class Chunk:
    cdef readonly Design design
    cdef readonly object y, weights, offset, groups
    cdef const double* y_data
    cdef const double* weights_data  # NULL for ones
    cdef const double* offset_data  # NULL for zeros
    cdef Response response
    cdef double mean_offset

    # Describe the response again, after the pointers have moved. False if any value is invalid.
    cdef bint summarise(self) noexcept nogil
