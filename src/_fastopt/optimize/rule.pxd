from _fastopt.optimize.method cimport Rule
from _fastopt.optimize.probe cimport Probe
from _fastopt.optimize.state cimport State
from _fastopt.optimize.wolfe cimport Wolfe


cdef struct Record:
    double best_f
    double least_decrease  # that the method has predicted since best_f last fell
    Py_ssize_t idle  # iterations since either fell by anything that counts
    Py_ssize_t last_review  # its iteration
    double last_decrease  # predicted at the last review that made progress
    Py_ssize_t faint_reviews  # in a row, that predicted a faint decrease
    Py_ssize_t futile_reviews  # in a row, that moved without visible progress
    Py_ssize_t nudges  # moves that values alone have found
    Py_ssize_t not_before  # the earliest iteration for the next review
    Py_ssize_t confirmed  # the iteration at which a measured step did as it promised, or −1
    bint complete  # that measurement covered every direction


cdef class ScaleFree(Rule):
    cdef Probe probe
    cdef Wolfe wolfe
    cdef bint fixed  # the steps are prescribed, so a review may not take one of its own
    cdef bint patient  # the caller has given tolerances, so go on until rounding ends the run
    cdef Py_ssize_t period  # iterations between routine reviews, or 0 for none
    cdef Record record

    cdef int judge(self, State state, bint stalled) except -1 nogil
    cdef int measure(self, State state, bint stalled) except -1 nogil
    cdef int conclude(self, State state, bint settled) except -1 nogil
    cdef int confirm(self, State state) except -1 nogil
    cdef bint is_close(self, State state) noexcept nogil
    cdef bint is_spent(self, State state) noexcept nogil
    cdef int push_on(self, State state) except -1 nogil
    cdef int search_values(self, State state) except -1 nogil
    cdef int finish(self, State state) except -1 nogil
