# How near the answer a proposed step shows a fit to be.
#
# The measure is the relative offset |Qᵀr| / |r| (Bates and Watts): the share of the residuals that
# the Jacobian could still explain. It is the step in units of standard errors, so it has no units.

from libc.math cimport fabs

from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.kernels.misfit cimport LINEAR
from _fastopt.optimize.state cimport State


cdef inline bint is_short(State state, double share) noexcept nogil:
    """Whether this share of the step leaves seven digits of each parameter, with some to spare."""
    cdef Py_ssize_t j
    for j in range(state.n):
        if share * fabs(state.direction[j]) > 3e-8 * fabs(state.here.x[j]):
            return False
    return True


cdef inline bint is_near_noise(LevenbergMarquardt method, double factor) noexcept nogil:
    """Whether what the step would remove from r is within a factor of r's rounding errors."""
    return method.offset * method.squares.base.size <= factor * method.squares.base.noise


cdef inline bint is_slight(State state, double share) noexcept nogil:
    """Whether the step is within this share of the sizes that the parameters have had."""
    cdef Py_ssize_t j
    for j in range(state.n):
        if fabs(state.direction[j]) > share * max(fabs(state.here.x[j]), state.peak[j]):
            return False
    return True


cdef inline bint has_vanished(State state) noexcept nogil:
    """A root at zero is approached for ever, with nothing to be relative to but underflow."""
    return state.here.f < 1e-250 and state.first_f > 1e-150 and is_slight(state, 1e-4)


cdef inline bint is_accurate(LevenbergMarquardt method, State state) noexcept nogil:
    """Whether the step is negligible beside the standard errors and beside x, or is noise."""
    if method.offset <= 1e-6 and is_short(state, 1):
        return True
    if method.offset <= 1e-9 and is_slight(state, 1e-7):
        return True
    return is_near_noise(method, 0.25) or has_vanished(state)


cdef inline bint is_one_step_short(
    LevenbergMarquardt method, State state, double rate
) noexcept nogil:
    """Whether, at this rate, the step will do, and is too short to change the Jacobian.

    Differencing it again, only to confirm that, would be a fifth of a typical fit.
    """
    cdef Py_ssize_t j
    cdef double x
    if not (0 < rate < 0.2 and method.offset < 1e-5):
        return False
    if method.dependent or method.curved or method.kink >= 0:
        return False
    if method.squares.residuals.has_jacobian or method.squares.loss != LINEAR:
        return False
    for j in range(state.n):
        x = state.here.x[j] + state.direction[j]
        if not method.squares.lower[j] <= x <= method.squares.upper[j]:
            return False
    return is_short(state, max(rate, 0.05))


cdef inline bint forward_will_do(LevenbergMarquardt method, State state) noexcept nogil:
    """Whether the errors of forward differences leave each parameter its digits.

    They tilt the gradient by at most `doubt`, which moves a parameter by that share of |r| over the
    part of its column that the others cannot make.
    """
    cdef Py_ssize_t n = state.n, j
    cdef double effect, pivot
    if method.dependent:
        return False
    for j in range(n):
        effect = method.squares.about[j].norm * fabs(state.here.x[j]) / method.squares.base.size
        pivot = fabs(method.linear.reduced[j * (n + 1) + j])
        # A parameter with a large effect may be an offset, for which a relative step is long.
        if effect > 1e3 or method.doubt > 1e-6 * effect * pivot:
            return False
    return method.doubt < 1e-5


cdef inline bint nears_asymptote(LevenbergMarquardt method, State state) noexcept nogil:
    """Whether Newton's step is long in a parameter that has next to no effect."""
    cdef Py_ssize_t j
    for j in range(state.n):
        if fabs(state.direction[j]) > 1e-3 * max(fabs(state.here.x[j]), state.peak[j]):
            if fabs(method.linear.z[j]) < 1e-3 * method.offset:
                return True
    return False
