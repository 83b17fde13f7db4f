from libc.math cimport copysign, fabs

from _fastopt.glm.model cimport Model
from _fastopt.glm.step cimport Step


cdef class ProximalStep(Step):
    cdef Py_ssize_t size
    cdef object scale, penalised
    cdef bint shifts  # whether adding one number to every intercept changes nothing
    cdef double unit, tolerance, last_residual
    cdef double objective  # twice its size at β, to measure residuals against

    cdef object vectors  # owns the arrays below
    cdef double* l1  # the weight of each coefficient, in the design's units
    cdef double* l2
    cdef double* curvature  # the diagonal of H
    cdef double* diagonal  # of H + diag(l2), and positive
    cdef double* point  # x
    cdef double* slope  # the gradient at x of the smooth part of q
    cdef double* spare  # the subclass's own vectors, `size` apart

    cdef double residual(self) noexcept nogil
    cdef double rounding(self) noexcept nogil
    cdef bint is_optimal(self) noexcept nogil

    # Move `point` and `slope` toward the minimum of q. Return 1 if they are not near enough to it
    # for the fit to end, or else 0.
    cdef int descend(self, Model model) except -1 nogil


cdef inline double least_slope(double x, double slope, double l1) noexcept nogil:
    """The subgradient nearest zero of slope·x + l1·|x|. It vanishes where x is optimal."""
    if x != 0:
        return slope + copysign(l1, x)
    return copysign(max(fabs(slope) - l1, 0.0), slope)
