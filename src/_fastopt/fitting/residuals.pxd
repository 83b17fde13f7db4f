from _fastopt.optimize.native cimport Native


cdef class Residuals:
    # m functions of n parameters: (model − target) / sigma. A Jacobian is n columns of length m.
    cdef readonly Py_ssize_t n, m
    cdef readonly bint has_jacobian, needs_gil
    cdef double epsilon  # the precision of the type that the model returns
    cdef const double* target  # these two may be NULL, and are set anew for each problem
    cdef const double* sigma

    cdef int compute(self, const double* x, double* r) except -1 nogil
    cdef int jacobian(self, const double* x, double* columns) except -1 nogil

    # For a compiled model: start a new problem at other points; and whether it has raised.
    cdef void set_points(self, const double* points) noexcept nogil
    cdef bint raised(self) noexcept nogil

    cdef int model(self, const double* x, double* values) except -1 nogil
    cdef int model_jacobian(self, const double* x, double* columns) except -1 nogil


cdef class NativeResiduals(Residuals):
    cdef Native function, derivative
