"""When a run has converged, by tests that survive f → a f + b and a change in the units of x.

A run is reviewed when its step is short and promises nothing, when f has stopped falling, or when
its search fails. It has converged if the Newton step, from measured curvature, is short too, or
promises less than the noise in f; and if no point nearby is lower. Otherwise it takes that step.
"""

cimport cython
from libc.math cimport INFINITY

from _fastopt.kernels.vector cimport all_finite
from _fastopt.optimize.flats cimport has_flats, has_slid, search_flats
from _fastopt.optimize.kinks cimport is_on_kink
from _fastopt.optimize.method cimport AGAIN, ARRIVED, MOVED
from _fastopt.optimize.plateau cimport is_level, leave_plateau
from _fastopt.optimize.scales cimport is_short
from _fastopt.optimize.state cimport EDGE, FAINT, KINK, PLAIN, ROUNDING, Reason
from _fastopt.optimize.tolerances cimport (
    faint, is_crawling, is_exhausted, is_settled, promises_little,
)
from _fastopt.optimize.values cimport (
    UNDECIDED, check_noise, look_around, look_beyond, measure_noise, refresh_gradient,
)
from _fastopt.status cimport CONVERGED, MAX_EVALUATIONS, STALLED, UNBOUNDED

# Steps, as shares of x. From NEAR, one measured Newton step can finish a run.
cdef double NEAR = 1e-3, CLOSE = 1e-6, SHORT = 1e-7
cdef Py_ssize_t MAX_IDLE = 5, MAX_FUTILE = 8, MAX_NUDGES = 4


