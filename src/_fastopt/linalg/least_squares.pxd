"""One least-squares problem of any shape and rank."""

from _fastopt.kernels.residuals cimport System

cdef enum Outcome:
    SOLVED = 0
    UNSETTLED = 1  # it needs the singular values, and so Python
    NOT_FINITE = 2

cdef struct Problem:
    System system
    void* remote  # see Basis
    double rcond  # singular values on unit columns count above this share of the largest
    double noise  # the share that rounding alone can explain
    double accuracy  # the relative error in x that is not worth refining away
    bint may_use_python

    double* x  # n × k
    Py_ssize_t x_step
    double* rss  # k
    Py_ssize_t rank
    double* core  # if not NULL, receives a square of order min(m, n) with W^½A's singular values

# Returns an Outcome. Sizes are at least 1.
cdef int solve_problem(Problem* problem) except -1 nogil
