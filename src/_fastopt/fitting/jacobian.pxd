from _fastopt.fitting.residuals cimport Residuals
from _fastopt.optimize.objective cimport Objective


cdef struct Base:
    # The point at which to differentiate.
    const double* x
    const double* r
    const double* root_weight  # multiplies each row; NULL for none
    double size  # the norm of the weighted residuals
    double extent  # the size before it began to vanish, if it has
    double noise  # the norm of their rounding errors
    double epsilon  # the same, relative to the terms that they are made of


cdef struct Column:
    double norm
    double step  # the step that was used; infinity for an exact column
    double truncation  # its relative error, rounding apart
    double next_step  # the best central step known, or 0


cdef class Differences:
    cdef Residuals residuals
    cdef Py_ssize_t n, m
    cdef const double* lower
    cdef const double* upper
    cdef double* moved
    cdef double* second
    cdef object memory

    # Each returns 0 or a Status, and charges its evaluations to `budget`.
    cdef int fill(
        self, Objective budget, Base* base, bint central, double* columns, Column* about
    ) except -1 nogil
    cdef int exact(
        self, Objective budget, Base* base, double* columns, Column* about
    ) except -1 nogil
    cdef int forward(
        self, Objective budget, Base* base, Py_ssize_t j, double* column, Column* about
    ) except -1 nogil
    cdef int central(
        self, Objective budget, Base* base, Py_ssize_t j, double* column, Column* about
    ) except -1 nogil
    # Return the norm of `out`. The caller has paid for the evaluation.
    cdef double quotient(
        self, Base* base, Py_ssize_t j, double* step, double* out
    ) except -1 nogil
