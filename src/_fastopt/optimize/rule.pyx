"""When a run has converged, by tests that survive f → a f + b and a change in the units of x.

A run is reviewed when its step is short and promises nothing, when f has stopped falling, or when
its search fails. It has converged if the Newton step, from measured curvature, is short too, or
promises less than the noise in f; and if no point nearby is lower. Otherwise it takes that step.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from _fastopt.kernels.vector cimport all_finite, dot, scale
from _fastopt.optimize.asymptote cimport is_asymptote
from _fastopt.optimize.method cimport AGAIN, ARRIVED, MOVED
from _fastopt.optimize.probe cimport SMALL
from _fastopt.optimize.scales cimport is_short
from _fastopt.optimize.state cimport EDGE, FAINT, PLAIN, ROUNDING, Reason
from _fastopt.optimize.values cimport (
    UNDECIDED, look_around, look_beyond, measure_noise, refresh_gradient,
)
from _fastopt.status cimport CONVERGED, STALLED, UNBOUNDED

# A settled step is this share of x, and promises its square as a share of the progress so far.
cdef double SHORT = 1e-7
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
        self.record = Record(state.here.f, INFINITY, 0, 0, INFINITY, 0, 0, 0, 0)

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
        if state.objective.rough and is_settled(state, 1e3):
            return True
        if self.record.idle >= MAX_IDLE + min(state.nit // 8, state.n) or waited > self.period > 0:
            return True
        if self.patient:
            return False
        # A large problem's probe costs as much as many iterations, but gains as much too.
        cdef bint is_early = state.n > SMALL and waited == state.nit and not self.fixed
        return is_settled(state, 5 if is_early else 1) or (waited > 100 and is_crawling(state))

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
        cdef int outcome = self.probe.measure(state) if stalled or not state.exact else 0
        if outcome == STALLED:
            state.reason = EDGE
        if outcome:
            return outcome
        if state.exact:
            self.probe.clear()
        if is_crawling(state) and not (self.patient or self.probe.truncated):
            state.reason = FAINT
            return UNBOUNDED if self.has_slid(state, False) else CONVERGED

        cdef bint settled = is_settled(state, self.slack(state))
        cdef bint is_faint = state.decrease <= faint(state) or has_vanished(state)
        if self.patient or not (settled or (is_faint and self.record.faint_reviews >= 2)):
            if self.fixed and not stalled and state.decrease > state.rounding():
                return MOVED
            outcome = self.push_on(state)
            if outcome == MOVED:
                self.record.faint_reviews = self.record.faint_reviews + 1 if is_faint else 0
            if outcome != UNDECIDED:
                return outcome

        cdef bint exhausted = is_exhausted(state), was_exact = state.exact
        cdef Reason obstacle = EDGE if state.met_edge else PLAIN
        outcome = look_beyond(state)
        if outcome == UNDECIDED:
            outcome = self.check_noise(state)
        # Asked before the searches, which use up the probe's directions.
        cdef bint slid = outcome == UNDECIDED and self.has_slid(state, settled)
        if outcome == UNDECIDED:
            outcome = self.search_flats(state, settled)
        if outcome == UNDECIDED and state.n > SMALL and not was_exact:
            outcome = self.search_saddles(state)
        if outcome == UNDECIDED:
            outcome = self.search_values(state)
        if outcome == UNDECIDED:
            if slid:
                state.reason = FAINT
                return UNBOUNDED
            if settled and not self.patient:
                return self.finish(state)
            if settled or exhausted or is_faint:
                state.reason = ROUNDING if settled or exhausted else FAINT
                return CONVERGED
            outcome = STALLED
        if outcome == STALLED and state.reason == PLAIN:
            state.reason = obstacle
        return outcome

    cdef double slack(self, State state) noexcept nogil:
        """Return how far above SHORT the Newton step may be, given that it will still be taken."""
        if self.fixed or self.probe.truncated:
            return 1
        if state.n > SMALL and not state.exact:
            return 500  # the probe has gained three digits, and another would double the cost
        return 100 if state.decrease <= state.rounding() else 10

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

    cdef int check_noise(self, State state) except -1 nogil:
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

    cdef int search_flats(self, State state, bint settled) except -1 nogil:
        """Search where the probe found no curvature, or too little to trust."""
        cdef double* escape = self.probe.escape
        cdef double* suspect = escape or (NULL if settled or state.exact else state.work)
        cdef int outcome = self.try_along(state, escape, self.probe.escape_curvature, 0)
        if escape and outcome == UNDECIDED and state.met_edge:
            if -state.slope > negligible(state, 1e-12):
                state.reason = EDGE
                return STALLED

        # A variable that began at 0 may be far smaller than its units, and so have looked flat.
        cdef double* axis
        for _ in range(3):
            if suspect and outcome == UNDECIDED:
                axis = self.probe.axis(state, self.probe.take_axis(state, suspect))
                outcome = self.try_along(state, axis, 0, 0)
        if outcome == UNDECIDED:
            axis = self.probe.axis(state, self.probe.untouched)
            outcome = self.try_along(state, axis, 0, 10 * state.decrease)
        return outcome

    cdef int search_saddles(self, State state) except -1 nogil:
        """A large problem's probe follows the gradient, which never breaks a symmetry."""
        cdef int outcome, idle
        for idle in range(1, -1, -1):
            outcome = self.probe.seek_saddle(state, idle) or self.try_along(
                state, self.probe.escape, self.probe.escape_curvature, 0
            )
            if outcome != UNDECIDED:
                break
        return outcome

    cdef int has_slid(self, State state, bint settled) except -1 nogil:
        """Whether the run has gone down an asymptote. A well-curved minimum costs nothing here."""
        cdef double fall = progress(state)
        cdef double* room = self.probe.residual
        cdef double* flat = NULL
        cdef double slight = 1e-4 * fall * self.probe.scales.resolution ** 2
        if state.objective.spacing:
            slight = max(slight, 100 * state.rounding())  # differences widen until f changes
        if self.probe.least_curvature < slight:
            flat = self.probe.flattest
        if settled and not (flat or has_vanished(state)):
            return False
        return (
            is_asymptote(state, NULL if settled else state.direction, fall, room)
            or is_asymptote(state, flat, fall, room)
            or is_asymptote(state, state.here.x, fall, room)
        )

    cdef int search_values(self, State state) except -1 nogil:
        cdef int outcome = look_around(state)
        self.record.nudges += outcome == MOVED
        # An inflection takes one nudge. More would only creep along an edge, a kink or a floor.
        if outcome == MOVED and self.record.nudges > MAX_NUDGES:
            return STALLED if state.here.f - state.trial.f > faint(state) else UNDECIDED
        return outcome

    cdef int try_along(
        self, State state, double* p, double curvature, double least
    ) except -1 nogil:
        """Search downhill along ±p, along which f seems flat, for a gain of `least`."""
        if p == NULL:
            return UNDECIDED
        cdef double slope = dot(state.n, state.here.g, p)
        scale(state.n, -1.0 if slope > 0 else 1.0, p, p)
        state.direction = p
        state.slope = -fabs(slope)
        state.curvature = curvature
        state.step = 1e-2 / self.probe.scales.resolution
        cdef int outcome = self.wolfe.find(state)
        state.clear_proposal()
        # Along a level floor, rounding x alone changes f by a share of the walls' curvature.
        cdef double trifle = 100 * state.rounding() + 1e-14 * self.probe.stiffness
        if outcome == 0 and state.trial.f < state.here.f - max(least, trifle, faint(state)):
            return MOVED
        return UNDECIDED if outcome == 0 or outcome == STALLED else outcome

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
        self.record = saved


