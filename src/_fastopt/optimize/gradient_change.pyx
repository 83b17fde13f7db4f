"""H p ≈ g(x + p) − g(x), from points that stay inside the bounds and the function's domain."""

from libc.math cimport INFINITY

from _fastopt.kernels.vector cimport add_scaled, combine, dot, scale
from _fastopt.status cimport STALLED


cdef int gradient_change(
    State state, const double* p, bint near_bounds, double* change
) except -1 nogil:
    cdef double share = 1
    cdef int status
    for _ in range(4):
        status = difference(state, share, p, near_bounds, change)
        if status == STALLED:
            status = difference(state, -share, p, near_bounds, change)
        if status and status != STALLED:
            break
        if not status and not is_past_parabola(state, share * share * dot(state.n, p, change)):
            break
        share /= 100
    return status


cdef int difference(
    State state, double share, const double* p, bint near_bounds, double* change
) except -1 nogil:
    """Difference along share · p. Variables that a bound blocks go the other way, afterwards."""
    cdef Py_ssize_t n = state.n
    cdef bint any_blocked = False
    if near_bounds:
        any_blocked = place_part(state, share, p, False)
    else:
        combine(n, share, p, 1.0, state.here.x, state.trial.x)
    cdef int status = subtract_gradient(state)
    if status:
        return status
    scale(n, 1 / share, state.trial.g, change)
    if any_blocked:
        place_part(state, share, p, True)
        status = subtract_gradient(state)
        add_scaled(n, -1 / share, state.trial.g, change)
    return status


cdef bint place_part(State state, double share, const double* p, bint blocked) noexcept nogil:
    """Move the blocked variables backwards, or the others forwards. Return whether any is."""
    cdef bint is_blocked, any_blocked = False
    cdef double x, move
    cdef Py_ssize_t i
    for i in range(state.n):
        x, move = state.here.x[i], share * p[i]
        is_blocked = not state.lower[i] <= x + move <= state.upper[i]
        any_blocked |= is_blocked
        if is_blocked == blocked:
            x = min(max(x - move, state.lower[i]), state.upper[i]) if blocked else x + move
        state.trial.x[i] = x
    return any_blocked


cdef int subtract_gradient(State state) except -1 nogil:
    """Evaluate the trial point, and leave in its g the change from here."""
    cdef int status = state.evaluate(&state.trial)
    if status or state.trial.f == INFINITY:
        return status or STALLED
    status = state.differentiate(&state.trial)
    if status or not state.has_finite_gradient(&state.trial):
        return status or STALLED
    add_scaled(state.n, -1.0, state.here.g, state.trial.g)
    return 0


cdef bint is_past_parabola(State state, double curvature) noexcept nogil:
    """Whether f climbs to the trial point far faster than a parabola would.

    That is so when x is a large offset from a narrow minimum, and curvature is then overstated.
    """
    cdef double tangent = 0
    cdef Py_ssize_t i
    if curvature <= max(1e3 * state.rounding(), 1e-9 * (state.first_f - state.here.f)):
        return False
    for i in range(state.n):
        tangent += state.here.g[i] * (state.trial.x[i] - state.here.x[i])
    return state.trial.f - state.here.f - tangent < 0.35 * curvature
