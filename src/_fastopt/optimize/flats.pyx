"""Where the probe finds no curvature, Newton's step says nothing, so f itself must be followed.

Such a direction may lead off a saddle, along a level floor, or down an asymptote.
"""

from libc.math cimport fabs

from _fastopt.kernels.vector cimport dot, scale
from _fastopt.optimize.asymptote cimport is_asymptote
from _fastopt.optimize.method cimport MOVED
from _fastopt.optimize.state cimport EDGE
from _fastopt.optimize.tolerances cimport faint, has_vanished, negligible, progress
from _fastopt.optimize.values cimport UNDECIDED
from _fastopt.status cimport STALLED


cdef double* flattest(State state, Probe probe) noexcept nogil:
    cdef double slight = 1e-4 * progress(state) * probe.scales.resolution ** 2
    if state.objective.spacing:
        slight = max(slight, 100 * state.rounding())  # differences widen until f changes
    return probe.flattest if probe.least_curvature < slight else NULL


cdef bint has_flats(State state, Probe probe) noexcept nogil:
    return probe.escape != NULL or probe.untouched >= 0 or flattest(state, probe) != NULL


cdef int has_slid(State state, Probe probe, bint settled) except -1 nogil:
    cdef double* room = probe.residual
    cdef double* flat = flattest(state, probe)
    cdef double* step = NULL if settled else state.direction
    if settled and not (has_flats(state, probe) or has_vanished(state)):
        return False
    return (
        is_asymptote(state, step, room)
        or is_asymptote(state, flat, room)
        or is_asymptote(state, state.here.x, room)
        or is_asymptote(state, probe.axis(state, probe.untouched), room)
        or is_asymptote(state, probe.part_of_x(state, step), room)
        or is_asymptote(state, probe.part_of_x(state, flat), room)
    )


cdef int search_flats(State state, Probe probe, Wolfe wolfe, bint settled) except -1 nogil:
    cdef double* suspect = probe.escape or (NULL if settled or state.exact else state.work)
    cdef int outcome = try_along(state, probe, wolfe, probe.escape, probe.escape_curvature, 0)
    if probe.escape and outcome == UNDECIDED and state.met_edge:
        if -state.slope > negligible(state, 1e-12):
            state.reason = EDGE
            return STALLED

    # A variable that began at 0 may be far smaller than its units, and so have looked flat.
    cdef double* axis
    for _ in range(3):
        if suspect and outcome == UNDECIDED:
            axis = probe.axis(state, probe.take_axis(state, suspect))
            outcome = try_along(state, probe, wolfe, axis, 0, 0)
    if outcome == UNDECIDED:
        axis = probe.axis(state, probe.untouched)
        outcome = try_along(state, probe, wolfe, axis, 0, 10 * state.decrease)
    return outcome


cdef int try_along(
    State state, Probe probe, Wolfe wolfe, double* p, double curvature, double least
) except -1 nogil:
    """Search downhill along ±p for a gain of `least`."""
    if p == NULL:
        return UNDECIDED
    cdef double slope = dot(state.n, state.here.g, p)
    scale(state.n, -1.0 if slope > 0 else 1.0, p, p)
    state.direction = p
    state.slope = -fabs(slope)
    state.curvature = curvature
    state.step = 1e-2 / probe.scales.resolution
    cdef int outcome = wolfe.find(state)
    state.clear_proposal()
    # Along a level floor, rounding x alone changes f by a share of the walls' curvature.
    cdef double trifle = 100 * state.rounding() + 1e-14 * probe.stiffness
    if outcome == 0 and state.trial.f < state.here.f - max(least, trifle, faint(state)):
        return MOVED
    return UNDECIDED if outcome == 0 or outcome == STALLED else outcome
