"""Where a run stands: its point, the step under trial, and what it has seen of the scales."""

cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, isinf

from _fastopt.arrays cimport vector_from
from _fastopt.kernels.steps cimport advance, slope_along
from _fastopt.kernels.vector cimport all_finite, max_abs
from _fastopt.status cimport MAX_EVALUATIONS, NOT_FINITE

# How far past its starting scale f must fall, or x run, before a minimum is despaired of.
cdef double FAR = 1e60


@cython.final
cdef class State:
    """The vectors and numbers that a driver shares with its method, search and rule."""

    def __init__(self, Objective objective not None, lower=None, upper=None):
        self.objective = objective
        self.n = objective.n
        self.rows = Rows(6 if lower is None else 8, self.n)
        self.here.x = self.rows.row(0)
        self.here.g = self.rows.row(1)
        self.trial.x = self.rows.row(2)
        self.trial.g = self.rows.row(3)
        self.work = self.rows.row(4)
        self.peak = self.rows.row(5)
        if lower is not None:
            self.rows.array[6] = lower
            self.rows.array[7] = upper
            self.lower = self.rows.row(6)
            self.upper = self.rows.row(7)
        self.clear_proposal()

    cdef int begin(self, const double* x0) except -1 nogil:
        cdef Py_ssize_t i
        cdef double x
        for i in range(self.n):
            x = min(max(x0[i], self.lower[i]), self.upper[i]) if self.lower else x0[i]
            self.here.x[i] = x
            self.here.g[i] = NAN
            self.peak[i] = fabs(x)
        self.objective.reset()
        self.here.f = NAN
        self.here.squares = -1
        self.here.deferred = False
        self.nit = 0
        self.version += 1
        self.noise = 0
        self.single = True
        self.met_edge = False
        self.reason = BAD_START
        if not all_finite(self.n, x0):
            return NOT_FINITE

        if not self.objective.spend(1):
            return MAX_EVALUATIONS
        self.objective.njev += self.objective.joint
        cdef int status = self.objective.value(self.here.x, &self.here.f, self.here.g)
        if status or not isfinite(self.here.f):
            return status or NOT_FINITE
        status = self.differentiate(&self.here)
        if status or not self.has_finite_gradient(&self.here):
            return status or NOT_FINITE

        self.reach = max(1.0, max_abs(self.n, self.here.x))
        self.first_f = self.here.f
        self.single = <float>self.here.f == self.here.f
        self.abyss = -FAR * max(1.0, fabs(self.here.f), self.reach * self.gradient_norm())
        self.horizon = FAR * self.reach
        self.reason = PLAIN
        return 0

    cdef int evaluate(self, Point* point) except -1 nogil:
        # A deferred point has the last evaluation of the budget set aside for it.
        if self.objective.nfev + self.here.deferred >= self.objective.maxfun:
            return MAX_EVALUATIONS
        self.objective.nfev += 1
        point.squares = -1
        point.deferred = False
        self.objective.njev += self.objective.joint
        cdef int status = self.objective.value(point.x, &point.f, point.g)
        if not isfinite(point.f):
            point.f = INFINITY
            self.met_edge = True
        elif <float>point.f != point.f:
            self.single = False
        return status

    cdef int differentiate(self, Point* point) except -1 nogil:
        if self.objective.joint:
            return 0
        self.objective.njev += 1
        return self.objective.gradient(point.x, point.f, point.g)

    cdef int move(self, double step) except -1 nogil:
        cdef double[2] sums
        advance(self.n, self.origin.x, self.origin.g, step, self.direction,
                self.lower, self.upper, self.trial.x, sums)
        self.distance = sums[0]
        self.expected = min(sums[1], 0.0) if self.lower else step * self.slope
        return 0

    cdef int place(self, double step) except -1 nogil:
        self.move(step)
        if self.distance == 0:
            self.trial.f = self.origin.f
        elif isfinite(self.distance):
            return self.evaluate(&self.trial)
        else:
            self.trial.f = INFINITY
        return 0

    cdef int trial_slope(self, double* slope) except -1 nogil:
        cdef int status = self.differentiate(&self.trial)
        if status:
            return status
        for _ in range(2):
            slope_along(self.n, self.trial.x, self.trial.g, self.direction,
                        self.lower, self.upper, slope)
            if isfinite(slope[0]) or not tame_gradient(self, &self.trial):
                break
        self.met_edge |= not isfinite(slope[0])
        return 0

    cdef bint has_finite_gradient(self, Point* point) noexcept nogil:
        return all_finite(self.n, point.g) or tame_gradient(self, point)

    cdef int gradient_squares(self, Point* point) except -1 nogil:
        if point.squares < 0:
            slope_along(self.n, NULL, point.g, point.g, NULL, NULL, &point.squares)
        return 0

    cdef bint defer(self) noexcept nogil:
        self.trial.deferred = self.may_defer and self.objective.nfev < self.objective.maxfun
        return self.trial.deferred

    cdef int catch_up(self) except -1 nogil:
        if not self.here.deferred:
            return 0
        self.here.deferred = False
        cdef int status = self.evaluate(&self.here)
        if not status and isfinite(self.here.f):
            status = self.differentiate(&self.here)
        if status or (isfinite(self.here.f) and all_finite(self.n, self.here.g)):
            return status
        self.reason = BAD_STEP
        return NOT_FINITE

    cdef void accept(self) noexcept nogil:
        cdef Py_ssize_t i
        self.here, self.trial = self.trial, self.here
        self.nit += 1
        self.version += 1
        self.met_edge = False
        if self.trial.f - self.here.f > 1e4 * self.noise:
            self.noise = 0
        # The peaks only set scales, so a sweep at iterations 1, 2, 4, 8, ... is enough.
        if self.nit & (self.nit - 1) == 0:
            for i in range(self.n):
                self.peak[i] = max(self.peak[i], fabs(self.here.x[i]))

    cdef void clear_proposal(self) noexcept nogil:
        self.origin = &self.here
        self.direction = self.work
        self.step = 1
        self.curvature = 0
        self.modelled = self.exact = self.may_defer = False

    cdef double rounding(self) noexcept nogil:
        # Exact arithmetic on a simple problem also gives a few values that fit a float32.
        cdef double epsilon = FLT_EPSILON if self.single and self.nit > 2 else DBL_EPSILON
        return max(self.noise, epsilon * fabs(self.here.f))

    cdef double allowance(self) noexcept nogil:
        # Cancellation inside f makes its error many roundings. Measuring that takes evaluations,
        # so a rise is also forgiven if it is tiny beside both f and the progress made.
        cdef double progress = max(self.first_f - self.here.f, 0.0)
        return 8 * self.rounding() + 1e-13 * min(fabs(self.here.f), progress)

    cdef bint is_held(self, Py_ssize_t i) noexcept nogil:
        if not self.lower:
            return False
        if self.here.g[i] == 0:
            return self.lower[i] == self.upper[i]
        return self.here.x[i] == (self.lower[i] if self.here.g[i] > 0 else self.upper[i])

    cdef double gradient_norm(self) noexcept nogil:
        if not self.lower:
            return max_abs(self.n, self.here.g)
        cdef double largest = 0, room
        cdef Py_ssize_t i
        for i in range(self.n):
            room = (self.lower[i] if self.here.g[i] > 0 else self.upper[i]) - self.here.x[i]
            largest = max(largest, min(fabs(self.here.g[i]), fabs(room)))
        return largest

    def point(self):
        """Return a copy of x, f and the size of the projected gradient."""
        return vector_from(self.n, self.here.x), self.here.f, self.gradient_norm()

    def fields(self):
        """Return the point and the counts, named as a Result names them."""
        return {
            "fun": self.here.f,
            "x": vector_from(self.n, self.here.x),
            "jac": vector_from(self.n, self.here.g),
            "nit": self.nit,
            "nfev": self.objective.nfev,
            "njev": self.objective.njev,
            "nhev": self.objective.nhev,
        }

    @property
    def has_begun(self):
        """Whether the start was evaluated, and is finite."""
        return self.reason != BAD_START

    def save(self):
        """Return what a resumed run needs, as numbers and arrays."""
        return {
            "x": self.rows.view(self.here.x),
            "g": self.rows.view(self.here.g),
            "peak": self.rows.view(self.peak),
            "numbers": (self.here.f, self.nit, self.first_f, self.noise, self.single,
                        self.reach, self.abyss, self.horizon),
        }

    def load(self, saved):
        """Take up what `save` returned, in a state that has not run."""
        self.rows.array[0] = saved["x"]
        self.rows.array[1] = saved["g"]
        self.rows.array[5] = saved["peak"]
        (self.here.f, self.nit, self.first_f, self.noise, self.single,
         self.reach, self.abyss, self.horizon) = saved["numbers"]
        self.here.squares = -1
        self.version += 1


cdef bint tame_gradient(State state, Point* point) noexcept nogil:
    """Make finite the infinite slopes that press against a bound, as that of √x does at 0.

    Only their sign matters there. Return whether the whole gradient is then finite.
    """
    cdef Py_ssize_t i
    cdef double bound
    if not state.lower:
        return False
    for i in range(state.n):
        bound = state.lower[i] if point.g[i] > 0 else state.upper[i]
        if isinf(point.g[i]) and point.x[i] == bound:
            point.g[i] = copysign(1e100, point.g[i])
    return all_finite(state.n, point.g)
