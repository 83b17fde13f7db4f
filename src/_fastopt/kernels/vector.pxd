"""Operations on contiguous vectors, on one thread."""

from _fastopt.real cimport real

# xᵀy
cdef real dot(Py_ssize_t n, const real* x, const real* y) noexcept nogil

# y ← y + a·x
cdef void add_scaled(Py_ssize_t n, real a, const real* x, real* y) noexcept nogil

# out ← a·x + b·y, where out may be x or y
cdef void combine(
    Py_ssize_t n, real a, const real* x, real b, const real* y, real* out
) noexcept nogil

# out ← a·x, where out may be x
cdef void scale(Py_ssize_t n, real a, const real* x, real* out) noexcept nogil

# max |xᵢ|, or NaN if any entry is NaN or infinite
cdef real max_abs(Py_ssize_t n, const real* x) noexcept nogil

# ‖x‖₂, without overflow or underflow on the way
cdef real norm(Py_ssize_t n, const real* x) noexcept nogil

cdef bint all_finite(Py_ssize_t n, const real* x) noexcept nogil
