"""A second opinion on the Newton step: conjugate gradients on H d = −g, with H p ≈ g(x + p) − g(x).

A method's own model knows only the directions that it has explored. In a narrow valley it
proposes tiny steps far from the minimum, so its word alone never ends a run. The probe measures
the curvature afresh, in variables scaled by their sizes, and owes nothing to that model.
"""

cimport cython
from libc.math cimport INFINITY, fabs

from _fastopt.kernels.vector cimport add_scaled, all_finite, dot
from _fastopt.optimize.scales cimport measure_scales, room_downhill, scatter, width_of
from _fastopt.status cimport STALLED

# Up to this size every direction is kept: rounding then cannot spoil their conjugacy.
cdef Py_ssize_t SMALL = 100
# Curvature this far below the largest is indistinguishable from none.
cdef double FLAT = 1e-24


@cython.final
cdef class Probe:
    def __init__(self, Py_ssize_t n, bint bounded):
        self.depth = n if n <= SMALL else 1
        # A large problem's one change of gradient can stay in the trial point.
        self.rows = Rows(1 + self.depth * (2 if bounded or n <= SMALL else 1), n)
        self.curvatures = Rows(1, self.depth)
        self.residual = self.rows.row(0)

    cdef int measure(self, State state) except -1 nogil:
        cdef Py_ssize_t n = state.n, free = 0, i, k
        cdef double* p
        cdef double* q
        cdef double curvature, slope, first, remaining
        cdef int status
        state.clear_proposal()
        state.decrease = 0
        self.scales = measure_scales(state)
        self.escape = NULL
        self.stiffness = 0
        for i in range(n):
            self.residual[i] = state.here.g[i]
            if width_of(state, &self.scales, i) > 0:
                free += 1
                state.direction[i] = 0
            else:
                state.direction[i] = 0 if state.is_held(i) else room_downhill(state, i)

        # The effort stays in proportion to that of the run. Small problems explore every
        # direction, gradient or none, which is what reveals a saddle.
        first = remaining = self.residual_size(state)
        for k in range(free if n <= SMALL else min(free, 20 + state.nit // 4)):
            if k > 0 and remaining <= 1e-4 * first and (n > SMALL or k >= 12 + state.nit // 2):
                break
            if not self.choose_direction(state, k, remaining <= 1e-10 * first) > 0:
                break
            p, q = self.direction(k), self.change(state, k)
            status = gradient_change(state, p, q)
            if status:
                return status

            curvature = dot(n, p, q)
            self.stiffness = max(self.stiffness, curvature)
            if not curvature > FLAT * self.stiffness:
                self.escape = p
                self.escape_curvature = min(curvature, 0.0)
                break
            self.curvatures.data[k % self.depth] = curvature
            slope = dot(n, p, self.residual)
            add_scaled(n, -slope / curvature, p, state.direction)
            add_scaled(n, -slope / curvature, q, self.residual)
            state.decrease += slope / curvature * slope / 2
            remaining = self.residual_size(state)
        self.truncated = n > SMALL and remaining > 1e-4 * first
        state.slope = dot(n, state.here.g, state.direction)
        return 0

    cdef double choose_direction(self, State state, Py_ssize_t k, bint explore) noexcept nogil:
        """Make direction k, one width long and conjugate to those kept, or return 0."""
        cdef Py_ssize_t n = state.n, i, j
        cdef double* p = state.trial.x
        cdef double width, overlap, length = 0
        cdef double size = 0 if explore else self.residual_size(state)
        for i in range(n):
            width = width_of(state, &self.scales, i)
            p[i] = width * (scatter(i, k) if explore else -width * self.residual[i] / size)
        for j in range(max(k - self.depth, 0), k):
            overlap = dot(n, self.change(state, j), p) / self.curvatures.data[j % self.depth]
            add_scaled(n, -overlap, self.direction(j), p)
        for i in range(n):
            if p[i] != 0:
                length = max(length, fabs(p[i]) / width_of(state, &self.scales, i))
        cdef double* kept = self.direction(k)
        for i in range(n):
            kept[i] = p[i] / length
        return length

    cdef double* take_axis(self, State state, double* p) noexcept nogil:
        cdef double share, largest = 0, width
        cdef Py_ssize_t i, axis = 0
        for i in range(state.n):
            self.residual[i] = 0
            width = width_of(state, &self.scales, i)
            share = fabs(p[i]) / width if width > 0 and state.here.g[i] != 0 else 0
            if share > largest:
                largest, axis = share, i
        if largest == 0:
            return NULL
        p[axis] = 0
        self.residual[axis] = width_of(state, &self.scales, axis)
        return self.residual

    cdef double residual_size(self, State state) noexcept nogil:
        cdef double size = 0
        cdef Py_ssize_t i
        for i in range(state.n):
            size += fabs(self.residual[i]) * width_of(state, &self.scales, i)
        return size

    cdef double* direction(self, Py_ssize_t k) noexcept nogil:
        return self.rows.row(1 + k % self.depth)

    cdef double* change(self, State state, Py_ssize_t k) noexcept nogil:
        if state.n > SMALL and not state.lower:
            return state.trial.g
        return self.rows.row(1 + self.depth + k % self.depth)


cdef int gradient_change(State state, const double* p, double* change) except -1 nogil:
    cdef double share = 1
    cdef int status
    for _ in range(4):
        status = difference_towards(state, share, p, change)
        if status == STALLED:
            status = difference_towards(state, -share, p, change)
        if status != STALLED and (status or not is_past_parabola(state)):
            break
        share /= 100
    return status


cdef bint is_past_parabola(State state) noexcept nogil:
    """Whether f climbs to the trial point far faster than a parabola would.

    That is so when x is a large offset from a narrow minimum, and curvature is then overstated.
    """
    cdef double tangent = 0, curvature = 0, move
    cdef Py_ssize_t i
    for i in range(state.n):
        move = state.trial.x[i] - state.here.x[i]
        tangent += state.here.g[i] * move
        curvature += (state.trial.g[i] - state.here.g[i]) * move
    if curvature <= max(1e3 * state.rounding(), 1e-9 * (state.first_f - state.here.f)):
        return False
    return state.trial.f - state.here.f - tangent < 0.35 * curvature


cdef int difference_towards(
    State state, double share, const double* p, double* change
) except -1 nogil:
    """Difference along share · p. Variables that a bound blocks go the other way, afterwards."""
    cdef const double* x = state.here.x
    cdef double ahead
    cdef bint blocked, any_blocked = False
    cdef Py_ssize_t i
    cdef int status, second
    for second in range(2):
        for i in range(state.n):
            ahead = x[i] + share * p[i]
            blocked = state.lower != NULL and not state.lower[i] <= ahead <= state.upper[i]
            any_blocked |= blocked
            if second:
                state.trial.x[i] = x[i] - share * p[i] if blocked else x[i]
            else:
                state.trial.x[i] = x[i] if blocked else ahead
        status = state.evaluate(&state.trial)
        if status or state.trial.f == INFINITY:
            return status or STALLED
        status = state.differentiate(&state.trial)
        if status:
            return status
        for i in range(state.n):
            ahead = 0 if state.is_held(i) else (state.trial.g[i] - state.here.g[i]) / share
            change[i] = change[i] - ahead if second else ahead
        if not any_blocked:
            break
    return 0 if all_finite(state.n, change) else STALLED
