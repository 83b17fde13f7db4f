"""Finding and checking the structure of a square matrix, one of whose steps is 1."""

from _fastopt.forms cimport Form
from _fastopt.linalg.outcome cimport Outcome
from _fastopt.linalg.system cimport Matrix, System
from _fastopt.real cimport real


# LOWER, UPPER or DIAGONAL if a triangle is exactly zero, and otherwise GENERAL.
cdef Form find_triangle(Py_ssize_t n, Matrix a, real* like) noexcept nogil

# The most useful form that A has exactly, or GENERAL. A symmetric matrix with a positive diagonal
# is called POSITIVE_LOWER, though only factoring it can tell.
cdef int detect(System* s, real* like) except -1 nogil

# The w, padded with zeros, for which |aᵢⱼ − aⱼᵢ| ≤ wᵢwⱼ is rounding in the units of A's diagonal.
cdef void weigh_diagonal(const System* s, real* weights) noexcept nogil

# Whether A is symmetric to rounding, judged by those weights.
cdef int is_symmetric(System* s, real* like) except -1 nogil

# The same for a matrix whose diagonal may say nothing of its units. This overwrites the values.
cdef int is_symmetric_indefinite(System* s, real* like) except -1 nogil

# X = A⁻¹B, where A has one nonzero entry in each row and column. B is the identity if it is NULL.
cdef Outcome solve_permuted(System* s, Py_ssize_t k, Matrix b, real* x) noexcept nogil
