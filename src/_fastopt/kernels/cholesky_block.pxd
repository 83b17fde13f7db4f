"""The diagonal block of a Cholesky factorisation."""

from _fastopt.real cimport real


# Overwrite the upper triangle of A, whose rows are padded to whole vectors, with U: A = UᵀU.
# Returns the number of positive, finite pivots. The next one is left on the diagonal.
cdef Py_ssize_t factor_diagonal_block(Py_ssize_t n, real* a, Py_ssize_t step) noexcept nogil
