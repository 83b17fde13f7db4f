from _fastopt.optimize.method cimport Search


cdef class Wolfe(Search):
    cdef int max_trials
