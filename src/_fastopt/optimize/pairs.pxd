from _fastopt.optimize.curvature cimport Curvature, Pair
from _fastopt.optimize.rows cimport Rows


cdef class Pairs(Curvature):
    cdef Py_ssize_t memory
    cdef Rows history, tables, products, partial, gram
    cdef double** rows  # s₀, y₀, s₁, y₁, … oldest first, then the unused rows
    cdef const double** vectors
    cdef double* weights
    cdef Py_ssize_t known  # the pairs whose row of `gram` is up to date
    cdef const double* mask  # of the variables that take part, or NULL for all
    cdef double gamma  # H₀ = γ I, unless init_scale is given

    # Drop the oldest pair if need be, so that rows[2·count] and the next can take a new one.
    cdef void make_room(self) noexcept nogil
    # Count the pair that was written there.
    cdef void keep(self, Pair pair) noexcept nogil
    cdef int update_products(self, const double* g) except -1 nogil
    cdef double find_weights(self) noexcept nogil
