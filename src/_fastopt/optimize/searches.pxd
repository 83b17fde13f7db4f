from _fastopt.optimize.method cimport Search


cdef class Fixed(Search):
    cdef double factor


cdef class Backtracking(Search):
    cdef int max_trials
