from _fastopt.optimize.rows cimport Rows


cdef struct Pair:
    # A step s and the change y in the gradient over it, both padded.
    const double* s
    const double* y
    double sy
    double yy
    double sbs  # sᵀBs where a line search has shown it, else NaN


cdef class Curvature:
    cdef readonly Py_ssize_t n
    cdef readonly Py_ssize_t count  # of the pairs that it holds
    cdef double init_scale  # B₀ is this times I; 0 takes yᵀy / sᵀy from the first pair
    cdef Rows given  # copies of vectors that come from Python

    cdef void clear(self) noexcept nogil
    # Make B s = y and return 1, or return 0 if the pair cannot be used.
    cdef int add(self, Pair pair) except -1 nogil
    # out ← −B⁻¹g and slope ← gᵀout
    cdef int descend(self, const double* g, double* out, double* slope) except -1 nogil
    cdef double* hold(self, Py_ssize_t row, values, str name) except NULL


cdef bint has_curvature(Pair pair) noexcept nogil
