"""PᵀAP = LDLᵀ, where D has blocks of order 1 and 2."""

from _fastopt.real cimport real


# Overwrite the upper triangle of A, whose rows are padded with zeros to whole vectors, with Lᵀ and
# the diagonal of D; the lower triangle is destroyed. couplings[i] is D[i, i + 1]. Step i exchanges
# rows and columns i and swaps[i]. A zero pivot is left in D.
cdef int factor_ldl(
    Py_ssize_t n, real* a, Py_ssize_t step, int* swaps, real* couplings
) except -1 nogil

# X ← D⁻¹X, for n × width X.
cdef void divide_by_blocks(
    Py_ssize_t n, Py_ssize_t width, const real* a, Py_ssize_t step, const real* couplings,
    real* x, Py_ssize_t x_step,
) noexcept nogil
