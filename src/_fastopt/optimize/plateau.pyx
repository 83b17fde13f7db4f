"""A start where f is level, often because it has underflowed, says nothing of where its minimum is.

Follow rays from x until f changes. A fall is the way on. A rise shows a floor or an asymptote.
If no ray shows either, nothing is known, and the run fails.
"""

from libc.math cimport INFINITY, fabs, pow

from _fastopt.optimize.asymptote cimport height, is_asymptote
from _fastopt.optimize.method cimport MOVED
from _fastopt.optimize.scales cimport Scales, measure_scales, scatter, size_of
from _fastopt.optimize.state cimport FAINT, LEVEL
from _fastopt.optimize.values cimport UNDECIDED
from _fastopt.status cimport MAX_EVALUATIONS, STALLED, UNBOUNDED

cdef enum:
    AXES = 16  # the most that get a ray of their own
    SCATTERED = 4
    # A ray is tried at 2^(k/2) times the size of x. A well is missed only if it is narrower than
    # a third of its distance.
    NEAREST = -20
    FARTHEST = 20


cdef int leave_plateau(State state, double* room) except -1 nogil:
    if state.first_f - state.here.f > 100 * state.rounding():
        return UNDECIDED
    cdef Py_ssize_t line, axes = min(state.n, AXES)
    cdef double step, rise
    cdef int side, walls = 0
    if not aim(state, axes, axes, room):
        return UNDECIDED  # no variable is free
    for side in range(-1, 2, 2):
        if height(state, room, side * 1e-3) > 100 * state.rounding():
            return UNDECIDED  # the run began at a minimum

    for line in range(-1, axes + SCATTERED):
        if not aim(state, line, axes, room):
            continue
        for side in range(-1, 2, 2):
            rise = first_change(state, room, side, &step)
            if rise != rise:
                return MAX_EVALUATIONS
            if rise < 0:
                return descend(state, room, step, rise)
            walls += rise > 0
    if walls:
        return UNBOUNDED if began_on_asymptote(state, room) else UNDECIDED
    state.reason = LEVEL
    return STALLED


cdef bint aim(State state, Py_ssize_t line, Py_ssize_t axes, double* out) noexcept nogil:
    """Line −1 runs through the origin; then come the axes. Return whether anything moves."""
    cdef Scales scales = measure_scales(state)
    cdef bint moves = False
    cdef Py_ssize_t i
    for i in range(state.n):
        if state.lower and state.lower[i] == state.upper[i]:
            out[i] = 0
        elif line < 0:
            out[i] = state.here.x[i]
        elif line < axes:
            out[i] = size_of(state, &scales, i) if i == line else 0
        else:
            out[i] = size_of(state, &scales, i) * scatter(i, line)
        moves |= out[i] != 0
    return moves


cdef double first_change(State state, const double* line, int side, double* step) except? -1 nogil:
    """Return the first change in f along the ray, or 0; or NaN if the budget runs out."""
    cdef double rise
    cdef int k
    for k in range(NEAREST, FARTHEST + 1):
        step[0] = side * pow(2, k / 2.0)
        rise = height(state, line, step[0])
        if not fabs(rise) <= 100 * state.rounding():
            return 0 if rise == INFINITY else rise
    return 0


cdef int descend(State state, const double* line, double step, double rise) except -1 nogil:
    """Go on along the ray while f falls, to get clear of the underflow."""
    cdef double further
    for _ in range(40):
        further = height(state, line, 1.1 * step)
        if not further < rise:
            break
        step, rise = 1.1 * step, further
    if not height(state, line, step) < INFINITY:
        return MAX_EVALUATIONS
    cdef int status = state.differentiate(&state.trial)
    return status or (MOVED if state.has_finite_gradient(&state.trial) else STALLED)


cdef int began_on_asymptote(State state, double* room) except -1 nogil:
    """Judge x as if the run had come from the origin."""
    cdef double first_f = state.first_f, rise = height(state, state.here.x, -1)
    if not 0 < rise < INFINITY:
        return False
    state.first_f = state.here.f + rise
    cdef bint found = is_asymptote(state, state.here.x, room)
    state.first_f = first_f
    if found:
        state.reason = FAINT
    return found


cdef int is_level(State state) except -1 nogil:
    return height(state, state.direction, 1) == 0 and height(state, state.direction, 0.3) == 0
