"""Substitution on one thread: X ← T⁻¹X, with T[i, j] = t[i·row_step + j·column_step].

Only one triangle of T is read, and if `unit` its diagonal is taken as ones.
"""

from _fastopt.real cimport real


# One contiguous vector. One of T's steps must be 1.
cdef void substitute_vector(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x,
) noexcept nogil

# Two vectors in one sweep, with the same bits as apart. Returns the largest |entry| read.
cdef real substitute_pair(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, real* y,
) noexcept nogil

# x_out ← x_out − T·x for an m × n T, and the same for y unless it is NULL. Returns the largest
# |entry| if there are both. One of the steps must be 1.
cdef real subtract_pair(
    Py_ssize_t m, Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    const real* x, const real* y, real* x_out, real* y_out,
) noexcept nogil

# X = D⁻¹B in C order, for the diagonal d and an n × k B with any steps.
cdef void divide_rows(
    Py_ssize_t n, Py_ssize_t k, const real* d, const real* b, Py_ssize_t b_row, Py_ssize_t b_column,
    real* x,
) noexcept nogil

# A lower triangle with any steps, and an n × width X whose rows are padded to whole vectors. Its
# first `known` rows are solved already.
cdef void substitute_block(
    Py_ssize_t known, Py_ssize_t n, Py_ssize_t width,
    const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint unit,
    real* x, Py_ssize_t x_step,
) noexcept nogil
