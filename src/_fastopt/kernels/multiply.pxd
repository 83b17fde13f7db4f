"""Matrix products on one thread: C ← C + α·A·B, with C m × n and A m × depth.

A[i, k] is a[i·a_row + k·a_step]. The rows of B and C are contiguous and padded to whole vectors,
as `pack` leaves them; the padding is read and written. Steps count elements.
"""

from _fastopt.real cimport real


cdef void add_product(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil

# The same for only the vectors that reach the lower triangle of a square C.
cdef void add_lower_product(
    Py_ssize_t m, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil

# The same for only the vectors that reach the entries with j ≥ i.
cdef void add_upper_product(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil
