"""Fewer equations than unknowns."""

from _fastopt.linalg.problem cimport Problem

# Returns an Outcome, which is UNSETTLED unless the rows are clearly independent.
cdef int solve_wide(Problem* problem) except -1 nogil
