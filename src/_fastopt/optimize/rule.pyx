"""When a run has converged, by tests that survive f → a f + b and a change in the units of x.

A run is reviewed when its step is short and promises nothing, when f has stopped falling, or when
its search fails. It has converged if the Newton step, from measured curvature, is short too, or
promises less than the noise in f; and if no point nearby is lower. Otherwise it takes that step.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite

from _fastopt.kernels.vector cimport all_finite, dot
from _fastopt.optimize.method cimport AGAIN, ARRIVED, MOVED
from _fastopt.optimize.noise cimport measure_noise
from _fastopt.optimize.scales cimport Scales, is_short, measure_scales, scatter, width_of
from _fastopt.optimize.state cimport EDGE, PLAIN, ROUNDING, WRONG_GRADIENT
from _fastopt.status cimport CONVERGED, STALLED

# A settled step is this share of x, and promises its square as a share of the progress so far.
cdef double SHORT = 1e-7
cdef Py_ssize_t MAX_IDLE = 5
# A phase of a review that has decided nothing.
cdef int UNDECIDED = 200


@cython.final
cdef class ScaleFree(Rule):
    def __init__(self, Py_ssize_t n, bint bounded, bint fixed, bint patient):
        self.probe = Probe(n, bounded)
        self.wolfe = Wolfe()
        self.fixed = fixed
        self.patient = patient

    cdef void reset(self, State state) noexcept nogil:
        self.best_f = state.here.f
        self.idle = 0
        self.last_decrease = INFINITY
        self.not_before = 0

    cdef void learn(self, State state) noexcept nogil:
        self.idle += 1
        if state.here.f < self.best_f - 8 * state.rounding():
            self.best_f = state.here.f
            self.idle = 0

    cdef bint is_due(self, State state) noexcept nogil:
        if state.nit < self.not_before:
            return False
        if state.objective.rough and self.is_settled(state, 1e3):
            return True
        return self.idle >= MAX_IDLE or (not self.patient and self.is_settled(state, 1))

    cdef bint is_settled(self, State state, double slack) noexcept nogil:
        cdef double short = slack * SHORT * (100 if state.single and state.nit > 2 else 1)
        cdef double progress = state.first_f - state.here.f
        if not state.decrease <= max(short * short * progress, state.rounding()):
            return False
        return is_short(state, short)

    cdef int review(self, State state, bint stalled) except -1 nogil:
        if state.objective.sharpen(state.noise):
            self.idle = 0
            return refresh_gradient(state)

        cdef int outcome = 0
        self.probe.escape = NULL
        if stalled or not state.exact or not self.is_settled(state, 1):
            outcome = self.probe.measure(state)
        if outcome == STALLED:
            state.reason = EDGE
        if outcome:
            return outcome

        cdef bint settled = self.is_settled(state, 1 if self.fixed else 10)
        if self.fixed and not stalled and not is_short(state, 1e-14):
            if self.patient or not settled:
                return self.postpone(state, stalled)
        if self.patient or not settled:
            outcome = self.push_on(state)
            if outcome != UNDECIDED:
                return self.postpone(state, stalled) if self.fixed and outcome == MOVED else outcome

        cdef bint met_edge = state.met_edge
        cdef bint exhausted = (
            state.decrease <= 10 * state.rounding()
            or state.decrease <= 1e-4 * self.probe.stiffness and state.noise > 0 and False
            or is_short(state, 1e-3 * SHORT)
        )
        outcome = self.try_escape(state)
        if outcome == UNDECIDED:
            outcome = self.check_values(state)
        if outcome != UNDECIDED:
            return self.postpone(state, stalled) if self.fixed and outcome == MOVED else outcome

        if settled and not self.patient:
            return self.finish(state)
        if settled or exhausted:
            state.reason = ROUNDING
            return CONVERGED
        state.reason = EDGE if met_edge else PLAIN
        return STALLED

    cdef int push_on(self, State state) except -1 nogil:
        """Search along the measured Newton step, and if that is futile, find out how noisy f is."""
        cdef int outcome = self.wolfe.find(state)
        if outcome == 0:
            # Below the noise in f, progress shows only in what is left to gain.
            if state.trial.f < self.best_f - 8 * state.rounding() or state.decrease < self.last_decrease / 4:
                self.last_decrease = state.decrease
                self.idle = 0
                return MOVED
        elif outcome != STALLED:
            return outcome
        if state.decrease <= 10 * state.rounding() and not state.objective.spacing:
            return UNDECIDED

        cdef double noise
        outcome = measure_noise(state, 1e-3, &noise)
        if outcome:
            return outcome
        if noise <= 4 * state.rounding():
            return UNDECIDED
        state.noise = noise
        return AGAIN

    cdef int try_escape(self, State state) except -1 nogil:
        """Search along a direction in which f is flat or curves downwards."""
        cdef double* p = self.probe.escape
        cdef double decrease = state.decrease, slope
        cdef Py_ssize_t i
        if p == NULL:
            return UNDECIDED
        slope = dot(state.n, state.here.g, p)
        if slope > 0:
            for i in range(state.n):
                p[i] = -p[i]
        state.direction = p
        state.slope = -fabs(slope)
        state.curvature = self.probe.escape_curvature
        state.step = 1e-2 / self.probe.scales.resolution
        cdef int outcome = self.wolfe.find(state)
        state.clear_proposal()
        if outcome == 0 and state.trial.f < state.here.f - 100 * state.rounding() - 1e-14 * self.probe.stiffness:
            return MOVED
        return UNDECIDED if outcome == 0 or outcome == STALLED else outcome

    cdef int check_values(self, State state) except -1 nogil:
        """Look for a lower f a little way off, which derivatives alone cannot be trusted to show.

        They miss an inflection, and a wrong gradient may vanish where the true one does not.
        """
        cdef Scales scales = measure_scales(state)
        cdef double noise, drop, foreseen
        cdef int outcome, side
        for side in range(3):
            if not place_nearby(state, &scales, side):
                continue
            outcome = state.evaluate(&state.trial)
            if outcome:
                return outcome
            drop = state.here.f - state.trial.f
            if drop > 100 * state.rounding():
                break
        else:
            return UNDECIDED

        outcome = measure_noise(state, 3, &noise)
        if outcome:
            return outcome
        if state.objective.sharpen(noise):
            return refresh_gradient(state)
        if drop <= 10 * noise:
            return UNDECIDED
        place_nearby(state, &scales, side)
        outcome = state.evaluate(&state.trial) or state.differentiate(&state.trial)
        if outcome:
            return outcome
        if foreseen_drop(state) > drop / 10:
            return MOVED
        state.reason = WRONG_GRADIENT
        return STALLED

    cdef int finish(self, State state) except -1 nogil:
        """Take the last Newton step, which is already paid for and about doubles the digits."""
        if self.fixed or is_short(state, 1e-11):
            return CONVERGED
        if state.place(1) or not state.trial.f <= state.here.f + state.allowance():
            return CONVERGED
        if state.distance == 0 or state.differentiate(&state.trial):
            return CONVERGED
        return ARRIVED if all_finite(state.n, state.trial.g) else CONVERGED

    cdef int postpone(self, State state, bint stalled) noexcept nogil:
        """Let a run with prescribed steps go on for a while, if it can."""
        self.not_before = state.nit + 10 + state.nit // 4
        return STALLED if stalled else AGAIN

    def save(self):
        return (self.best_f, self.idle, self.last_decrease, self.not_before)

    def load(self, saved):
        self.best_f, self.idle, self.last_decrease, self.not_before = saved


cdef int refresh_gradient(State state) except -1 nogil:
    """Recompute the gradient, leaving the old one if the budget runs out on the way."""
    cdef int status
    state.objective.njev += 1
    status = state.objective.gradient(state.here.x, state.here.f, state.trial.g)
    if status:
        return status
    if all_finite(state.n, state.trial.g):
        state.here.g, state.trial.g = state.trial.g, state.here.g
        state.version += 1
    return AGAIN


cdef bint place_nearby(State state, Scales* scales, int side) noexcept nogil:
    """Put the trial point 100 widths off: either way along a scattered line, or along the step."""
    cdef double length = 0, x, width
    cdef Py_ssize_t i
    if side == 2:
        for i in range(state.n):
            width = width_of(state, scales, i)
            if width > 0:
                length = max(length, fabs(state.direction[i]) / width)
        if not 0 < length < 100:
            return False
    for i in range(state.n):
        if side == 2:
            x = state.here.x[i] + 100 * (state.direction[i] / length)
        else:
            x = state.here.x[i] + (100 if side else -100) * scatter(i, 0) * width_of(state, scales, i)
        state.trial.x[i] = min(max(x, state.lower[i]), state.upper[i]) if state.lower else x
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
