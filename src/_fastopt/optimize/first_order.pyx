"""Gradient descent and its two accelerations: v ← μ v − α ∇f(y), x ← x + v.

Gradient descent has μ = 0. Classical momentum takes y = x, and Nesterov's method y = x + μ v.
Without a given step, α comes from backtracking along the gradient. Without a given momentum,
Nesterov's μ follows the schedule (k − 1) / (k + 2), and k starts again whenever the step turns
uphill (O'Donoghue and Candès, "Adaptive restart for accelerated gradient schemes").
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite

from _fastopt.arrays cimport vector_from
from _fastopt.kernels.steps cimport advance, blend, slope_along
from _fastopt.optimize.method cimport Method, first_step
from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.searches cimport Backtracking
from _fastopt.optimize.state cimport Point, State


cdef class GradientDescent(Method):
    """`step` is α, or 0 to search for it."""

    cdef double given, rate
    cdef bint was_cut  # backtracking has shortened a step, so α is of the right order

    def __init__(self, double step):
        self.given = step

    cdef void reset(self, State state) noexcept nogil:
        self.rate = self.given or first_step(state)
        self.was_cut = False

    cdef int propose(self, State state) except -1 nogil:
        return descend(state, &state.here, self.rate)

    cdef int learn(self, State state) except -1 nogil:
        if self.given or state.detour:
            return 0
        # Only a step along the gradient is negative, and says something of α.
        if state.step < 0:
            self.was_cut |= -state.step < self.rate
            self.rate = -state.step
        self.rate *= 1.05 if self.was_cut else 4
        return 0

    def save(self):
        return {"numbers": (self.rate, self.was_cut)}

    def load(self, saved):
        self.rate, self.was_cut = saved["numbers"]


cdef class Momentum(GradientDescent):
    cdef double momentum
    cdef Rows rows
    cdef double* velocity
    cdef Py_ssize_t count  # steps since the velocity was last zero

    def __init__(self, Py_ssize_t n, double step, double momentum):
        self.given = step
        self.momentum = momentum
        self.rows = Rows(3, n)
        self.velocity = self.rows.row(0)

    cdef void reset(self, State state) noexcept nogil:
        GradientDescent.reset(self, state)
        self.count = 0

    cdef int propose(self, State state) except -1 nogil:
        if self.count == 0 or self.momentum == 0:
            return descend(state, &state.here, self.rate)
        blend(state.n, self.momentum, self.velocity, -self.rate, state.here.g,
              state.direction, &state.slope)
        state.decrease = fabs(state.slope) / 2
        return 0

    cdef int learn(self, State state) except -1 nogil:
        cdef double unused
        self.count = 0 if state.detour else self.count + 1
        if state.step == 1 and state.direction == state.work:
            # The whole direction was taken, so it is the velocity: trade the two vectors.
            state.work, self.velocity = self.velocity, state.work
        else:
            blend(state.n, 1, state.here.x, -1, state.trial.x, self.velocity, &unused)
        return GradientDescent.learn(self, state)

    def save(self):
        velocity = vector_from(self.rows.array.shape[1], self.velocity)
        return GradientDescent.save(self) | {"count": self.count, "velocity": velocity}

    def load(self, saved):
        GradientDescent.load(self, saved)
        self.count = saved["count"]
        self.rows.array[0] = saved["velocity"]


@cython.final
cdef class Nesterov(Momentum):
    """A negative `momentum` asks for the schedule."""

    cdef Point ahead

    cdef int propose(self, State state) except -1 nogil:
        cdef double momentum = self.momentum
        cdef double[2] unused
        if momentum < 0:
            momentum = max(self.count - 1.0, 0.0) / (self.count + 2.0)
        if self.count == 0 or momentum == 0:
            return state.catch_up() or descend(state, &state.here, self.rate)

        self.ahead = Point(self.rows.row(1), self.rows.row(2), 0, False, -1)
        advance(state.n, state.here.x, NULL, momentum, self.velocity, NULL, NULL,
                self.ahead.x, unused)
        cdef int status = state.evaluate(&self.ahead)
        if not status and self.ahead.f < INFINITY:
            status = state.differentiate(&self.ahead)
            if not status:
                descend(state, &self.ahead, self.rate)
                # Differences take a number of evaluations that no budget could set aside.
                state.may_defer = not state.objective.costly_gradient
                if isfinite(state.slope):
                    return 0
        if status:
            return status
        self.count = 0
        state.clear_proposal()
        return state.catch_up() or descend(state, &state.here, self.rate)

    cdef int learn(self, State state) except -1 nogil:
        cdef double uphill = 0
        Momentum.learn(self, state)
        if state.origin == &self.ahead and (self.momentum < 0 or not self.given):
            slope_along(state.n, NULL, self.ahead.g, self.velocity, NULL, NULL, &uphill)
        if uphill > 0:
            self.count = 0
        return 0


@cython.final
cdef class Coasting(Backtracking):
    """Take momentum's step if it lowers f. Otherwise drop the velocity, and backtrack."""

    cdef Momentum method

    def __init__(self, Momentum method not None, int max_trials):
        self.method = method
        self.max_trials = max_trials

    cdef int find(self, State state) except -1 nogil:
        cdef double slope, rise
        cdef int status
        if state.step > 0 and state.slope < 0:
            status = state.place(1)
            rise = state.trial.f - state.here.f
            if not status and state.distance > 0 and rise <= state.allowance():
                status = state.trial_slope(&slope)
                # Within the noise in f, the two slopes tell whether it fell.
                if not status and -INFINITY < slope < (
                    INFINITY if rise < -state.allowance() else -state.slope
                ):
                    return 0
            if status:
                return status
        descend(state, &state.here, self.method.rate)
        return Backtracking.find(self, state)


cdef int descend(State state, Point* origin, double rate) except -1 nogil:
    """Propose origin − α g as a negative step along the gradient itself, which saves a sweep."""
    state.origin = origin
    state.direction = origin.g
    state.step = -rate
    state.gradient_squares(origin)
    state.slope = origin.squares
    state.decrease = rate * state.slope / 2
    return 0