# A far start makes any share of the progress meaningless, so the tests below cap each such share.
# The caps are not scale-free, but can only prolong a run.


cdef double progress(State state) noexcept nogil:
    return min(state.first_f - state.here.f, max(100 * fabs(state.here.f), 1e4))


cdef double negligible(State state, double share) noexcept nogil:
    """Return a change in f that is this share of the progress, or else well above rounding."""
    return max(share * progress(state), 1e3 * DBL_EPSILON * fabs(state.here.f), state.rounding())


cdef bint is_settled(State state, double slack) noexcept nogil:
    cdef double share = slack * SHORT * (100 if state.single and state.nit > 2 else 1)
    if not state.decrease <= max(share * share * progress(state), state.rounding()):
        return state.exact and is_short(state, 1e-14)
    return is_short(state, share)


cdef bint is_exhausted(State state) noexcept nogil:
    """Whether rounding, in f or in x, explains why the Newton step did not lower f."""
    cdef double trifle = 1e-10 * min(fabs(state.here.f), state.first_f - state.here.f)
    return state.decrease <= max(30 * state.rounding(), trifle) or is_short(state, 1e-11)


# At a singular minimum where f is 0, steps stay long and rounding never intervenes. The next three
# tests end such runs.


cdef double faint(State state) noexcept nogil:
    """Return a decrease too small to pursue once three reviews in a row have promised no more."""
    return 1e-18 * min(state.first_f - state.here.f, 1.0)


cdef bint has_vanished(State state) noexcept nogil:
    """Whether f is as good as 0, where differences may straddle the edge of a flat floor."""
    return state.objective.spacing != NULL and 0 <= state.here.f < faint(state)


cdef bint is_crawling(State state) noexcept nogil:
    """Whether f has all but vanished in a valley so curved that even Newton's steps gain little."""
    cdef double f = state.here.f
    return state.nit > 500 and 2 * state.decrease < f < min(1e-7, 1e-12 * state.first_f)
