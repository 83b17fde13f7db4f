"""How small a step, or a fall in f, must be to count as nothing.

A far start makes any share of the progress meaningless, so each such share is capped. The caps are
not scale-free, but can only prolong a run.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from _fastopt.optimize.scales cimport is_short
from _fastopt.optimize.state cimport State


cdef inline double progress(State state) noexcept nogil:
    return min(state.first_f - state.here.f, max(100 * fabs(state.here.f), 1e4))


cdef inline double negligible(State state, double share) noexcept nogil:
    """Return a change in f that is this share of the progress, or else well above rounding."""
    return max(share * progress(state), 1e3 * DBL_EPSILON * fabs(state.here.f), state.rounding())


cdef inline bint is_settled(State state, double share) noexcept nogil:
    """Whether the step is this share of x, and promises its square as a share of the progress."""
    if state.single and state.nit > 2:
        share = min(100 * share, 1e-2)
    if not state.decrease <= max(share * share * progress(state), state.rounding()):
        return state.exact and is_short(state, 1e-14)
    return is_short(state, share)


cdef inline bint is_exhausted(State state) noexcept nogil:
    """Whether rounding, in f or in x, explains why the Newton step did not lower f."""
    cdef double trifle = 1e-10 * min(fabs(state.here.f), state.first_f - state.here.f)
    return state.decrease <= max(30 * state.rounding(), trifle) or is_short(state, 1e-11)


# At a singular minimum where f is 0, steps stay long and rounding never intervenes. The tests below
# end such runs.


cdef inline double faint(State state) noexcept nogil:
    """Return a decrease too small to pursue once three reviews in a row have promised no more."""
    return 1e-18 * min(state.first_f - state.here.f, 1.0)


cdef inline bint has_vanished(State state) noexcept nogil:
    """Whether f is as good as 0, where differences may straddle the edge of a flat floor."""
    return state.objective.spacing != NULL and 0 <= state.here.f < faint(state)


cdef inline bint promises_little(State state) noexcept nogil:
    return state.decrease <= faint(state) or has_vanished(state)


cdef inline bint is_crawling(State state) noexcept nogil:
    """Whether f has all but vanished in a valley so curved that even Newton's steps gain little."""
    cdef double f = state.here.f
    return state.nit > 500 and 2 * state.decrease < f < min(1e-7, 1e-12 * state.first_f)
