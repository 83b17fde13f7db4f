"""Least squares where the columns may be dependent."""

from _fastopt.linalg.problem cimport Problem, Reduced

# Returns an Outcome. `largest` is the largest singular value on unit columns.
cdef int solve_deficient(Problem* problem, const Reduced* reduced, double largest) except -1 nogil
