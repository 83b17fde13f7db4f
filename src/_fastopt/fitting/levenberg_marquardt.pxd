from _fastopt.fitting.squares cimport SumOfSquares
from _fastopt.fitting.subproblem cimport Subproblem
from _fastopt.optimize.method cimport Method
from _fastopt.optimize.state cimport State


cdef class LevenbergMarquardt(Method):
    cdef SumOfSquares squares
    cdef Subproblem linear
    cdef double* largest  # D: the largest norm that each column has had
    cdef double* unit  # the reciprocal of its norm now, or 0
    cdef Py_ssize_t kink  # a parameter to hold, as the cost has a corner in it; or −1
    cdef double radius  # bounds |D step|; 0 before the first proposal

    # Set by `propose`, which leaves the undamped step in linear.z and state.direction.
    cdef double offset  # the share of |r| that this step would remove, were r linear
    cdef double doubt  # how much of that the errors of the Jacobian could account for
    cdef Py_ssize_t dependent  # columns
    cdef Py_ssize_t fewest_dependent  # in this run
    cdef bint sharp  # the Jacobian was an accurate one

    cdef bint curved  # the model includes `curvature`
    cdef bint softened  # or else only the part of it that a robust loss makes
    cdef double* curvature  # the Hessian less JᵀJ, lower triangle
    cdef object memory

    # Forget the radius and the scales, after a change that makes them stale.
    cdef void restart(self) noexcept nogil
    cdef int factorize(self, State state, bint roughly) except -1 nogil
    # Measure the curvature at state.here, and use it while it keeps the model convex.
    cdef int measure_curvature(self, State state) except -1 nogil
