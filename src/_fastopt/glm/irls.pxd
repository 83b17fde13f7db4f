from _fastopt.glm.model cimport Model, Want
from _fastopt.glm.step cimport Step


cpdef enum Outcome:
    # The first four are `fastopt.Status`. The others ask the caller to look into something.
    CONVERGED = 0
    MAX_ITERATIONS = 1
    STALLED = 3
    NOT_FINITE = 4  # at the start
    COLLINEAR = 10  # the first Gram matrix cannot tell whether columns are aliased
    DIVERGING = 11  # the steps stay long but gain nothing: is there a finite optimum?
    BLOCKED = 12  # the steps keep leaving the domain: is the optimum on its edge?


cdef class Irls:
    cdef readonly Model model
    cdef readonly Step step
    cdef public bint informs  # end with the step prepared on the exact expected information
    cdef public bint checks_rank  # return COLLINEAR
    cdef public bint watches  # return DIVERGING and BLOCKED
    cdef readonly Py_ssize_t nit  # of the last run

    cdef object callback
    cdef double* memory
    cdef double* beta  # the last point accepted
    cdef double* trial
    cdef double* direction
    cdef double* spread  # of each column, to measure steps by their effect on η
    cdef double* returned
    cdef double objective, first_objective, unit, previous_length
    cdef int idle_steps, blocked_steps

    cdef Want want  # of the pass at beta
    cdef int condition  # the `Curvature` of the matrix in use
    cdef bint prepared, allows_rough
    cdef bint at_null  # whether every row has the same mean
    cdef bint deferred  # whether the step has yet to see that pass's information
    cdef Py_ssize_t age  # of that matrix, in steps
    cdef double error  # its relative error when it was made, plus the distance moved since
    cdef Py_ssize_t resume_passes

    # Minimise from beta, in place. A `cold` start is the null model's, and shortcuts may apply.
    cdef int minimise(self, double* beta, double tol, Py_ssize_t maxiter, bint cold) except -1 nogil

    cdef void reset(self) noexcept nogil
    cdef int begin(self, const double* beta, Want want) except -1 nogil
    cdef int begin_from_sample(self, const double* beta, double tol) except -1 nogil
    cdef int iterate(self, double tol, Py_ssize_t maxiter) except -1 nogil
    cdef bint checks(self, bint wanted) noexcept nogil
    cdef bint is_close(self, double length, double tol) noexcept nogil
    cdef bint may_finish(self) noexcept nogil
    cdef bint is_idle(self, double length) noexcept nogil
    cdef int prepare(self) except -1 nogil
    cdef double length(self) noexcept nogil
    cdef Want fresh(self) noexcept nogil
    cdef Want plan(self, double distance, double rate, double tol) noexcept nogil
    cdef int search(self, Want want, double length) except -1 nogil
    cdef void accept(self, double objective, Want want, double length) noexcept nogil
    cdef int report(self) except -1 nogil
