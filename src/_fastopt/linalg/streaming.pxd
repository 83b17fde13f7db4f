"""Streaming QR: rows are folded into a triangle R, a block at a time, so that RᵀR grows by AᵀA.

r is a square matrix in C order, which starts at zero and stays so below its diagonal. That may
take either sign. There is no pivoting or scaling: column norms should be zero or lie between
1e-130 and 1e130. These calls use one thread.
"""

from _fastopt.real cimport real

# Doubles of aligned scratch, for any number of rows.
cdef Py_ssize_t fold_work(Py_ssize_t columns) noexcept nogil

cdef void fold_rows(
    Py_ssize_t rows, Py_ssize_t columns, const real* a, Py_ssize_t row_step, Py_ssize_t column_step,
    double* r, double* work,
) noexcept nogil

# Fold in another such triangle.
cdef void merge_factors(
    Py_ssize_t columns, const double* other, double* r, double* work
) noexcept nogil
