from _fastopt.fitting.jacobian cimport Base, Column, Differences
from _fastopt.fitting.residuals cimport Residuals
from _fastopt.kernels.misfit cimport Loss, Term
from _fastopt.optimize.objective cimport Objective


cdef class SumOfSquares(Objective):
    cdef readonly Residuals residuals
    cdef Differences differences
    cdef Py_ssize_t m
    cdef Loss loss
    cdef object custom_loss
    cdef double f_scale
    cdef double* lower  # infinite where there is no bound
    cdef double* upper
    cdef bint sharp  # Jacobians are to be exact, or from central differences
    cdef bint was_sharp  # and the current one is
    cdef object memory

    # The latest value. A magnitude is √(2 cost), which neither overflows nor underflows.
    cdef double* latest
    cdef double latest_magnitude
    cdef double* spare
    cdef double* sums  # room for three more vectors

    # The current point, linearised.
    cdef bint linearized  # false if the run ended in the middle of a Jacobian
    cdef double* r
    cdef double magnitude
    cdef double* root_weight
    cdef Base base
    cdef double* columns  # the weighted [J r], each column scaled to unit norm
    cdef Column* about  # n of them, and room for n more
    cdef double* error  # of each column, relative

    # A term of the robust loss for each of the residuals r. Return their sum.
    cdef double loss_terms(self, Term term, const double* r, double* out) except? -1 nogil
    # spare = the weighted latest − origin, which may be NULL. Return its norm.
    cdef double weigh_latest(self, const double* origin) noexcept nogil
    cdef void exchange(self) noexcept nogil
    # Linearise again at x, the current point.
    cdef int linearize(self, const double* x, double* g) except -1 nogil
    # Make the latest value the current one, at a point so near that the Jacobian still serves.
    cdef void arrive(self, double* g) noexcept nogil
    cdef double terms(self, const double* x) noexcept nogil
    # The share of base.size² that the latest value saves, and the share that rounding could.
    cdef double gain(self) noexcept nogil
    cdef double blur(self) noexcept nogil
