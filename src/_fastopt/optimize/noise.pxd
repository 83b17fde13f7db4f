"""The noise in f, from a table of differences (Moré and Wild, "Estimating computational noise").

At points close enough together, third differences of a smooth function vanish, while those of
independent errors of variance σ² have variance 20 σ².
"""

from libc.math cimport INFINITY, fabs, hypot

from _fastopt.optimize.scales cimport Scales, measure_scales, scatter, width_of
from _fastopt.optimize.state cimport State

cdef enum:
    POINTS = 7


cdef inline int measure_noise(State state, double spacing, double* noise) except -1 nogil:
    """Estimate it from values `spacing` widths apart. Return 0, or a Status."""
    cdef Scales scales = measure_scales(state)
    cdef double[POINTS] f
    cdef double third
    cdef int status, repeats, k
    noise[0] = 0
    f[0] = state.here.f
    for _ in range(3):
        repeats = 0
        for k in range(1, POINTS):
            place_scattered(state, &scales, k * spacing, POINTS * spacing)
            status = state.evaluate(&state.trial)
            if status or state.trial.f == INFINITY:
                return status
            f[k] = state.trial.f
            repeats += f[k] == f[k - 1]
        if 2 * repeats < POINTS:
            break
        # f moves in steps, and these points have mostly stayed on one.
        spacing *= 100

    for k in range(3, POINTS):
        third = (f[k] - f[k - 3]) - 3 * (f[k - 1] - f[k - 2])
        noise[0] = hypot(noise[0], third)
    noise[0] /= (20.0 * (POINTS - 3)) ** 0.5
    return 0


cdef inline void place_scattered(State state, Scales* scales, double step, double last) noexcept nogil:
    """Put the trial point `step` widths along a line that stays in the bounds up to `last`."""
    cdef double x, move
    cdef Py_ssize_t i
    for i in range(state.n):
        x = state.here.x[i]
        move = scatter(i, 0) * width_of(state, scales, i)
        if state.lower:
            if not state.lower[i] <= x + last * move <= state.upper[i]:
                move = fabs(move) if state.upper[i] - x > x - state.lower[i] else -fabs(move)
            if not state.lower[i] <= x + last * move <= state.upper[i]:
                move = 0
        state.trial.x[i] = x + step * move
