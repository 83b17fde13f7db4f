"""LU with partial pivoting of a tall block whose rows are padded to whole vectors."""

from _fastopt.real cimport real


# Overwrite the m × n block, m ≥ n, with L below its diagonal and U. Step i exchanges rows i and
# swaps[i]. A zero pivot is left in U. If m > n, n is whole vectors. The work is m + 16 vectors.
cdef void factor_block(
    Py_ssize_t m, Py_ssize_t n, real* a, Py_ssize_t step, int* swaps, real* work
) noexcept nogil

# Exchange rows i and swaps[i] for i = first … last − 1, or backwards if first > last.
cdef void exchange_rows(
    Py_ssize_t first, Py_ssize_t last, const int* swaps, Py_ssize_t n, real* a, Py_ssize_t step
) noexcept nogil
