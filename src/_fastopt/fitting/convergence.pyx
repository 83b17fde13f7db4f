"""When a least squares fit has converged, and what to try before saying that it has not.

A fit that stalls or crawls gets, in turn: central differences, a measurement of its noise, a look
for a kink, the true Hessian, and probes of the parameters that seem to have no effect.
"""

from libc.math cimport INFINITY

from _fastopt.fitting.criteria cimport (
    forward_will_do,
    has_vanished,
    is_accurate,
    is_near_noise,
    is_one_step_short,
    is_short,
    nears_asymptote,
)
from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.fitting.noise cimport measure_noise
from _fastopt.fitting.probe cimport has_kink, probe_dependent, probe_faint
from _fastopt.fitting.squares cimport SumOfSquares
from _fastopt.optimize.method cimport AGAIN, ARRIVED, Rule
from _fastopt.optimize.state cimport EDGE, ROUNDING, WRONG_GRADIENT, State
from _fastopt.status cimport CONVERGED, STALLED


cdef class RelativeOffset(Rule):
    cdef LevenbergMarquardt method
    cdef SumOfSquares squares
    cdef double last_offset  # infinite if it cannot be compared
    cdef bint last_sharp  # it came from central differences or better
    cdef bint adequate  # this Jacobian is accurate enough to end on
    cdef Py_ssize_t slow  # iterations in a row that gained little on the offset
    cdef Py_ssize_t noise_at, curvature_at  # the iterations at which these were last measured

    def __init__(self, LevenbergMarquardt method not None):
        self.method = method
        self.squares = method.squares

    cdef void reset(self, State state) noexcept nogil:
        self.forget()
        self.noise_at = self.curvature_at = -1

    cdef void learn(self, State state) noexcept nogil:
        self.slow = self.slow + 1 if self.rate() > 0.3 and self.method.offset < 0.1 else 0
        self.last_offset = self.method.offset
        self.last_sharp = self.method.sharp

    cdef bint is_due(self, State state) noexcept nogil:
        cdef double rate = self.rate()
        self.adequate = self.method.sharp or forward_will_do(self.method, state)
        if is_accurate(self.method, state):
            return True
        if self.adequate and is_one_step_short(self.method, state, rate):
            return True
        if self.is_stuck() or self.is_slow(state) or self.suspects_noise(state):
            return True
        if self.method.dependent and not self.method.sharp:
            return True
        # Have the next Jacobian made accurately if it may be the last.
        if rate and not self.adequate:
            if is_short(state, rate * max(rate, 0.05)) or self.method.offset * rate < 3e-8:
                self.squares.sharpen(0)
        return False

    cdef int review(self, State state, bint stalled) except -1 nogil:
        cdef double epsilon = self.squares.base.epsilon
        cdef bint met_edge = state.met_edge
        cdef Py_ssize_t j
        cdef int status
        if self.adequate and not (stalled or self.method.curved or self.method.dependent):
            if is_accurate(self.method, state):
                return self.conclude(state)
            if is_one_step_short(self.method, state, self.rate()):
                return self.arrive(state)
        if not self.method.sharp:
            return self.differentiate_again(state, stalled)

        if self.suspects_noise(state) or (stalled and self.noise_at < state.nit):
            self.noise_at = state.nit
            status = measure_noise(self.squares, state.here.x, state.trial.x)
            if status or self.squares.base.epsilon > epsilon:
                return status or self.differentiate_again(state, True)
            if not stalled:
                return AGAIN

        if stalled or self.method.curved:
            # Only one is held: two could be the two sides of a slanting ridge, which is no minimum.
            for j in range(state.n if self.method.kink < 0 else 0):
                if has_kink(self.method, state, j):
                    return self.hold(j)
            self.method.propose(state)  # the search and the probes have overwritten the step
        if is_accurate(self.method, state):
            return self.conclude(state)

        status = self.review_curvature(state, stalled)
        if status == STALLED and met_edge:
            state.reason = EDGE
        elif status == STALLED and self.squares.residuals.has_jacobian:
            state.reason = WRONG_GRADIENT
        return status

    cdef int review_curvature(self, State state, bint stalled) except -1 nogil:
        """Decide whether rounding is what holds the run up, or a poor Hessian."""
        cdef double offset = self.method.offset
        cdef bint fresh = self.curvature_at == state.nit
        cdef bint unseen = offset * offset <= 4 * self.squares.blur()
        cdef bint vague = offset <= 3 * self.method.doubt or is_near_noise(self.method, 30)
        cdef int status
        if self.method.curved and not fresh:
            self.method.curved = False
            self.forget()
            return AGAIN
        if (unseen and (vague or fresh)) or (stalled and vague and offset < 1e-4):
            status = self.conclude(state)
            if status == CONVERGED:
                state.reason = ROUNDING
            return status
        if fresh:
            return probe_faint(self.method, state)
        self.curvature_at = state.nit
        self.forget()
        if stalled:
            self.method.restart()
        return self.method.measure_curvature(state) or AGAIN

    cdef int conclude(self, State state) except -1 nogil:
        """Accept a stationary point, unless it is a saddle or lies on a plateau."""
        if self.method.kink >= 0:
            if not has_kink(self.method, state, self.method.kink):
                return self.hold(-1)
            self.method.propose(state)
        if self.method.curved and nears_asymptote(self.method, state):
            return probe_faint(self.method, state)
        if not self.method.dependent or has_vanished(state):
            return CONVERGED
        if self.squares.magnitude <= 10 * self.squares.base.noise:
            return CONVERGED
        if self.method.curved:
            self.method.curved = False
            self.method.propose(state)
        return probe_dependent(self.method, state)

    cdef int arrive(self, State state) except -1 nogil:
        """Take the last step, and keep the Jacobian."""
        cdef Py_ssize_t j
        for j in range(state.n):
            state.trial.x[j] = state.here.x[j] + state.direction[j]
        cdef int status = state.evaluate(&state.trial)
        if status or self.squares.gain() < -self.squares.blur():
            return status or CONVERGED
        self.squares.arrive(state.trial.g)
        return ARRIVED

    cdef int hold(self, Py_ssize_t kink) noexcept nogil:
        self.method.kink = kink
        self.method.curved = False
        self.method.restart()
        self.forget()
        return AGAIN

    cdef int differentiate_again(self, State state, bint afresh) except -1 nogil:
        """Go on from this point with a better Jacobian, and if `afresh` with a new radius."""
        if afresh:
            self.method.restart()
        self.last_offset = INFINITY
        self.squares.sharpen(0)
        self.squares.njev += 1
        return self.squares.linearize(state.here.x, state.here.g) or AGAIN

    cdef void forget(self) noexcept nogil:
        self.last_offset = INFINITY
        self.slow = 0

    cdef double rate(self) noexcept nogil:
        """The share of the last offset that remains, or 0 if that is not known."""
        return self.method.offset / self.last_offset

    cdef bint is_stuck(self) noexcept nogil:
        """Whether the cost can no longer judge the steps, and they have stopped shrinking."""
        if self.rate() < 0.7 or self.last_sharp != self.method.sharp:
            return False
        return self.method.offset ** 2 <= self.squares.blur()

    cdef bint is_slow(self, State state) noexcept nogil:
        """Whether the end is approached at a poor linear rate, or the run has grown long."""
        return self.slow > state.n + 2 or state.nit >= 2 * max(self.curvature_at, 16 + state.n)

    cdef bint suspects_noise(self, State state) noexcept nogil:
        """Noise spoils differences, which shows as lost columns or a long run."""
        if self.squares.residuals.has_jacobian or state.nit <= 2 * self.noise_at:
            return False
        return state.nit >= 16 or (self.method.dependent and state.n <= self.squares.m)
