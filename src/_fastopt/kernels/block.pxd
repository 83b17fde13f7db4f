"""A block of a design's rows: row-major doubles, `stride` apart, a multiple of 8 wide and long."""

from _fastopt.real cimport real


cdef struct Column:
    const char* data  # NULL for the intercept and for padding
    Py_ssize_t step  # in elements
    bint single


cdef struct Standard:
    # zⱼ = ((xⱼ & keepⱼ) − centreⱼ) scaleⱼ for j < stride. The bit mask turns whatever was read
    # for the intercept and the padding into zero; the intercept's centre is −1.
    Py_ssize_t stride
    double* keep
    double* centre
    double* scale


# Fill z from rows that are contiguous. It reads `stride` elements of each, from x on.
cdef void gather_rows(
    Py_ssize_t count, const real* x, Py_ssize_t step, const Standard* standard, double* z
) noexcept nogil

# Fill z from rows start … start + count − 1 of `stride` columns. `work` holds 8 padded columns.
cdef void gather_columns(
    Py_ssize_t start,
    Py_ssize_t count,
    const Column* columns,
    const Standard* standard,
    double* z,
    double* work,
) noexcept nogil

# eta = Z beta
cdef void multiply_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* beta, double* eta
) noexcept nogil

# total += Zᵀ r
cdef void add_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* r, double* total
) noexcept nogil
