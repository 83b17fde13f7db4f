"""QR of one equilibrated square matrix, on one thread: the fallback when LU's pivots grow."""

from _fastopt.real cimport real

# Bytes of aligned storage, for either precision.
cdef Py_ssize_t qr_bytes(Py_ssize_t n) noexcept nogil

cdef void qr_factor_square(
    Py_ssize_t n, const real* a, Py_ssize_t a_step, void* storage
) noexcept nogil

# x ← A⁻¹x or A⁻ᵀx
cdef void qr_solve_square(Py_ssize_t n, const void* storage, bint transpose, real* x) noexcept nogil

# Write R's diagonal, and return det Q.
cdef int qr_diagonal(Py_ssize_t n, const void* storage, real* diagonal) noexcept nogil
