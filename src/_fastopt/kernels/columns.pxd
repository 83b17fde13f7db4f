"""A block of a design held by columns, whose vectors run down the rows and so waste no lanes."""

from _fastopt.kernels.source cimport Ahead, Column, Standard


cdef struct Columns:
    # Each part is a column of X, not yet standardised, as whole vectors of doubles. Those of the
    # intercept and of the padding are zeros.
    const double** parts
    const Standard* standard
    Py_ssize_t rows, columns


cdef inline Py_ssize_t line_for(Py_ssize_t rows) noexcept nogil:
    """Room for a column: an odd number of cache lines, so that columns use every cache set."""
    return (rows + 15) // 16 * 16 + 8


# Find the parts from row `start` on: where they lie if they can be used there, and otherwise
# copied to `spare`, which has a line for each column and one more.
cdef void gather_columns(
    Columns block, Py_ssize_t start, const Column* sources, double* spare
) noexcept nogil

# Write Z, a line for each column.
cdef void write_columns(Columns block, double* out) noexcept nogil

# eta = Z beta, where beta is padded with zeros
cdef void multiply_columns(Columns block, const double* beta, double* eta) noexcept nogil

# total += Zᵀ r, or with `squared` the same for the squares of Z. `work` holds a line.
cdef void add_columns(
    Columns block, const double* r, bint squared, double* total, double* work
) noexcept nogil

# As `add_block_gram`. `work` has a line for each column, and five more.
cdef void add_column_gram(
    Columns block,
    const double* w,
    bint rough,
    Ahead ahead,
    double* gram,
    Py_ssize_t stride,
    double* work,
) noexcept nogil
