"""When a least squares fit has converged.

The test is on the relative offset |Qᵀr| / |r| (Bates and Watts): the share of the residuals that
the Jacobian could still explain. It is the step in units of standard errors, so it has no units.
"""

from libc.math cimport INFINITY, fabs

from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.fitting.losses cimport LINEAR
from _fastopt.fitting.noise cimport measure_noise
from _fastopt.fitting.probe cimport has_kink, probe_dependent, probe_faint
from _fastopt.fitting.squares cimport SumOfSquares
from _fastopt.optimize.method cimport AGAIN, ARRIVED, Rule
from _fastopt.optimize.state cimport EDGE, PLAIN, ROUNDING, WRONG_GRADIENT, State
from _fastopt.status cimport CONVERGED, STALLED

# Seven digits of each parameter, even where each step covers only half of what remains.
cdef double STEP_TOLERANCE = 3e-8


cdef class RelativeOffset(Rule):
    cdef LevenbergMarquardt method
    cdef SumOfSquares squares
    cdef double last_offset
    cdef bint adequate  # the Jacobian is accurate enough to end on
    cdef bint last_sharp  # it came from an accurate Jacobian
    cdef Py_ssize_t slow  # iterations in a row that gained little on the offset
    cdef Py_ssize_t noise_at, curvature_at  # the iterations at which these were last measured

    def __init__(self, LevenbergMarquardt method not None):
        self.method = method
        self.squares = method.squares

    cdef void reset(self, State state) noexcept nogil:
        self.last_offset = INFINITY
        self.last_sharp = False
        self.slow = 0
        self.noise_at = self.curvature_at = -1

    cdef void learn(self, State state) noexcept nogil:
        cdef double offset = self.method.offset
        self.slow = self.slow + 1 if 0.3 * self.last_offset < offset < 0.1 else 0
        self.last_offset = offset
        self.last_sharp = self.method.sharp

    cdef bint is_due(self, State state) noexcept nogil:
        self.adequate = self.method.sharp or self.forward_will_do(state)
        if self.is_accurate(state) or self.is_one_step_short(state):
            return True
        if self.is_stuck() or self.is_slow(state):
            return True
        if self.suspects_noise(state) or (self.method.dependent and not self.method.sharp):
            return True
        # Have the next Jacobian made accurately if it may be the last.
        cdef double rate = self.method.offset / self.last_offset
        cdef double error = relative_step(state) * rate * max(rate, 0.05)
        if not self.adequate and rate and (error < STEP_TOLERANCE or self.method.offset * rate < 3e-8):
            self.squares.sharpen(0)
        return False

    cdef int review(self, State state, bint stalled) except -1 nogil:
        cdef double epsilon = self.squares.base.epsilon
        cdef int status
        if self.adequate and not (stalled or self.method.dependent):
            if self.is_accurate(state):
                return self.conclude(state, False)
            if self.is_one_step_short(state):
                return self.arrive(state)
        if not self.method.sharp:
            return self.again(state, stalled)
        if self.suspects_noise(state) or (stalled and self.noise_at < state.nit):
            self.noise_at = state.nit
            status = measure_noise(self.squares, state.here.x, state.trial.x)
            if status or self.squares.base.epsilon > epsilon:
                return status or self.again(state, True)
            if not stalled:
                return AGAIN
        if self.is_accurate(state):
            return self.conclude(state, stalled)

        cdef bint fresh = self.curvature_at == state.nit
        cdef double offset = self.method.offset
        cdef bint unseen = offset * offset <= 4 * self.squares.blur()
        cdef bint vague = offset <= 3 * self.method.doubt or self.is_near_noise(30)
        if self.method.curved and not fresh:
            self.method.curved = False
            self.last_offset = INFINITY
            self.slow = 0
            return AGAIN
        if (unseen and (vague or fresh)) or (stalled and vague and offset < 1e-4):
            state.reason = ROUNDING
            return self.conclude(state, stalled)
        if not fresh:
            self.curvature_at = state.nit
            self.last_offset = INFINITY
            self.slow = 0
            if stalled:
                self.method.restart()
            return self.method.measure_curvature(state) or AGAIN
        return self.give_up(state)

    cdef int give_up(self, State state) except -1 nogil:
        """End a stalled run, unless a kink or a plateau explains the stall."""
        cdef bint met_edge = state.met_edge
        cdef Py_ssize_t j
        # Only one is held: two could be the two sides of a slanting ridge, which is no minimum.
        for j in range(state.n if self.method.kink < 0 else 0):
            if has_kink(self.method, state, j):
                return self.hold(j)
        cdef int status = probe_faint(self.method, state)
        if status == STALLED and met_edge:
            state.reason = EDGE
        elif status == STALLED and self.squares.residuals.has_jacobian:
            state.reason = WRONG_GRADIENT
        return status

    cdef int arrive(self, State state) except -1 nogil:
        """Take the last step, and keep the Jacobian."""
        cdef Py_ssize_t j
        for j in range(state.n):
            state.trial.x[j] = state.here.x[j] + state.direction[j]
        cdef int status = state.evaluate(&state.trial)
        if status:
            return status
        if self.squares.gain() < -self.squares.blur():
            return CONVERGED
        self.squares.arrive(state.trial.g)
        return ARRIVED

    cdef int hold(self, Py_ssize_t kink) noexcept nogil:
        self.method.kink = kink
        self.method.curved = False
        self.method.restart()
        self.last_offset = INFINITY
        return AGAIN

    cdef int again(self, State state, bint afresh) except -1 nogil:
        """Go on from this point with a better Jacobian, and if `afresh` with a new radius."""
        if afresh:
            self.method.restart()
        self.last_offset = INFINITY
        self.squares.sharpen(0)
        self.squares.njev += 1
        return self.squares.linearize(state.here.x, state.here.g) or AGAIN

    cdef bint suspects_noise(self, State state) noexcept nogil:
        """Noise spoils differences, which shows as lost columns or a long run. Look ever less often."""
        if self.squares.residuals.has_jacobian or state.nit <= 2 * self.noise_at:
            return False
        return state.nit >= 16 or (self.method.dependent and state.n <= self.squares.m)

    cdef int conclude(self, State state, bint stalled) except -1 nogil:
        """Accept a stationary point, unless it is a saddle or lies on a plateau."""
        cdef int status
        cdef Py_ssize_t j
        if self.method.kink >= 0 and not has_kink(self.method, state, self.method.kink):
            return self.hold(-1)
        if stalled or self.method.kink >= 0:
            self.method.propose(state)  # the undamped step has been overwritten
        if self.method.curved:
            # On the way to an asymptote the cost settles, but Newton's steps do not shrink.
            for j in range(state.n):
                if fabs(state.direction[j]) > 1e-3 * max(fabs(state.here.x[j]), state.peak[j]):
                    if fabs(self.method.linear.z[j]) < 1e-3 * self.method.offset:
                        state.reason = PLAIN
                        return probe_faint(self.method, state)
        if self.method.dependent and self.squares.magnitude > 10 * self.squares.base.noise:
            if self.method.curved:
                self.method.curved = False
                self.method.propose(state)
            status = probe_dependent(self.method, state)
            if status != CONVERGED:
                state.reason = PLAIN
            return status
        return CONVERGED

    cdef bint is_near_noise(self, double factor) noexcept nogil:
        """Whether what the step would remove from r is within a factor of r's rounding errors."""
        return self.method.offset * self.squares.base.size <= factor * self.squares.base.noise

    cdef bint forward_will_do(self, State state) noexcept nogil:
        """Whether the errors of forward differences leave each parameter its digits.

        They tilt the gradient by `doubt`, which moves a parameter by that share of |r| over the
        part of its column that the others cannot make.
        """
        cdef Py_ssize_t n = state.n, j
        cdef double effect, pivot
        if self.method.dependent:
            return False
        for j in range(n):
            effect = self.squares.about[j].norm * fabs(state.here.x[j]) / self.squares.base.size
            pivot = fabs(self.method.linear.reduced[j * (n + 1) + j])
            # A parameter with a large effect is an offset, for which a relative step is long.
            if effect > 1e3 or self.method.doubt > 1e-6 * effect * pivot:
                return False
        return self.method.doubt < 1e-5

    cdef bint is_slow(self, State state) noexcept nogil:
        """Whether the end is approached at a poor linear rate, or the run has grown long."""
        return self.slow > state.n + 2 or state.nit >= 2 * max(self.curvature_at, 16 + state.n)

    cdef bint is_stuck(self) noexcept nogil:
        """Whether the cost can no longer judge the steps, and they have stopped shrinking."""
        cdef double offset = self.method.offset
        cdef bint shrinks = offset < 0.7 * self.last_offset or self.last_sharp != self.method.sharp
        return offset * offset <= self.squares.blur() and not shrinks

    cdef bint is_one_step_short(self, State state) noexcept nogil:
        """Whether, at the rate seen, this step will do, and is too short to change the Jacobian.

        Another one by central differences, only to confirm that, would be a fifth of a typical fit.
        """
        cdef double rate = self.method.offset / self.last_offset, x
        cdef Py_ssize_t j
        if not (0 < rate < 0.2 and self.method.offset < 1e-5 and self.adequate):
            return False
        if self.method.dependent or self.method.curved or self.method.kink >= 0:
            return False
        if self.squares.residuals.has_jacobian or self.squares.loss != LINEAR:
            return False
        for j in range(state.n):
            x = state.here.x[j] + state.direction[j]
            if not self.squares.lower[j] <= x <= self.squares.upper[j]:
                return False
        return relative_step(state) * max(rate, 0.05) <= STEP_TOLERANCE

    cdef bint is_accurate(self, State state) noexcept nogil:
        """Whether the step is negligible beside the standard errors, or small beside them and x."""
        cdef double offset = self.method.offset
        if offset <= 1e-9 or self.is_near_noise(0.25):
            return True
        # A multiple root at zero is approached for ever, with nothing to be relative to.
        if state.here.f < 1e-250 and state.first_f > 1e-150:
            return True
        return offset <= 1e-6 and relative_step(state) <= STEP_TOLERANCE


cdef double relative_step(State state) noexcept nogil:
    """The largest relative change that the proposed step would make in a parameter."""
    cdef double largest = 0
    cdef Py_ssize_t j
    for j in range(state.n):
        if state.direction[j]:
            largest = max(largest, fabs(state.direction[j] / state.here.x[j]))
    return largest
