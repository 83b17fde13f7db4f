"""The searches that only shorten a step, or take it as it is."""

from libc.math cimport INFINITY, fabs, isfinite, pow

from _fastopt.kernels.vector cimport all_finite, dot
from _fastopt.optimize.state cimport BAD_STEP, State
from _fastopt.status cimport NOT_FINITE, STALLED


cdef class Fixed(Search):
    """Take `factor` times the proposed step, whatever f does."""

    def __init__(self, double factor=1):
        self.fixed = True
        self.factor = factor

    cdef int find(self, State state) except -1 nogil:
        state.move(self.factor * state.step)
        if state.distance == 0:
            return STALLED
        cdef int status = 0
        state.trial.f = INFINITY
        if isfinite(state.distance):
            if state.defer():
                state.trial.f = state.origin.f
                return 0
            status = state.evaluate(&state.trial)
        if status:
            return status
        if state.trial.f < INFINITY:
            status = state.differentiate(&state.trial) or state.gradient_squares(&state.trial)
            if status or isfinite(state.trial.squares) or all_finite(state.n, state.trial.g):
                return status
        state.reason = BAD_STEP
        return NOT_FINITE


cdef class Backtracking(Search):
    """Shorten the step t until φ(t) ≤ φ(0) + ½ t φ′(0), and leave it in state.step.

    Along the gradient, every t ≤ 1/L passes, and this is the inequality on which the rates of
    gradient descent and of Nesterov's method rest. On a parabola it says φ′(t) ≤ 0, which is the
    test when the change in f is lost in its noise.
    """

    def __init__(self, int max_trials=30):
        self.max_trials = max_trials

    cdef int find(self, State state) except -1 nogil:
        cdef double allowance = state.allowance(), rise, slope, fraction
        cdef bint noisy
        cdef int status, cuts
        for cuts in range(self.max_trials):
            status = state.place(state.step)
            if status or state.distance == 0:
                return status or STALLED
            rise = state.trial.f - state.origin.f
            noisy = -state.expected < 4 * allowance
            if rise <= (allowance if noisy else state.expected / 2):
                if not noisy and state.defer():
                    return 0
                status = state.differentiate(&state.trial) or state.gradient_squares(&state.trial)
                if status or (isfinite(state.trial.squares) and not noisy):
                    return status
                slope = dot(state.n, state.trial.g, state.direction)
                # A step cut so far that the slope has not changed proves nothing.
                if 0 <= slope / state.slope < (0.99 if cuts else INFINITY):
                    return 0

            fraction = 0.5 if noisy else fabs(state.expected) / (2 * (rise - state.expected))
            state.step *= min(0.5, max(fraction, pow(0.5, cuts + 1)))
        return STALLED
