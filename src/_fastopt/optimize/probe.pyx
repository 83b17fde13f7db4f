"""A second opinion on the Newton step: conjugate gradients on H d = −g, with H p ≈ g(x + p) − g(x).

A method's own model knows only the directions that it has explored. In a narrow valley it
proposes tiny steps far from the minimum, so its word alone never ends a run. The probe measures
the curvature afresh, in variables scaled by their sizes, and owes nothing to that model.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from _fastopt.kernels.slabs cimport padded
from _fastopt.kernels.vector cimport add_scaled, all_finite, combine, dot, scale
from _fastopt.kernels.weighted cimport longest_share, weigh, weighted_size
from _fastopt.optimize.scales cimport measure_scales, room_downhill, scatter, width_of
from _fastopt.status cimport STALLED

# Curvature this far below the largest is indistinguishable from none.
cdef double FLAT = 1e-24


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
        self.truncated = self.near_bounds = False

    cdef int measure(self, State state) except -1 nogil:
        cdef Py_ssize_t n = state.n, free = self.prepare(state), k
        cdef double* p
        cdef double* q
        cdef double curvature, slope, first = weighted_size(n, self.residual, self.shares)
        cdef double remaining = first, enough = (1e-4 if n <= SMALL else 1e-3) * first
        cdef int status

        # The effort stays in proportion to that of the run. Small problems explore every
        # direction, gradient or none, which is what reveals a saddle.
        for k in range(free if n <= SMALL else min(free, 20 + state.nit // 2)):
            if k > 0 and remaining <= enough and (n > SMALL or k >= 12 + state.nit // 2):
                break
            if not self.choose_direction(state, k, remaining if remaining > 1e-10 * first else 0):
                break
            p, q = self.direction(k), self.change(state, k)
            status = gradient_change(state, p, self.near_bounds, q)
            if status:
                return status

            curvature = dot(n, p, q)
            self.stiffness = max(self.stiffness, curvature)
            if curvature < self.least_curvature or p == self.flattest:
                self.flattest, self.least_curvature = p, curvature
            if not curvature > FLAT * self.stiffness:
                self.escape = p
                self.escape_curvature = min(curvature, 0.0)
                break
            self.curvatures.data[k % self.depth] = curvature
            slope = dot(n, p, self.residual)
            add_scaled(n, -slope / curvature, p, state.direction)
            add_scaled(n, -slope / curvature, q, self.residual)
            state.decrease += slope / curvature * slope / 2
            remaining = weighted_size(n, self.residual, self.shares)
        if n > SMALL:
            self.truncated = remaining > enough
            self.untouched = self.find_untouched(state)
        state.slope = dot(n, state.here.g, state.direction)
        return 0

    cdef int seek_saddle(self, State state, bint idle) except -1 nogil:
        """Conjugate gradients from a scattered residual are Lanczos's method: a direction of
        negative curvature appears as soon as the lowest Ritz value is negative.
        """
        cdef Py_ssize_t n = state.n, i, k
        cdef double curvature
        cdef int status
        self.escape = NULL
        for i in range(n):
            self.residual[i] = 0
            if self.shares[i] and not (idle and state.here.g[i]):
                self.residual[i] = scatter(i, 1) / self.shares[i]
        cdef double first = weighted_size(n, self.residual, self.shares), remaining = first

        for k in range(min(6 + state.nit // 8, 40)):
            if not (remaining > 1e-5 * first and self.choose_direction(state, k, remaining)):
                break
            p, q = self.direction(k), self.change(state, k)
            status = gradient_change(state, p, self.near_bounds, q)
            if status:
                return 0 if status == STALLED else status
            curvature = dot(n, p, q)
            if not curvature > 0:
                self.escape = p if curvature < 0 else NULL
                self.escape_curvature = curvature
                break
            self.curvatures.data[0] = curvature
            add_scaled(n, -dot(n, p, self.residual) / curvature, q, self.residual)
            remaining = weighted_size(n, self.residual, self.shares)
        return 0

    cdef Py_ssize_t prepare(self, State state) noexcept nogil:
        """Set the widths, send the variables without one to their bounds, and count the rest."""
        cdef Py_ssize_t free = 0, i
        cdef double width, x
        state.clear_proposal()
        state.decrease = 0
        self.clear()
        self.scales = measure_scales(state)
        self.unit = self.scales.resolution * self.scales.largest
        for i in range(state.n):
            x, width = state.here.x[i], width_of(state, &self.scales, i)
            self.residual[i] = state.here.g[i]
            self.shares[i] = min(max(width / self.unit, 1e-37), 1e37) if width > 0 else 0
            state.direction[i] = 0
            if width > 0:
                free += 1
                if state.lower:
                    self.near_bounds |= min(x - state.lower[i], state.upper[i] - x) <= 2 * width
            elif state.lower and not state.is_held(i):
                state.direction[i] = room_downhill(state, i)
        return free

    cdef bint choose_direction(self, State state, Py_ssize_t k, double size) noexcept nogil:
        """Make direction k, one width long and conjugate to those kept, if there is one.

        It follows the residual, which has this size, or if that is 0 a scattered line.
        """
        cdef Py_ssize_t n = state.n, i, j
        cdef double* p = state.trial.x
        cdef double overlap
        if size:
            weigh(n, -1 / size, self.residual, self.shares, p)
        else:
            for i in range(n):
                p[i] = self.shares[i] * scatter(i, k)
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


cdef int gradient_change(
    State state, const double* p, bint near_bounds, double* change
) except -1 nogil:
    cdef double share = 1
    cdef int status
    for _ in range(4):
        status = difference(state, share, p, near_bounds, change)
        if status == STALLED:
            status = difference(state, -share, p, near_bounds, change)
        if status and status != STALLED:
            break
        if not status and not is_past_parabola(state, share * share * dot(state.n, p, change)):
            break
        share /= 100
    return status


cdef int difference(
    State state, double share, const double* p, bint near_bounds, double* change
) except -1 nogil:
    """Difference along share · p. Variables that a bound blocks go the other way, afterwards."""
    cdef Py_ssize_t n = state.n
    cdef bint any_blocked = False
    if near_bounds:
        any_blocked = place_part(state, share, p, False)
    else:
        combine(n, share, p, 1.0, state.here.x, state.trial.x)
    cdef int status = subtract_gradient(state)
    if status:
        return status
    scale(n, 1 / share, state.trial.g, change)
    if any_blocked:
        place_part(state, share, p, True)
        status = subtract_gradient(state)
        add_scaled(n, -1 / share, state.trial.g, change)
    return status


cdef bint place_part(State state, double share, const double* p, bint blocked) noexcept nogil:
    """Move the blocked variables backwards, or the others forwards. Return whether any is."""
    cdef bint is_blocked, any_blocked = False
    cdef double x, move
    cdef Py_ssize_t i
    for i in range(state.n):
        x, move = state.here.x[i], share * p[i]
        is_blocked = not state.lower[i] <= x + move <= state.upper[i]
        any_blocked |= is_blocked
        if is_blocked == blocked:
            x = min(max(x - move, state.lower[i]), state.upper[i]) if blocked else x + move
        state.trial.x[i] = x
    return any_blocked


cdef int subtract_gradient(State state) except -1 nogil:
    """Evaluate the trial point, and leave in its g the change from here."""
    cdef int status = state.evaluate(&state.trial)
    if status or state.trial.f == INFINITY:
        return status or STALLED
    status = state.differentiate(&state.trial)
    if status or not state.has_finite_gradient(&state.trial):
        return status or STALLED
    add_scaled(state.n, -1.0, state.here.g, state.trial.g)
    return 0


cdef bint is_past_parabola(State state, double curvature) noexcept nogil:
    """Whether f climbs to the trial point far faster than a parabola would.

    That is so when x is a large offset from a narrow minimum, and curvature is then overstated.
    """
    cdef double tangent = 0
    cdef Py_ssize_t i
    if curvature <= max(1e3 * state.rounding(), 1e-9 * (state.first_f - state.here.f)):
        return False
    for i in range(state.n):
        tangent += state.here.g[i] * (state.trial.x[i] - state.here.x[i])
    return state.trial.f - state.here.f - tangent < 0.35 * curvature
