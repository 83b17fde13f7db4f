"""PA = LU with partial pivoting."""

from _fastopt.real cimport real


# Write L below the diagonal of `lu`, and U, in rows padded to whole vectors. A may have any steps,
# or be `lu` itself. Step i exchanges rows i and swaps[i]. A zero pivot is left in U.
cdef int factor_lu(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column,
    real* lu, Py_ssize_t step, int* swaps,
) except -1 nogil
