from _fastopt.optimize.native cimport Native


cdef class Residuals:
    # m functions of n parameters: (model − target) / sigma. A Jacobian is n columns of length m.
    cdef readonly Py_ssize_t n, m
    cdef readonly bint has_jacobian, needs_gil
    cdef double epsilon  # the precision of the type that the model returns
    cdef const double* target  # these two may be NULL, and are set anew for each problem
    cdef const double* sigma

    # Each returns the norm of `out`. The second makes (r(x) − origin) · factor · weight.
    cdef double compute(self, const double* x, double* out) except -1 nogil
    cdef double compare(
        self, const double* x, const double* origin, double factor, const double* weight,
        double* out,
    ) except -1 nogil
    # Of the model alone, not yet divided by sigma.
    cdef int jacobian(self, const double* x, double* columns) except -1 nogil

    # For a compiled model: start a new problem at other points; and whether it has raised.
    cdef void set_points(self, const double* points) noexcept nogil
    cdef bint raised(self) noexcept nogil

    # The model's values, in `room` or elsewhere. They last until the next call.
    cdef const double* model(self, const double* x, double* room) except NULL nogil


cdef class NativeResiduals(Residuals):
    cdef Native function, derivative
    cdef bint pointwise  # any stretch of the points can be evaluated alone