@cython.final
cdef class ScaleFree(Rule):
    def __init__(self, Py_ssize_t n, bint bounded, bint fixed, bint patient, Py_ssize_t period):
        self.probe = Probe(n, bounded)
        self.wolfe = Wolfe()
        self.fixed = fixed
        self.patient = patient
        self.period = period

    cdef void reset(self, State state) noexcept nogil:
        self.record = Record(state.here.f, INFINITY, 0, 0, INFINITY, 0, 0, 0, 0, -1, False)

    cdef void learn(self, State state) noexcept nogil:
        self.record.idle += 1
        if state.here.f < self.record.best_f - max(8 * state.rounding(), faint(state)):
            self.record.best_f = state.here.f
            self.record.least_decrease = INFINITY
            self.record.idle = 0
        elif faint(state) < state.decrease < self.record.least_decrease / 2 and not state.detour:
            # Below the noise in f, progress shows only in what is left to gain.
            self.record.least_decrease = state.decrease
            self.record.idle = 0

    cdef bint is_due(self, State state) noexcept nogil:
        cdef Py_ssize_t waited = state.nit - self.record.last_review
        if state.nit < self.record.not_before:
            return False
        if state.objective.rough and is_settled(state, NEAR / 10):
            return True
        if self.record.idle >= MAX_IDLE + min(state.nit // 8, state.n) or waited > self.period > 0:
            return True
        if self.patient:
            return False
        if state.exact or state.nit == self.record.confirmed:
            if is_settled(state, CLOSE):
                return True
        elif waited == state.nit and not self.fixed:
            # The probe gains digits as it checks, so the first comes early. The longer a method
            # has taken, the more its steps understate the distance left.
            return is_settled(state, max(NEAR / max(state.nit, 10), SHORT))
        return is_settled(state, SHORT) or (waited > 100 and is_crawling(state))

    cdef int review(self, State state, bint stalled) except -1 nogil:
        if state.objective.sharpen(state.noise):
            self.record.idle = 0
            return refresh_gradient(state)
        cdef int outcome = self.judge(state, stalled)
        if outcome == MOVED and self.fixed:
            self.record.not_before = state.nit + 10 + state.nit // 4
            return STALLED if stalled else AGAIN
        if outcome == MOVED:
            self.record.idle = 0
            self.record.last_review = state.nit
        return outcome

    cdef int judge(self, State state, bint stalled) except -1 nogil:
        cdef int outcome = self.measure(state, stalled)
        if outcome == STALLED:
            state.reason = EDGE
        if outcome:
            return outcome
        if is_crawling(state) and not (self.patient or self.probe.truncated):
            state.reason = FAINT
            return UNBOUNDED if has_slid(state, self.probe, False) else CONVERGED

        cdef bint settled = self.is_close(state)
        cdef bint is_faint = promises_little(state)
        if self.patient or not (settled or self.is_spent(state)):
            if self.fixed and not stalled and state.decrease > state.rounding():
                return MOVED
            outcome = self.push_on(state)
            if outcome == MOVED:
                self.record.faint_reviews = self.record.faint_reviews + 1 if is_faint else 0
                self.confirm(state)
            if outcome != UNDECIDED:
                return outcome
        return self.conclude(state, settled)

    cdef int measure(self, State state, bint stalled) except -1 nogil:
        """Make the proposal a step to trust, and survey all directions if it is the last."""
        cdef int status = 0
        if state.exact and not stalled:
            self.probe.clear()
            return 0
        if state.modelled and state.nit == self.record.confirmed and is_settled(state, CLOSE):
            self.probe.prepare(state)
            state.clear_proposal()
            if self.record.complete:
                return 0
        else:
            status = self.probe.measure(state)
        if status or self.probe.escape or self.probe.is_complete(state):
            return status
        if self.is_close(state) or is_exhausted(state) or self.is_spent(state):
            return self.probe.survey(state)
        return 0

    cdef int conclude(self, State state, bint settled) except -1 nogil:
        """Newton's step is negligible or gains nothing. Look for a lower point in other ways."""
        cdef bint exhausted = is_exhausted(state)
        cdef bint is_faint = promises_little(state)
        cdef Reason obstacle = EDGE if state.met_edge else PLAIN
        # Differences that straddle the edge of a floor promise a fall where there is none.
        if state.objective.spacing and not (settled or exhausted or is_faint):
            is_faint = is_level(state)
        cdef int outcome = look_beyond(state)
        if outcome == UNDECIDED:
            outcome = check_noise(state)
        cdef bint slid = outcome == UNDECIDED and has_slid(state, self.probe, settled)
        if outcome == UNDECIDED:
            outcome = search_flats(state, self.probe, self.wolfe, settled)
        if outcome == UNDECIDED:
            outcome = self.search_values(state)
        if outcome == UNDECIDED:
            outcome = leave_plateau(state, self.probe.residual)
        if outcome == UNDECIDED:
            if slid:
                state.reason = FAINT
                return UNBOUNDED
            if is_on_kink(state):
                state.reason = KINK
                return STALLED if state.objective.nfev < state.objective.maxfun else MAX_EVALUATIONS
            if settled and not self.patient:
                return self.finish(state)
            if settled or exhausted or is_faint:
                state.reason = ROUNDING if settled or exhausted else FAINT
                return CONVERGED
            outcome = STALLED
        if outcome == STALLED and state.reason == PLAIN:
            state.reason = obstacle
        return outcome

    cdef int confirm(self, State state) except -1 nogil:
        """A short step that all but cancels the gradient shows that the curvature holds along it.

        What is left is then the same small share of that step, and needs no second measurement.
        """
        if self.fixed or self.patient or state.exact or self.probe.truncated:
            return 0
        cdef double left = self.probe.share_left(state)
        if left < 0.02 and is_settled(state, min(NEAR, SHORT / left)):
            if not has_flats(state, self.probe):
                self.record.confirmed = state.nit + 1
                self.record.complete = self.probe.is_complete(state)
        return 0

    cdef bint is_close(self, State state) noexcept nogil:
        """Whether the Newton step is negligible, given that it will still be taken."""
        if self.fixed or self.probe.truncated:
            return is_settled(state, SHORT)
        return is_settled(state, 10 * CLOSE if state.decrease <= state.rounding() else CLOSE)

    cdef bint is_spent(self, State state) noexcept nogil:
        return promises_little(state) and self.record.faint_reviews >= 2

    cdef int push_on(self, State state) except -1 nogil:
        """Search along the measured Newton step, and if that is futile, find out how noisy f is."""
        cdef int outcome = self.wolfe.find(state)
        if outcome == 0:
            if (state.trial.f < self.record.best_f - 8 * state.rounding()
                    or state.decrease < self.record.last_decrease / 2):
                self.record.last_decrease = state.decrease
                self.record.futile_reviews = 0
                return MOVED
            # A differenced gradient knows no more than f does.
            if self.record.futile_reviews < MAX_FUTILE and not state.objective.spacing:
                self.record.futile_reviews += 1
                return MOVED
        elif outcome != STALLED:
            return outcome
        if state.decrease <= 10 * state.rounding() and not state.objective.spacing:
            return UNDECIDED

        cdef double noise
        outcome = measure_noise(state, 1e-3, &noise)
        if outcome or not 4 * state.rounding() < noise < INFINITY:
            return outcome or UNDECIDED
        state.noise = noise
        return AGAIN

    cdef int search_values(self, State state) except -1 nogil:
        cdef int outcome = look_around(state)
        self.record.nudges += outcome == MOVED
        # An inflection takes one nudge. More would only creep along an edge, a kink or a floor.
        if outcome == MOVED and self.record.nudges > MAX_NUDGES:
            return STALLED if state.here.f - state.trial.f > faint(state) else UNDECIDED
        return outcome

    cdef int finish(self, State state) except -1 nogil:
        """Take the last Newton step, which is already paid for and about doubles the digits."""
        if self.fixed or is_short(state, 1e-11):
            return CONVERGED
        if state.place(1) or not state.trial.f <= state.here.f + state.allowance():
            return CONVERGED
        if state.distance == 0 or state.differentiate(&state.trial):
            return CONVERGED
        return ARRIVED if all_finite(state.n, state.trial.g) else CONVERGED

    def save(self):
        return self.record

    def load(self, saved):
        self.record = {"confirmed": -1, "complete": False} | saved  # which older pickles lack
