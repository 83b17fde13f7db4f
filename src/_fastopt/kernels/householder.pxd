"""Householder QR of a matrix stored in strips: QᵀA = R, with Q = ∏ (I − VTVᵀ) over the panels.

A strip holds a register tile's width of adjacent columns, row by row, and a panel is one vector
of that width. V replaces the columns that it eliminates, and R goes to a plain matrix.

When `folding`, that matrix already holds a triangle R₀, and what is factored is R₀ stacked on A.
"""

from _fastopt.kernels.groups cimport View
from _fastopt.real cimport real

cdef struct Strips:
    Py_ssize_t rows  # may be lowered later, for a last block
    Py_ssize_t columns
    Py_ssize_t reflectors  # the number of leading columns to eliminate
    bint folding
    Py_ssize_t count  # of strips
    Py_ssize_t stride  # the width of a strip
    Py_ssize_t size  # elements from one strip to the next
    Py_ssize_t total  # elements of storage: the strips, then each panel's T

cdef Strips lay_out(
    Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t reflectors, bint folding, size_t itemsize
) noexcept nogil

# How many rows of doubles to fold at once, so that a strip stays in the first-level cache.
cdef Py_ssize_t rows_to_fold(Py_ssize_t columns) noexcept nogil

# Apply the panels of earlier strips to this one, then eliminate its own columns. Entries of `r`
# below the diagonal are left alone. Tasks on different strips share `progress`, which starts at
# zero; one thread taking the strips in order passes NULL. Squares must not overflow.
cdef void eliminate_strip(
    const Strips* strips, Py_ssize_t index, real* data, real* r, Py_ssize_t r_step,
    Py_ssize_t* progress,
) noexcept nogil

# B ← QᵀB or QB, for one strip B of another matrix, by the reflectors up to column `stop`.
cdef void reflect_strip(
    const Strips* strips, const real* data, Py_ssize_t stop, bint transpose,
    real* b, Py_ssize_t b_step, Py_ssize_t width,
) noexcept nogil

# x ← Qᵀx or Qx, for one contiguous vector.
cdef void reflect_vector(
    const Strips* strips, const real* data, bint transpose, real* x
) noexcept nogil

# Divide each column by a power of two near its largest entry. That size is NaN if any entry is not
# finite.
cdef void normalize_strip(
    Py_ssize_t rows, Py_ssize_t columns, real* strip, Py_ssize_t stride, real* sizes
) noexcept nogil

# Add the squares of what is left, below R, in each of a strip's columns that were not eliminated.
cdef void add_leftovers(
    const Strips* strips, Py_ssize_t index, const double* data, double* sums
) noexcept nogil

# Fill part of a strip of doubles from a matrix of any steps. What follows that part in
# its last vector may be cleared.
cdef void fill_strip(
    Py_ssize_t rows, Py_ssize_t columns, View source, double* target, Py_ssize_t stride
) noexcept nogil

# Multiply a strip's columns by `scales`, then its rows by the roots of `weights`. NULL means ones.
cdef void weigh_strip(
    Py_ssize_t rows, Py_ssize_t columns, const double* weights, const double* scales,
    double* strip, Py_ssize_t stride,
) noexcept nogil

# Whether Q is an odd number of reflections.
cdef bint is_odd(const Strips* strips, const real* data) noexcept nogil
