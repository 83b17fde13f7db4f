"""The numerical rank of a small matrix with unit columns, and a basis among those columns.

A table is column-major: n columns of the matrix, then k right-hand sides.
"""

cdef struct Table:
    Py_ssize_t rows
    Py_ssize_t n
    Py_ssize_t k
    double* data
    Py_ssize_t* order  # which of the matrix's columns each one is
    Py_ssize_t rank

# Estimate ‖A‖₂ from below, for contiguous rows. `work` is 2n doubles.
cdef double largest_singular_value(
    Py_ssize_t rows, Py_ssize_t n, const double* a, Py_ssize_t step, double* work
) noexcept nogil

# Carry Householder QR with column pivoting on from `table.rank`, until no column has a remainder
# above `floor`, or the rank is `most`. Returns the largest remainder if that ended it.
# `work` is 2(n + k) doubles.
cdef double factor_pivoted(
    Table* table, Py_ssize_t most, double floor, double* work
) except -1 nogil

# The leading rows of the table's other columns hold N and Y, where the solutions are those of
# x_basic + N·x_free = y. Exchange columns until N is small once column j is `sizes[j]` long.
cdef int exchange_columns(Table* table, const double* sizes, double noise) except -1 nogil
