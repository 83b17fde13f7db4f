"""A decomposed system for each item of a stack, in one block of memory."""

from _fastopt.forms cimport Form
from _fastopt.linalg.outcome cimport FINE, SINGULAR
from _fastopt.linalg.solve cimport Job
from _fastopt.linalg.system cimport System


cdef class Systems:
    cdef Job job
    cdef Py_ssize_t count
    cdef readonly tuple shape
    cdef readonly object dtype

    cdef int reserve(self, tuple shape, dtype, Form form) except -1
    cdef object solve_for(self, b, bint transpose, errors)


cdef inline System* system_at(const Job* job, Py_ssize_t item) noexcept nogil:
    return <System*>(job.systems + item * job.system_step)


cdef inline bint has_factors(const System* s) noexcept nogil:
    return s.report.outcome == FINE or s.report.outcome == SINGULAR
