"""Iterative refinement of least-squares solutions with R alone, a pass over the data a step."""

from _fastopt.kernels.residuals cimport System

# R of some of a system's columns, each divided by its norm.
cdef struct Basis:
    const System* system
    void* remote  # if not NULL, a Python function that stands for the system's `gradient`
    Py_ssize_t size
    const double* r
    Py_ssize_t row_step
    Py_ssize_t column_step
    const Py_ssize_t* order  # the columns, or NULL for all in turn
    const double* norms  # of all the columns
    double condition  # ‖R⁻¹‖₂

# Estimate the basis's `condition`, from below. It is infinite or NaN for a singular R. `work` is
# `size` doubles.
cdef void estimate_condition(Basis* basis, double* work) noexcept nogil

# `add_gradient` over all rows, threaded. Returns the weighted sum of squared residuals.
cdef double gradient(
    const System* system, Py_ssize_t column, const double* x, double* total, double* residuals
) except? -1 nogil

# Refine the basis's entries of x, and return the residual sum of squares. x has room for its n low
# parts. `column` is that of B, or −1 for a right-hand side of zero.
cdef double refine(const Basis* basis, Py_ssize_t column, double* x) except? -1 nogil

# The same for some columns of B. Column c has its x at x + 2nc, and its residual sum at rss[c].
cdef int refine_columns(
    const Basis* basis, Py_ssize_t count, const Py_ssize_t* columns, double* x, double* rss
) except -1 nogil

# The x of least norm with Aᵀx = b, where the basis holds all of A's columns.
cdef int solve_transposed(const Basis* basis, const double* b, double* x) except -1 nogil
