"""Quasi-Newton methods: step along d = −B⁻¹g, then teach B the step s and the gradient's change y.

With bounds, L-BFGS pins the variables that a gradient step would take to a bound, moves the rest
by the model of those alone, and leaves the search to project the path (Bertsekas's two metrics).
"""

cimport cython
from libc.float cimport DBL_EPSILON

from _fastopt.kernels.history cimport Box, choose_free, confine
from _fastopt.kernels.steps cimport blend, secant_pair
from _fastopt.kernels.vector cimport all_finite
from _fastopt.optimize.curvature cimport Curvature, Pair, has_curvature
from _fastopt.optimize.method cimport Method, first_step
from _fastopt.optimize.pairs cimport Pairs
from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.state cimport State


cdef class QuasiNewton(Method):
    cdef Curvature model
    cdef Rows rows
    cdef double slope  # of the last proposal

    def __init__(self, Curvature model not None):
        self.model = model
        self.rows = Rows(2, model.n)

    cdef void reset(self, State state) noexcept nogil:
        self.model.clear()

    cdef int propose(self, State state) except -1 nogil:
        self.find_direction(state)
        # Only rounding or overflow can make the model point uphill.
        if not state.slope <= 0:
            self.model.clear()
            self.find_direction(state)
        self.slope = state.slope
        state.decrease = -state.slope / 2
        state.modelled = True
        return 0

    cdef int find_direction(self, State state) except -1 nogil:
        if self.model.count or self.model.init_scale:
            return self.model.descend(state.here.g, state.direction, &state.slope)
        return blend(state.n, 0, state.here.g, -first_step(state), state.here.g,
                     state.direction, &state.slope)

    cdef int learn(self, State state) except -1 nogil:
        cdef Pair pair
        self.measure(state, self.rows.row(0), self.rows.row(1), &pair)
        self.model.add(pair)
        return 0

    cdef int measure(self, State state, double* s, double* y, Pair* pair) except -1 nogil:
        cdef double[3] sums
        secant_pair(state.n, state.here.x, state.trial.x, state.here.g, state.trial.g, s, y, sums)
        # A change of slope at the level of its rounding is no curvature.
        cdef double sy = sums[0] if sums[0] > -DBL_EPSILON * sums[2] else 0
        pair[0] = Pair(s, y, sy, sums[1], -sums[2] / self.slope * sums[2])
        return 0

    def save(self):
        return self.model.save()

    def load(self, saved):
        self.model.load(saved)


@cython.final
cdef class LimitedMemory(QuasiNewton):
    cdef Pairs pairs

    def __init__(self, Pairs pairs not None, bint bounded):
        self.model = self.pairs = pairs
        if bounded:
            self.rows = Rows(1, pairs.n)
            pairs.mask = self.rows.data

    cdef int find_direction(self, State state) except -1 nogil:
        cdef double changes
        if self.pairs.count == 0:
            self.pairs.gamma = self.first_scale(state)
        if not state.lower:
            return self.pairs.descend(state.here.g, state.direction, &state.slope)

        cdef Box box = Box(state.here.x, state.here.g, state.lower, state.upper, self.rows.data)
        choose_free(state.n, box, 2 * self.pairs.gamma, &changes)
        if changes:
            self.pairs.known = 0
        self.pairs.descend(state.here.g, state.direction, &state.slope)
        return confine(state.n, box, state.direction, &state.slope)

    cdef double first_scale(self, State state) noexcept nogil:
        if self.pairs.init_scale:
            return 1 / self.pairs.init_scale
        # A closed box limits the step, and there L-BFGS-B starts from the plain identity.
        if state.lower and all_finite(state.n, state.lower) and all_finite(state.n, state.upper):
            return 1 if state.nit == 0 else first_step(state)
        return first_step(state)

    cdef int learn(self, State state) except -1 nogil:
        # The pair is formed where it will lie, which saves copying it.
        self.pairs.make_room()
        cdef double** rows = self.pairs.rows + 2 * self.pairs.count
        cdef Pair pair
        self.measure(state, rows[0], rows[1], &pair)
        if has_curvature(pair):
            self.pairs.keep(pair)
        return 0
