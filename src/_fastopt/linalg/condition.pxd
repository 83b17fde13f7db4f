"""Condition numbers in O(n²). Where `x` appears it is scratch for n numbers."""

from _fastopt.forms cimport Form
from _fastopt.linalg.system cimport Matrix, System
from _fastopt.real cimport real


# Fill x with fixed pseudo-random numbers of size about 1.
cdef void fill_probe(Py_ssize_t n, real* x) noexcept nogil

# A lower bound on ‖B⁻¹‖₁, usually within a factor of 3. One below `harmless` may be rougher.
# On entry x holds the solved probe.
cdef double inverse_norm(const System* s, double harmless, real* x) noexcept nogil

# The same for ‖B‖₁, where the factors are a triangle or a Cholesky factor.
cdef double product_norm(const System* s, real* x) noexcept nogil

# 1 / (‖A‖₁‖A⁻¹‖₁), for the matrix as it was given.
cdef double original_rcond(const System* s, real* x) noexcept nogil

# The same for a triangle, one of whose steps is 1, or for the product of a Cholesky factor.
cdef double triangle_rcond(Py_ssize_t n, Form form, Matrix t, real* x) noexcept nogil
cdef double triangular_rcond(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint lower, real* x
) noexcept nogil
