"""The general matrix product, blocked and threaded."""

from _fastopt.real cimport real


# C ← C + α·A·B, with C m × n and contiguous in its rows. A and B may have any steps, in elements.
cdef int multiply(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_column,
    const real* b, Py_ssize_t b_row, Py_ssize_t b_column, real* c, Py_ssize_t c_step,
) except -1 nogil
