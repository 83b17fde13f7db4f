"""The solution of a decomposed system, in the caller's units."""

from _fastopt.linalg.system cimport Matrix, System
from _fastopt.real cimport real


# X = A⁻¹B or A⁻ᵀB in C order, for n × k B, or the identity if its data is NULL. Returns whether X
# is finite. The system is only read, so threads may share it.
cdef int solve_columns(
    const System* s, bint transpose, Py_ssize_t k, Matrix b, real* x
) except -1 nogil
