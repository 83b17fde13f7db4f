"""The plain case of `reduction`: every column is eliminated, and none is weighted or scaled."""

from _fastopt.kernels.groups cimport Steps, View
from _fastopt.kernels.householder cimport lay_out, rows_to_fold
from _fastopt.kernels.residuals cimport System
from _fastopt.linalg.reduction cimport fold_system


cdef Py_ssize_t fold_work(Py_ssize_t columns) noexcept nogil:
    return lay_out(rows_to_fold(columns), columns, columns, True, 8).total


cdef void fold_rows(
    Py_ssize_t rows, Py_ssize_t columns, const real* a, Py_ssize_t row_step, Py_ssize_t column_step,
    double* r, double* work,
) noexcept nogil:
    cdef View view = View(<const char*>a, Steps(0, row_step, column_step), real is float)
    cdef System system = System(rows, columns, 0, view, view, NULL, NULL)
    fold_system(&system, 0, rows, r, work)


cdef void merge_factors(
    Py_ssize_t columns, const double* other, double* r, double* work
) noexcept nogil:
    fold_rows(columns, columns, other, columns, 1, r, work)
