"""A second opinion on the Newton step: conjugate gradients on H d = −g, with H p ≈ g(x + p) − g(x).

A method's own model knows only the directions that it has explored. In a narrow valley it
proposes tiny steps far from the minimum, so its word alone never ends a run. The probe measures
the curvature afresh, in variables scaled by their sizes, and owes nothing to that model.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from _fastopt.kernels.slabs cimport padded
from _fastopt.kernels.vector cimport add_scaled, all_finite, dot, scale
from _fastopt.kernels.weighted cimport longest_share, weigh, weighted_size
from _fastopt.optimize.gradient_change cimport gradient_change
from _fastopt.optimize.scales cimport measure_scales, room_downhill, scatter, width_of
from _fastopt.status cimport STALLED

# Curvature this far below the largest is indistinguishable from none.
cdef double FLAT = 1e-24
cdef double AIM = 1e-9  # the error to leave in a last step, as a share of x


@cython.final
cdef class Probe:
    def __init__(self, Py_ssize_t n, bint bounded):
        self.depth = n if n <= SMALL else 1
        # A large problem's one change of gradient can stay in the trial point.
        self.rows = Rows(1 + self.depth * (2 if bounded or n <= SMALL else 1), n)
        self.residual = self.rows.row(0)
        self.curvatures = Rows(1, self.depth)
        self.widths = Rows(1, padded(n) // 2)
        self.shares = <float*>self.widths.data

    cdef void clear(self) noexcept nogil:
        self.escape = self.flattest = NULL
        self.least_curvature = INFINITY
        self.stiffness = 0
        self.untouched = -1
        self.count = self.free = 0
        self.truncated = self.near_bounds = False

    cdef int measure(self, State state) except -1 nogil:
        cdef Py_ssize_t n = state.n
        cdef double slope, curvature
        cdef int status
        self.prepare(state)
        state.clear_proposal()
        state.decrease = 0
        send_to_bounds(state, self.shares)
        scale(n, 1.0, state.here.g, self.residual)
        self.first = weighted_size(n, self.residual, self.shares)
        cdef double remaining = self.first
        while self.wants_more(state, remaining):
            # Rounding in a spent residual keeps to the gradient's symmetry, and hides a saddle.
            if remaining <= 1e-8 * self.first or 0 < self.count == self.free - 1:
                remaining = 0
            if not self.choose_direction(state, remaining):
                break
            p, q = self.direction(self.count), self.change(state, self.count)
            status = self.explore(state, FLAT, &curvature)
            if status:
                return status
            if self.escape:
                break
            slope = dot(n, p, self.residual)
            add_scaled(n, -slope / curvature, q, self.residual)
            add_to_step(state, p, slope, curvature)
            remaining = weighted_size(n, self.residual, self.shares)
        if n > SMALL:
            self.untouched = self.find_untouched(state)
        state.slope = dot(n, state.here.g, state.direction)
        return 0

    cdef bint wants_more(self, State state, double remaining) noexcept nogil:
        """A short step may be the last, so it is refined until it leaves about AIM of x. The effort
        on a long one stays in proportion to that of the run.
        """
        if self.count == 0 or self.count == self.free:
            self.truncated = False
            return self.count < self.free
        cdef double length = longest_share(state.n, state.direction, self.shares)
        length /= self.scales.largest
        cdef double share = min(max(AIM / length, 1e-6), 1 / (100.0 + 2 * state.nit))
        cdef Py_ssize_t effort = 2 * state.nit
        if not length < 1e-3:
            share, effort = 1e-4 if state.n <= SMALL else 1e-3, state.nit // 2
        if state.n > SMALL:
            self.truncated = remaining > share * self.first
            return self.truncated and self.count < 20 + effort
        # Going on to the last direction may cost less than a survey.
        if self.free <= (2 * self.count + 4 if length < 1e-3 else 12 + effort):
            return True
        return remaining > share * self.first

    cdef int survey(self, State state) except -1 nogil:
        """The gradient hardly leads along a flat direction, and never breaks a symmetry.

        A scattered residual has a part along every eigenvector. Conjugate gradients cannot remove
        it without meeting each curvature that is negative or far below the rest.
        """
        cdef Py_ssize_t n = state.n, i, j
        cdef double* r = self.residual
        cdef double slope, curvature, unseen
        cdef int status
        for i in range(n):
            r[i] = scatter(i, 1) / self.shares[i] if self.shares[i] else 0
        if n > SMALL:
            self.count = 0
        for j in range(self.count):
            slope = dot(n, self.direction(j), r)
            add_scaled(n, -slope / self.curvatures.data[j], self.change(state, j), r)

        while self.count < (self.free if n <= SMALL else 20 + 2 * state.nit):
            # Each part begins about 1 in size, and below 0.01 only once in a hundred times.
            weigh(n, 1, r, self.shares, state.trial.x)
            if not (dot(n, r, state.trial.x) > 1e-4 and self.choose_direction(state, 1)):
                break
            p, q = self.direction(self.count), self.change(state, self.count)
            status = self.explore(state, 1e-16, &curvature)
            if status or self.escape:
                return 0 if status == STALLED else status
            add_scaled(n, -dot(n, p, r) / curvature, q, r)

            # Only a gain that rounding cannot explain counts, lest x drift along a level floor.
            slope = dot(n, p, state.here.g) + dot(n, q, state.direction)
            unseen = DBL_EPSILON * self.stiffness / self.scales.resolution / n
            if fabs(slope) > unseen and slope / curvature * slope > state.rounding():
                add_to_step(state, p, slope, curvature)
                state.slope = dot(n, state.here.g, state.direction)
        return 0

    cdef int explore(self, State state, double flat, double* out) except -1 nogil:
        """Measure the curvature along the direction just chosen."""
        p, q = self.direction(self.count), self.change(state, self.count)
        cdef int status = gradient_change(state, p, self.near_bounds, q)
        if status:
            return status
        cdef double curvature = dot(state.n, p, q)
        self.stiffness = max(self.stiffness, curvature)
        if curvature < self.least_curvature or p == self.flattest:
            self.flattest, self.least_curvature = p, curvature
        if not curvature > flat * self.stiffness:
            self.escape, self.escape_curvature = p, min(curvature, 0.0)
        self.curvatures.data[self.count % self.depth] = curvature
        self.count += 1
        out[0] = curvature
        return 0

    cdef bint is_complete(self, State state) noexcept nogil:
        return state.n <= SMALL and self.count == self.free

    cdef double share_left(self, State state) noexcept nogil:
        cdef double along = dot(state.n, state.trial.g, state.direction) / state.slope
        return max(weighted_size(state.n, state.trial.g, self.shares) / self.first, fabs(along))

    cdef double* part_of_x(self, State state, const double* p) noexcept nogil:
        cdef Py_ssize_t i
        if p == NULL:
            return NULL
        cdef double least = 1e-2 * longest_share(state.n, p, self.shares)
        for i in range(state.n):
            self.residual[i] = state.here.x[i] if fabs(p[i]) > least * self.shares[i] else 0
        return self.residual

    cdef void prepare(self, State state) noexcept nogil:
        cdef Py_ssize_t i
        cdef double width, x
        self.clear()
        self.scales = measure_scales(state)
        self.unit = self.scales.resolution * self.scales.largest
        for i in range(state.n):
            x, width = state.here.x[i], width_of(state, &self.scales, i)
            self.shares[i] = min(max(width / self.unit, 1e-37), 1e37) if width > 0 else 0
            self.free += width > 0
            if state.lower and width > 0:
                self.near_bounds |= min(x - state.lower[i], state.upper[i] - x) <= 2 * width

    cdef bint choose_direction(self, State state, double size) noexcept nogil:
        """Make the next direction, one width long and conjugate to those kept, if there is one.

        It follows the residual, which has this size, or if that is 0 a scattered line.
        """
        cdef Py_ssize_t n = state.n, k = self.count, i, j
        cdef double* p = state.trial.x
        cdef double overlap
        if size:
            weigh(n, -1 / size, self.residual, self.shares, p)
        else:
            for i in range(n):
                p[i] = self.shares[i] * scatter(i, k)
        # The changes have errors, so the first pass leaves a share of what it removes.
        for _ in range(2 if n <= SMALL else 1):
            for j in range(max(k - self.depth, 0), k):
                overlap = dot(n, self.change(state, j), p) / self.curvatures.data[j % self.depth]
                add_scaled(n, -overlap, self.direction(j), p)
        cdef double length = longest_share(n, p, self.shares)
        scale(n, self.unit / length, p, self.direction(k))
        return 0 < length < INFINITY and all_finite(n, self.direction(k))

    cdef Py_ssize_t find_untouched(self, State state) noexcept nogil:
        """A large problem's probe stops early, and may not reach a variable with a tiny width."""
        cdef double least = 1e-3, change
        cdef Py_ssize_t i, found = -1
        for i in range(state.n):
            change = fabs(self.residual[i] - state.here.g[i])
            if change < least * fabs(state.here.g[i]) and self.shares[i]:
                least, found = change / fabs(state.here.g[i]), i
        return found

    cdef double* axis(self, State state, Py_ssize_t i) noexcept nogil:
        if i < 0:
            return NULL
        memset(self.residual, 0, state.n * sizeof(double))
        self.residual[i] = self.unit * self.shares[i]
        return self.residual

    cdef Py_ssize_t take_axis(self, State state, double* p) noexcept nogil:
        cdef double share, largest = 0
        cdef Py_ssize_t i, found = -1
        for i in range(state.n):
            share = fabs(p[i]) / self.shares[i] if self.shares[i] and state.here.g[i] else 0
            if share > largest:
                largest, found = share, i
        if found >= 0:
            p[found] = 0
        return found

    cdef double* direction(self, Py_ssize_t k) noexcept nogil:
        return self.rows.row(1 + k % self.depth)

    cdef double* change(self, State state, Py_ssize_t k) noexcept nogil:
        if state.n > SMALL and not state.lower:
            return state.trial.g
        return self.rows.row(1 + self.depth + k % self.depth)


cdef void send_to_bounds(State state, const float* shares) noexcept nogil:
    """Begin the step with the variables that are too near a bound to have a width."""
    cdef Py_ssize_t i
    memset(state.direction, 0, state.n * sizeof(double))
    for i in range(state.n if state.lower else 0):
        if not (shares[i] or state.is_held(i)):
            state.direction[i] = room_downhill(state, i)


cdef void add_to_step(State state, const double* p, double slope, double curvature) noexcept nogil:
    add_scaled(state.n, -slope / curvature, p, state.direction)
    state.decrease += slope / curvature * slope / 2
