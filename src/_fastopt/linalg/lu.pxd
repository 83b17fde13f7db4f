"""PA = LU with partial pivoting.

The factors are held as strips of `lu_width` columns, one after the other, each with n contiguous
rows. A strip of L is in the row order of its own last step: later exchanges never reach it.
"""

from _fastopt.linalg.blocks cimport spread_step, strip_width
from _fastopt.real cimport real


cdef inline Py_ssize_t lu_width(Py_ssize_t n, size_t size) noexcept nogil:
    return spread_step(n, size) if n <= 200 else strip_width(n, size)


# Factor A, of any layout. Step i exchanges rows i and swaps[i]. A zero pivot is left in U.
cdef int factor_lu(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column, real* lu, int* swaps
) except -1 nogil

# Copy the strips to a plain n × n array, with L below its diagonal and fully permuted, or back.
cdef void unpack_lu(Py_ssize_t n, const real* lu, const int* swaps, real* plain) noexcept nogil
cdef void pack_lu(Py_ssize_t n, const real* plain, const int* swaps, real* lu) noexcept nogil
