"""Differences round a kink off, and so can make a minimum out of any point along it.

The bend f(x + t) − 2 f(x) + f(x − t) grows like t² where f is smooth, and like t across a kink.
A kink in one variable alone, as in |xᵢ|, misleads no difference in another. One that couples
variables does, and shows as a change in the bend when some of them are reversed.
"""

from libc.math cimport NAN, fabs

from _fastopt.optimize.scales cimport Scales, measure_scales, scatter, size_of
from _fastopt.optimize.tolerances cimport progress

cdef double WIDER = 8  # the second t, as a multiple of the first


cdef int is_on_kink(State state) except -1 nogil:
    # A sum of absolute values that has all but vanished has nowhere left to go.
    if not state.objective.spacing or state.n < 2 or 0 <= state.here.f < 1e-9 * progress(state):
        return False
    cdef Scales scales = measure_scales(state)
    cdef double share = 1e-4
    cdef Py_ssize_t i, reverse = 1
    # The kink lies within the shortest difference, so t reaches well beyond that.
    for i in range(state.n):
        if state.objective.spacing[i] > 0:
            share = min(share, 100 * state.objective.spacing[i] / size_of(state, &scales, i))

    cdef double near = bend(state, &scales, share, 0)
    cdef double far = bend(state, &scales, WIDER * share, 0)
    if not grows_linearly(state, near, far):
        return False
    # Any two variables differ in some bit of their indices.
    while reverse < state.n:
        if grows_linearly(
            state,
            near - bend(state, &scales, share, reverse),
            far - bend(state, &scales, WIDER * share, reverse),
        ):
            return True
        reverse *= 2
    return False


cdef bint grows_linearly(State state, double near, double far) noexcept nogil:
    return not (fabs(near) <= 1e3 * state.rounding() or fabs(far) >= 3 * WIDER * fabs(near))


cdef double bend(State state, Scales* scales, double share, Py_ssize_t reverse) except? -1 nogil:
    """Move each variable by about this share, backwards if its index has the bit `reverse`."""
    cdef double total = 0, x, move
    cdef Py_ssize_t i
    cdef int side
    for side in range(-1, 2, 2):
        for i in range(state.n):
            x, move = state.here.x[i], share * size_of(state, scales, i)
            if state.lower and not state.lower[i] <= x - move <= x + move <= state.upper[i]:
                move = 0
            state.trial.x[i] = x + (-side if i & reverse else side) * scatter(i, 0) * move
        if state.evaluate(&state.trial):
            return NAN
        total += state.trial.f - state.here.f
    return total if total < 1e300 else 0
