"""One least-squares problem of any shape and rank."""

from _fastopt.linalg.problem cimport Problem

# Returns an Outcome. Sizes are at least 1.
cdef int solve_problem(Problem* problem) except -1 nogil
