"""Solves with a triangle, T[i, j] = t[i·row_step + j·column_step]. The other is never read."""

from _fastopt.kernels.substitution cimport substitute_vector
from _fastopt.real cimport real


cdef inline void substitute(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x,
) noexcept nogil:
    """x ← T⁻¹x, for a contiguous x. One of T's steps must be 1."""
    substitute_vector(n, t, row_step, column_step, lower, unit, x)


# X ← T⁻¹X on one thread, for an n × width X whose rows are padded to whole vectors.
cdef void substitute_strip(
    Py_ssize_t n, Py_ssize_t width, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) noexcept nogil

# The same for a lower triangle, when the first `known` rows of X are solved already.
cdef void continue_substitution(
    Py_ssize_t known, Py_ssize_t n, Py_ssize_t width,
    const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint unit,
    real* x, Py_ssize_t x_step,
) noexcept nogil

# X ← T⁻¹X, for any n × k X with contiguous rows. It threads when that pays.
cdef int substitute_columns(
    Py_ssize_t n, Py_ssize_t k, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) except -1 nogil
