"""Levenberg-Marquardt: minimise |r + J p|² subject to |D p| ≤ Δ.

D holds the largest norm that each column of J has had, so the units of x do not matter. Where the
residuals are large, JᵀJ is a poor Hessian: progress is slow, and a minimum at which J is singular
cannot be recognised. The missing term Σ rᵢ ∇²rᵢ is then measured and added.
"""

from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from _fastopt.fitting.jacobian cimport Base, Column
from _fastopt.fitting.subproblem cimport FREE, HELD
from _fastopt.kernels.misfit cimport LINEAR, SOFTENING, Misfit, take_misfit
from _fastopt.kernels.vector cimport dot
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport MAX_EVALUATIONS, NOT_FINITE


cdef class LevenbergMarquardt(Method):
    def __init__(self, SumOfSquares squares not None):
        cdef Py_ssize_t n = squares.n
        cdef Rows memory = Rows(1, (n + 2) * n)
        self.memory = memory
        self.squares = squares
        self.linear = Subproblem(n)
        self.largest = memory.row(0)
        self.unit = self.largest + n
        self.curvature = self.unit + n

    cdef void reset(self, State state) noexcept nogil:
        self.curved = False
        self.kink = -1
        self.fewest_dependent = state.n
        self.restart()

    cdef void restart(self) noexcept nogil:
        memset(self.largest, 0, self.squares.n * sizeof(double))
        self.radius = 0

    cdef int factorize(self, State state, bint roughly) except -1 nogil:
        cdef Py_ssize_t m = self.squares.m, j
        cdef double norm
        for j in range(state.n):
            norm = self.squares.about[j].norm
            self.largest[j] = max(self.largest[j], norm)
            self.unit[j] = 1 / norm if norm else 0
            self.linear.metric[j] = min(self.largest[j] / norm, 1e40) if norm else 1
        # With unit columns the least singular value is over half the determinant. These keep
        # eleven digits of the step, or the eight that a forward difference has.
        cdef double least = 1e-2 if self.sharp else 3e-4
        if not (roughly and self.linear.factorize_roughly(m, self.squares.columns) > least):
            self.linear.factorize(m, self.squares.columns)
        return 0

    cdef int propose(self, State state) except -1 nogil:
        cdef Py_ssize_t n = state.n, j
        cdef double size = self.squares.base.size, total = 0, pivot
        self.sharp = self.squares.was_sharp
        self.factorize(state, n <= 16 and not has_lost_column(self.squares))
        for j in range(n):
            self.linear.freedom[j] = HELD if j == self.kink or is_held(self, state, j) else FREE
        self.dependent = self.linear.find_rank(self.squares.error)
        self.fewest_dependent = min(self.fewest_dependent, self.dependent)
        self.softened = False
        if self.curved:
            self.curved = self.linear.add_curvature(self.curvature, self.unit)
            self.linear.reduce(0)
        elif self.squares.loss != LINEAR and not self.dependent and self.linear.offset() < 0.1:
            # Reweighting alone is safe from afar, but converges slowly.
            memset(self.curvature, 0, n * n * sizeof(double))
            soften(self.squares, self.curvature)
            self.softened = self.linear.add_curvature(self.curvature, self.unit)
            self.linear.reduce(0)
        self.linear.solve()

        self.doubt = 0
        for j in range(n):
            state.direction[j] = self.linear.z[j] * size * self.unit[j]
            if self.linear.freedom[j] == FREE:
                pivot = fabs(self.linear.reduced[j * (n + 1) + j])
                self.doubt = max(self.doubt, self.squares.error[j] / pivot)
        self.offset = self.linear.offset()

        if self.radius == 0:
            # The first step may change x by about its own size, or by enough to cancel r.
            for j in range(n):
                total += (self.largest[j] * state.here.x[j] / size) ** 2
            self.radius = size * sqrt(max(total, 1.0))
        return 0 if isfinite(self.offset) else NOT_FINITE

    cdef int measure_curvature(self, State state) except -1 nogil:
        cdef Py_ssize_t n = state.n, j, k
        cdef int status = 0
        cdef double* h = self.curvature
        # Jᵀr first, as the differences overwrite the columns.
        cdef double* gradient = self.linear.z
        cdef double* r = self.squares.columns + n * self.squares.m
        for k in range(n):
            gradient[k] = dot(self.squares.m, self.squares.columns + k * self.squares.m, r)
            gradient[k] *= self.squares.about[k].norm
        for j in range(n):
            status = status or difference_gradient(self, state, j, gradient, h + j * n)
        status = self.squares.linearize(state.here.x, state.here.g) or status
        if status == MAX_EVALUATIONS:
            return status
        for j in range(n):
            for k in range(j):
                h[j * n + k] = (h[j * n + k] + h[k * n + j]) / 2
        if self.squares.loss != LINEAR:
            soften(self.squares, h)
        self.curved = status == 0
        # A parameter with little slope and much curvature must not be given a long rein.
        for j in range(n if self.curved else 0):
            self.largest[j] = max(self.largest[j], sqrt(fabs(h[j * n + j])))
        return 0


