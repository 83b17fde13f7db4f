cdef class Objective:
    # A function of n variables. Its methods return 0, or a Status that ends the run; they report a
    # point outside the domain as NaN or infinity. `evaluate` and `differentiate` (state.pxd) count
    # each call, so a subclass counts only the evaluations that it makes besides, through `spend`.
    cdef readonly Py_ssize_t n
    cdef readonly Py_ssize_t nfev, njev, nhev
    cdef Py_ssize_t maxfun  # the value that nfev must not pass
    cdef readonly bint has_gradient, has_hessian, needs_gil
    cdef bint joint  # `value` fills g too, and `gradient` is never called
    cdef bint costly_gradient  # searches should not ask for it at a point that they reject
    cdef bint rough  # the gradient should be sharpened before the end is near
    cdef const double* spacing  # the steps of a differenced gradient, or NULL

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil
    # x is the point of the latest `value`, or the run's current point after `sharpen`.
    cdef int gradient(self, const double* x, double f, double* g) except -1 nogil
    # h is n by n and C-ordered, with both triangles filled.
    cdef int hessian(self, const double* x, double* h) except -1 nogil

    # Make later gradients more accurate, given the noise measured in f, or return False.
    cdef bint sharpen(self, double noise) noexcept nogil
    # Forget the last run. An override calls this one.
    cdef void reset(self) noexcept nogil
    # Count `calls` evaluations, or return False if the budget lacks them.
    cdef bint spend(self, Py_ssize_t calls) noexcept nogil


# The first item of x, which must have n.
cdef const double* address(const double[::1] x, Py_ssize_t n) except? NULL
