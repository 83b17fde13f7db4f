"""Runs of small square matrices, solved and factored one to a SIMD lane.

Each call settles the items that are clearly fine, sets `doubtful` to 1 for the others and to 0 for
these, and returns the number of doubtful items. Those may be non-finite, extreme in range,
asymmetric, indefinite, nearly singular, misleadingly scaled, or subject to pivot growth: their
output is meaningless, and the caller redoes them one by one. Outputs are in C order. An item's
bits do not depend on its neighbours. Sizes are at least 1.
"""

from _fastopt.forms cimport Form
from _fastopt.kernels.groups cimport Steps
from _fastopt.real cimport real

cdef enum:
    LANES_LIMIT = 40  # Beyond this order, one matrix at a time is faster.

# Bytes of aligned scratch for any of the calls below.
cdef Py_ssize_t lanes_work(Py_ssize_t n) noexcept nogil

# X = A⁻¹B, where B is n × k, or the identity if b is NULL. Forms go up to SYMMETRIC.
cdef Py_ssize_t solve_lanes(
    Form form, Py_ssize_t count, Py_ssize_t n, Py_ssize_t k, const real* a, Steps a_steps,
    const real* b, Steps b_steps, real* x, unsigned char* doubtful, void* work,
) noexcept nogil

# L, with zeros above its diagonal. The condition test is left to the solve.
cdef Py_ssize_t cholesky_lanes(
    bint check_symmetry, Py_ssize_t count, Py_ssize_t n, const real* a, Steps steps,
    real* l, unsigned char* doubtful, void* work,
) noexcept nogil

# The sign of each determinant, and the logarithm of its size.
cdef Py_ssize_t determinant_lanes(
    Py_ssize_t count, Py_ssize_t n, const real* a, Steps steps,
    real* signs, real* logarithms, unsigned char* doubtful, void* work,
) noexcept nogil