cdef bint has_lost_column(SumOfSquares squares) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(squares.n):
        if squares.about[j].norm == 0:
            return True
    return False


cdef bint is_held(LevenbergMarquardt self, State state, Py_ssize_t j) noexcept nogil:
    """As `State.is_held`, but from the scaled gradient, which cannot underflow."""
    cdef bint cannot_fall = state.here.x[j] <= self.squares.lower[j]
    cdef bint cannot_rise = state.here.x[j] >= self.squares.upper[j]
    if cannot_fall == cannot_rise:
        return cannot_fall
    cdef Py_ssize_t m = self.squares.m
    cdef double slope = dot(m, self.squares.columns + j * m, self.squares.columns + state.n * m)
    return slope > 0 if cannot_fall else slope < 0


cdef int difference_gradient(
    LevenbergMarquardt self, State state, Py_ssize_t j, const double* gradient, double* row
) except -1 nogil:
    """Row j of Σ rᵢ ∇²rᵢ: the change in Jᵀr along eⱼ, with r and the weights held as they are."""
    cdef Py_ssize_t n = state.n, m = self.squares.m, k
    cdef double x = state.here.x[j], step = 30 * self.squares.about[j].step
    cdef double* moved = state.trial.x
    if not isfinite(step):
        step = 1e-6 * max(fabs(x), 1e-2 * state.peak[j])
        step = step or 1e-6 * self.squares.base.size * self.unit[j]
    if self.squares.upper[j] - x < min(step, x - self.squares.lower[j]):
        step = -step
    memcpy(moved, state.here.x, n * sizeof(double))
    moved[j] = min(max(x + step, self.squares.lower[j]), self.squares.upper[j])
    step = moved[j] - x
    if step == 0:
        memset(row, 0, n * sizeof(double))
        return 0

    cdef Base base = self.squares.base
    base.x = moved
    base.r = self.squares.latest
    if not self.squares.spend(1):
        return MAX_EVALUATIONS
    self.squares.residuals.compute(moved, self.squares.latest)
    cdef Column* about = self.squares.about + n
    memcpy(about, self.squares.about, n * sizeof(Column))
    self.squares.njev += 1
    cdef int status = self.squares.differences.fill(
        self.squares, &base, True, self.squares.columns, about
    )
    for k in range(n):
        row[k] = dot(m, self.squares.columns + k * m, self.squares.columns + n * m) - gradient[k]
        row[k] *= base.size / step
    return status


cdef int soften(SumOfSquares squares, double* h) except -1 nogil:
    """Subtract the curvature that the weights of a robust loss overstate."""
    cdef Py_ssize_t n = squares.n, m = squares.m, j, k
    cdef Misfit shares = Misfit(NULL, NULL, NULL, squares.sums, 1)
    cdef double product
    squares.loss_terms(SOFTENING, squares.r, squares.sums)
    for j in range(n):
        take_misfit(m, squares.columns + j * m, shares, squares.spare)
        for k in range(j + 1):
            product = dot(m, squares.spare, squares.columns + k * m)
            h[j * n + k] -= product * squares.about[j].norm * squares.about[k].norm
    return 0
