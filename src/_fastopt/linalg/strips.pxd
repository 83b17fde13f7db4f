"""Many right-hand sides, solved a strip of columns to a task."""

from _fastopt.real cimport real

# Turn a strip of B into X in place. Its rows are `step` apart and padded to whole vectors.
ctypedef void (*StripSolver)(
    void* context, Py_ssize_t width, void* strip, Py_ssize_t step
) noexcept nogil

# Solve for the n × k matrix B, which is the identity if b is NULL, and may be X. Each strip is
# followed by room for `spares` more. Returns whether all of X is finite.
cdef int solve_strips(
    Py_ssize_t n, Py_ssize_t k, const real* b, Py_ssize_t b_row, Py_ssize_t b_column,
    real* x, Py_ssize_t x_step, int spares, StripSolver solver, void* context,
) except -1 nogil
