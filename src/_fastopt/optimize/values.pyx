"""What values of f near the current point say, whatever the gradient says.

They show how noisy f is. They also show an inflection, which derivatives take for a minimum, and
a wrong gradient that vanishes where the true one does not.
"""

from libc.math cimport INFINITY, fabs, hypot, isfinite, ldexp

from _fastopt.kernels.vector cimport all_finite, max_abs
from _fastopt.optimize.method cimport AGAIN, MOVED
from _fastopt.optimize.scales cimport Scales, measure_scales, scatter, size_of, width_of
from _fastopt.optimize.state cimport WRONG_GRADIENT
from _fastopt.optimize.tolerances cimport has_vanished, negligible
from _fastopt.status cimport STALLED, UNBOUNDED

cdef enum:
    POINTS = 7  # in a table of differences
    NEARBY = 100  # widths, which is a change in the fifth digit


cdef int look_around(State state) except -1 nogil:
    cdef Scales scales = measure_scales(state)
    cdef double noise, drop
    cdef int outcome, side
    for side in range(3):
        if not place_nearby(state, &scales, side, NEARBY):
            continue
        outcome = state.evaluate(&state.trial)
        if outcome:
            return outcome
        drop = state.here.f - state.trial.f
        if drop > 100 * state.rounding():
            break
    else:
        return UNDECIDED

    outcome = measure_noise(state, 3, &noise) or visit(state, &scales, side, NEARBY)
    if outcome:
        return outcome
    if noise == INFINITY:
        noise = 0
    if drop <= 10 * noise or not foreseen_drop(state) > drop / 10:
        if state.objective.sharpen(noise):
            return refresh_gradient(state)
        if drop <= 10 * noise:
            return UNDECIDED
        state.reason = WRONG_GRADIENT
        return STALLED

    # Get well clear of the place where the derivatives vanish.
    cdef double widths = NEARBY, lowest = state.trial.f
    for _ in range(6):
        place_nearby(state, &scales, side, 10 * widths)
        if state.evaluate(&state.trial) or not state.trial.f < lowest:
            break
        widths, lowest = 10 * widths, state.trial.f
    outcome = visit(state, &scales, side, widths)
    return outcome or (MOVED if all_finite(state.n, state.trial.g) else STALLED)


cdef int visit(State state, Scales* scales, int side, double widths) except -1 nogil:
    place_nearby(state, scales, side, widths)
    return state.evaluate(&state.trial) or state.differentiate(&state.trial)


cdef int look_beyond(State state) except -1 nogil:
    """Far down an endless valley, rounding in the walls hides the slope of the floor."""
    cdef double last = state.here.f, drop = 100 * state.rounding()
    cdef int status, doublings
    cdef Py_ssize_t i
    if max_abs(state.n, state.here.x) < 1e4 * state.reach:
        return UNDECIDED
    for doublings in range(1, 6):
        for i in range(state.n):
            state.trial.x[i] = inside(state, i, ldexp(state.here.x[i], doublings))
        status = state.evaluate(&state.trial)
        if status or not last - state.trial.f > drop:
            return status or UNDECIDED
        last = state.trial.f
    return UNBOUNDED


cdef inline double inside(State state, Py_ssize_t i, double x) noexcept nogil:
    return min(max(x, state.lower[i]), state.upper[i]) if state.lower else x


cdef bint place_nearby(State state, Scales* scales, int side, double widths) noexcept nogil:
    """Move the trial point either way along a scattered line, or as side 2 along the step."""
    cdef double length = 0, move, width
    cdef Py_ssize_t i
    if side == 2:
        for i in range(state.n):
            width = width_of(state, scales, i)
            if width > 0:
                length = max(length, fabs(state.direction[i]) / width)
        if not 0 < length < NEARBY:
            return False
    for i in range(state.n):
        if side == 2:
            move = state.direction[i] / length
        else:
            move = (1 if side else -1) * scatter(i, 0) * width_of(state, scales, i)
        state.trial.x[i] = inside(state, i, state.here.x[i] + widths * move)
    return True


cdef double foreseen_drop(State state) noexcept nogil:
    """Return the most that the gradients at the two points let f fall between them."""
    cdef double near = 0, far = 0, move
    cdef Py_ssize_t i
    for i in range(state.n):
        move = state.trial.x[i] - state.here.x[i]
        near -= state.here.g[i] * move
        far -= state.trial.g[i] * move
    return max(near, far) if isfinite(far) else 0


cdef int measure_noise(State state, double spacing, double* noise) except -1 nogil:
    """At points close enough together, third differences of a smooth function vanish, while
    those of independent errors of variance σ² have variance 20 σ² (Moré and Wild).
    """
    cdef Scales scales = measure_scales(state)
    cdef double[POINTS] f
    cdef double third
    cdef int status, repeats, k
    noise[0] = 0
    f[0] = state.here.f
    for _ in range(5):
        repeats = 0
        for k in range(1, POINTS):
            place_scattered(state, &scales, k * spacing, POINTS * spacing)
            status = state.evaluate(&state.trial)
            if status or state.trial.f == INFINITY:
                return status
            f[k] = state.trial.f
            repeats += f[k] == f[k - 1]
        if 2 * repeats < POINTS or spacing * scales.resolution > 1e-4:
            break
        # f moves in steps, and these points have mostly stayed on one.
        spacing *= 100

    for k in range(3, POINTS):
        third = (f[k] - f[k - 3]) - 3 * (f[k - 1] - f[k - 2])
        noise[0] = hypot(noise[0], third)
    noise[0] /= (20.0 * (POINTS - 3)) ** 0.5
    # Roughness on this scale is the shape of f, and no excuse for anything.
    # A run that starts at a zero of f has seen no scale, hence the floor.
    if noise[0] > 1e-5 * max(max_abs(POINTS, &f[0]), state.first_f - state.here.f, 1e-7):
        noise[0] = INFINITY
    return 0


cdef void place_scattered(State state, Scales* scales, double step, double last) noexcept nogil:
    """Put the trial point `step` widths along a line that stays in the bounds up to `last`."""
    cdef double x, move
    cdef Py_ssize_t i
    for i in range(state.n):
        x = state.here.x[i]
        # Differences widen with the noise, so they must not space the points that measure it.
        move = min(width_of(state, scales, i), scales.resolution * size_of(state, scales, i))
        move *= scatter(i, 0)
        if state.lower:
            if not state.lower[i] <= x + last * move <= state.upper[i]:
                move = fabs(move) if state.upper[i] - x > x - state.lower[i] else -fabs(move)
            if not state.lower[i] <= x + last * move <= state.upper[i]:
                move = 0
        state.trial.x[i] = x + step * move


cdef int check_noise(State state) except -1 nogil:
    """Differences of an unnoticed noise look like a sharp minimum, wherever they are taken."""
    cdef double noise
    if not state.objective.spacing or has_vanished(state):
        return UNDECIDED
    cdef int outcome = measure_noise(state, 1e-3, &noise)
    if outcome or noise == INFINITY:
        return outcome or STALLED
    if noise <= max(4 * state.noise, negligible(state, 1e-13)):
        return UNDECIDED
    state.noise = noise
    return refresh_gradient(state) if state.objective.sharpen(noise) else UNDECIDED


cdef int refresh_gradient(State state) except -1 nogil:
    state.objective.njev += 1
    cdef int status = state.objective.gradient(state.here.x, state.here.f, state.trial.g)
    if status:
        return status
    if all_finite(state.n, state.trial.g):
        state.here.g, state.trial.g = state.trial.g, state.here.g
        state.here.squares = -1
        state.version += 1
    return AGAIN
