"""The least-squares problem min ‖W^½(AX − B)‖, and its gradient in twice the working precision.

A twofold vector is n high parts followed by n low parts.
"""

from _fastopt.kernels.groups cimport View

cdef struct System:
    Py_ssize_t m
    Py_ssize_t n
    Py_ssize_t k
    View a  # m × n
    View b  # m × k
    const double* weights  # m, or NULL
    const double* scales  # powers of two by which to read A's and B's columns, or NULL

# Doubles of aligned scratch for the next two.
cdef Py_ssize_t gradient_work(Py_ssize_t n) noexcept nogil

# Add AᵀW(Ax − b) over rows first … stop − 1 to the gradient, and return the weighted squares. b is
# a column of B, or zero if `column` is −1. Ax − b goes to `residuals` unless that is NULL.
cdef double add_gradient(
    const System* system, Py_ssize_t column, Py_ssize_t first, Py_ssize_t stop, const double* x,
    double* gradient, double* residuals, double* work,
) noexcept nogil

# The rounded gradients, 2n apart, and the weighted squares of some columns of B, over all rows.
# Column c has its twofold x at x + 2nc.
cdef void find_gradients(
    const System* system, Py_ssize_t count, const Py_ssize_t* columns, const double* x,
    double* gradients, double* squares, double* work,
) noexcept nogil

cdef void add_twofold_vector(Py_ssize_t n, const double* other, double* total) noexcept nogil
