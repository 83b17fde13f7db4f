from _fastopt.optimize.method cimport Rule
from _fastopt.optimize.probe cimport Probe
from _fastopt.optimize.state cimport State
from _fastopt.optimize.wolfe cimport Wolfe


cdef class ScaleFree(Rule):
    cdef Probe probe
    cdef Wolfe wolfe
    cdef bint fixed  # the run's steps are prescribed, so a review may not take one of its own
    cdef bint patient  # the caller has given tolerances, so go on until rounding ends the run
    cdef double best_f
    cdef Py_ssize_t idle  # iterations since best_f fell by more than its noise
    cdef double last_decrease  # predicted at the last review that moved
    cdef Py_ssize_t not_before  # the iteration of the next review

    cdef bint is_settled(self, State state, double slack) noexcept nogil
    cdef int push_on(self, State state) except -1 nogil
    cdef int try_escape(self, State state) except -1 nogil
    cdef int check_values(self, State state) except -1 nogil
    cdef int finish(self, State state) except -1 nogil
    cdef int postpone(self, State state, bint stalled) noexcept nogil
