"""From a matrix to factors that can be trusted. Failures go in the system's report."""

from _fastopt.forms cimport Form
from _fastopt.linalg.system cimport Matrix, System
from _fastopt.real cimport real


# Settle the form of s.a, which is s.form on entry, and factor it. Without `check`, a triangle's
# condition is not examined. If b is not NULL, that column may come out solved in the rider.
cdef int decompose(System* s, bint check, const real* b, Py_ssize_t b_step) except -1 nogil

# The Cholesky factor of s.a, whose form is POSITIVE or POSITIVE_LOWER.
cdef int factor_positive(System* s, real* l, Py_ssize_t step) except -1 nogil
