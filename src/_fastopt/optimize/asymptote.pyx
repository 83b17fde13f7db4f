"""Tell an asymptote, such as that of exp(−x), from a flat floor, such as that of max(0, 1 − x)².

Once f has underflowed, both are level ahead and rise behind. They differ in how they rise. Find
where f stands h, h r, h r², ... above the level. If it meets a floor like the p-th power of the
distance, each gap between those points is r^(1/p) times the one below. On an exponential tail
the gaps are equal, and on a slower one they shrink.
"""

from libc.math cimport INFINITY, NAN, cbrt, fabs, isfinite, pow

from _fastopt.optimize.scales cimport Scales, measure_scales, size_of
from _fastopt.optimize.tolerances cimport progress

cdef double HIGHEST_POWER = 12  # with which f may meet a floor


cdef int is_asymptote(State state, const double* p, double* room) except -1 nogil:
    cdef double lowest = max(1e-13 * progress(state), 30 * state.rounding())
    cdef double ratio = min(100.0, cbrt(1e-2 * (state.first_f - state.here.f) / lowest))
    if p == NULL or not (lowest > 0 and ratio > 3):
        return False
    cdef Py_ssize_t lead = aim(state, p, room)
    if lead < 0:
        return False

    cdef bint met_edge = state.met_edge, found = False
    cdef int side
    for side in range(-1, 2, 2):
        if not (found or meets_bound(state, lead, -side * room[lead])):
            found = has_tail(state, room, side, lowest, ratio)
    state.met_edge = met_edge
    return found


cdef Py_ssize_t aim(State state, const double* p, double* line) noexcept nogil:
    """Scale p so that it takes its leading variable to 0, and return that variable, or −1."""
    cdef Scales scales = measure_scales(state)
    cdef Py_ssize_t i, lead = -1
    cdef double share, largest = 0
    for i in range(state.n):
        share = fabs(p[i]) / size_of(state, &scales, i)
        if largest < share < INFINITY:
            largest, lead = share, i
    if lead < 0:
        return lead
    cdef double length = state.here.x[lead] or size_of(state, &scales, lead), leading = p[lead]
    for i in range(state.n):
        # A trace of another variable is an error in p, and would climb the walls of the valley.
        share = fabs(p[i]) / size_of(state, &scales, i)
        line[i] = p[i] / leading * length if share > 1e-6 * largest else 0
    return lead


cdef bint meets_bound(State state, Py_ssize_t i, double heading) noexcept nogil:
    """A bound ends the descent, so there is a minimum, as low as the plateau."""
    return state.lower != NULL and isfinite(state.upper[i] if heading > 0 else state.lower[i])


cdef int has_tail(
    State state, const double* line, double back, double lowest, double ratio
) except -1 nogil:
    """Whether f is level along −back · line, and rises like a tail along back · line."""
    cdef double ahead
    for _ in range(6):
        ahead = height(state, line, -back)
        if not ahead < lowest:
            return False
        # A fall that goes on may yet end in a distant minimum.
        if ahead < -lowest and not height(state, line, -8 * back) < ahead / 2:
            return False
        # Heights are taken from here, so they must dwarf what f has yet to fall.
        lowest = max(lowest, -10 * ahead)
        if height(state, line, back) >= lowest * ratio ** 3:
            break
        back *= 4
    else:
        return False

    # Two comparisons of gaps, as a second wall beyond a floor's edge can spoil one.
    cdef double step = back, last, gap = 0
    cdef int k
    for k in range(4):
        last, step = step, crossing(state, line, step, lowest * pow(ratio, 3 - k))
        if k > 1 and not gap < pow(ratio, 1 / HIGHEST_POWER) * fabs(last - step):
            return False
        gap = fabs(last - step)
    return True


cdef double crossing(State state, const double* line, double far, double level) except? -1 nogil:
    """Return a step short of `far` at which f stands about `level` higher, or NaN."""
    cdef double near = 0, step, rise
    for _ in range(60 if isfinite(far) else 0):
        step = (near + far) / 2
        rise = height(state, line, step)
        if fabs(rise - level) < 0.02 * level:
            return step
        if rise < level:
            near = step
        else:
            far = step
    return NAN


cdef double height(State state, const double* line, double step) except? -1 nogil:
    cdef Py_ssize_t i
    cdef double x
    for i in range(state.n):
        x = state.here.x[i] + step * line[i]
        state.trial.x[i] = min(max(x, state.lower[i]), state.upper[i]) if state.lower else x
    return NAN if state.evaluate(&state.trial) else state.trial.f - state.here.f
