"""A block of a design's rows: row-major doubles, `stride` apart, a multiple of 8 wide and long."""

from _fastopt.kernels.source cimport Standard
from _fastopt.real cimport real

# Fill z from rows that are contiguous. It reads `stride` elements of each, from x on.
cdef void gather_rows(
    Py_ssize_t count, const real* x, Py_ssize_t step, const Standard* standard, double* z
) noexcept nogil

# eta = Z beta
cdef void multiply_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* beta, double* eta
) noexcept nogil

# Replace each of `size` numbers, a multiple of 8, by its square.
cdef void square_entries(Py_ssize_t size, double* z) noexcept nogil

# total += Zᵀ r
cdef void add_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* r, double* total
) noexcept nogil
