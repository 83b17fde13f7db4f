"""Jacobians by finite differences, each column with a step fitted to what it measures.

Let a column have norm D and change by its own size over a length L, and let the residuals carry
rounding errors of norm ν. A central difference with step h has the relative error

    ν / (D h) + (h / L)² / 6,

which is least near h = L ∛(ν / (D L)). The same two evaluations give D and L, so a step that was
far off is found out and corrected. Nothing rests on the size of the parameter, which may be zero,
or a date.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, cbrt, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from _fastopt.kernels.misfit cimport Misfit, take_misfit
from _fastopt.kernels.vector cimport add_scaled, combine, norm
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport MAX_EVALUATIONS, NOT_FINITE
from _fastopt.threads cimport poll_interrupt

cdef enum:
    MAX_TRIES = 12

cdef double EXACT = 8 * DBL_EPSILON  # the relative error of the caller's own Jacobian


cdef class Differences:
    def __init__(self, Residuals residuals not None):
        cdef Rows memory = Rows(1, residuals.n + residuals.m)
        self.memory = memory
        self.residuals = residuals
        self.n = residuals.n
        self.m = residuals.m
        self.moved = memory.row(0)
        self.second = self.moved + self.n

    cdef int fill(
        self, Objective budget, Base* base, bint central, double* columns, Column* about
    ) except -1 nogil:
        """Forward differences where they are good enough and allowed, central ones elsewhere."""
        cdef Py_ssize_t j
        cdef int status
        memcpy(self.moved, base.x, self.n * sizeof(double))
        if self.residuals.has_jacobian:
            return self.exact(budget, base, columns, about)
        for j in range(self.n):
            if self.m > 10_000:
                poll_interrupt()
            status = NOT_FINITE
            if not central:
                status = self.forward(budget, base, j, columns + j * self.m, about + j)
            if status == NOT_FINITE:
                status = self.central(budget, base, j, columns + j * self.m, about + j)
            if status:
                return status
        return 0

    cdef int exact(
        self, Objective budget, Base* base, double* columns, Column* about
    ) except -1 nogil:
        cdef Py_ssize_t j
        cdef int status = 0
        cdef double* column
        cdef Misfit rows = Misfit(NULL, self.residuals.sigma, NULL, base.root_weight, 1)
        self.residuals.jacobian(base.x, columns)
        for j in range(self.n):
            column = columns + j * self.m
            about[j] = Column(take_misfit(self.m, column, rows, column), INFINITY, EXACT, 0)
            # On a bound a slope may be infinite, as that of √x is, and a chord has the right sign.
            if not isfinite(about[j].norm) and not self.lower[j] < base.x[j] < self.upper[j]:
                status = status or self.central(budget, base, j, column, about + j)
        return status

    cdef int forward(
        self, Objective budget, Base* base, Py_ssize_t j, double* column, Column* about
    ) except -1 nogil:
        """The textbook step √ε |x|. Return NOT_FINITE if it does not suit this parameter."""
        cdef double root = sqrt(base.epsilon)
        cdef double step = root * fabs(base.x[j])
        if base.x[j] + step > self.upper[j]:
            step = -step
        if fabs(step) < DBL_MIN or base.x[j] + step < self.lower[j]:
            return NOT_FINITE
        # Residuals that vanish say nothing against a step that suited them before.
        cdef double size = base.size if about.next_step else base.extent
        if about.norm > 0 and not suits(base, size, about.norm * fabs(step)):
            return NOT_FINITE
        if not budget.spend(1):
            return MAX_EVALUATIONS
        about.norm = self.quotient(base, j, &step, column)
        about.step = fabs(step)
        about.truncation = 10 * root
        about.next_step = 0
        return 0 if suits(base, size, about.norm * about.step) else NOT_FINITE

    cdef int central(
        self, Objective budget, Base* base, Py_ssize_t j, double* column, Column* about
    ) except -1 nogil:
        """Three-point differences, one-sided beside a bound or the edge of the domain."""
        cdef double size = fabs(base.x[j])
        cdef double above = self.upper[j] - base.x[j]
        cdef double below = base.x[j] - self.lower[j]
        cdef double root = cbrt(base.epsilon)
        cdef double smallest = max(4 * DBL_EPSILON * size, 1e-290)
        cdef double h = about.next_step if about.next_step > 0 else root * (size if size else 1)
        cdef double too_short = 0, too_long = INFINITY
        cdef double a, b, at_a, at_b, bend, better
        cdef int side = 0, attempt

        if max(above, below) < 2 * smallest:
            memset(column, 0, self.m * sizeof(double))
            about[0] = Column(0, INFINITY, 0, 0)
            return 0
        for attempt in range(MAX_TRIES):
            h = min(max(h, smallest), max(above, below) / 2)
            a = -h if side < 0 or (side == 0 and h > above) else h
            b = -a if side == 0 and h <= min(above, below) else 2 * a
            if not -below <= b <= above:
                a = b = (above if b > 0 else -below)
                a /= 2
            if not budget.spend(2):
                return MAX_EVALUATIONS
            at_a = self.quotient(base, j, &a, column)
            at_b = self.quotient(base, j, &b, self.second)
            if a * b < 0 and attempt >= 3:
                side = <int>isfinite(at_a) - <int>isfinite(at_b)  # the one that is in the domain
            extrapolate(self.m, a, b, column, self.second)
            about.norm = norm(self.m, column)
            about.step = h
            bend = norm(self.m, self.second)

            if isfinite(about.norm + bend):
                better = assess(base, size, root, bend, about)
                if about.truncation + base.noise / (about.norm * h) < 30 * root * root:
                    about.next_step = better
                    return 0
            elif side and a * b < 0:
                h = root * (size if size else 1)
                too_long = INFINITY
                continue
            else:
                better = h / 100
            about.next_step = h
            if better > h:
                too_short = h
            else:
                too_long = h
            if not too_short < better < too_long:
                better = sqrt(too_short) * sqrt(too_long)
            better = min(max(better, smallest), max(above, below) / 2)
            if isfinite(about.norm + bend) and h / 3 < better < 3 * h:
                break
            h = better
        if not isfinite(about.norm):
            about.next_step = 0
            return NOT_FINITE
        if about.truncation > 0.1:
            about.norm = 0  # no step showed a slope: the model is flat here, or at a turning point
        return 0

    cdef double quotient(self, Base* base, Py_ssize_t j, double* step, double* out) except -1 nogil:
        """out = (r(x + step eⱼ) − r(x)) / step, with the step as it is after rounding."""
        self.moved[j] = min(max(base.x[j] + step[0], self.lower[j]), self.upper[j])
        step[0] = self.moved[j] - base.x[j]
        size = self.residuals.compare(self.moved, base.r, 1 / step[0], base.root_weight, out)
        self.moved[j] = base.x[j]
        return size


cdef inline bint suits(Base* base, double size, double change) noexcept nogil:
    """Whether a change is far above rounding, and yet too small to have met any curvature."""
    return 1e4 * base.noise < change < 1e-4 * size


cdef void extrapolate(Py_ssize_t m, double a, double b, double* at_a, double* at_b) noexcept nogil:
    """Turn the quotients at steps a and b into the derivative, and a times the second one."""
    cdef double share = a / (a - b)
    combine(m, 2 * share, at_a, -2 * share, at_b, at_b)
    add_scaled(m, -0.5, at_b, at_a)


cdef double assess(Base* base, double size, double root, double bend, Column* about) noexcept nogil:
    """Set the column's truncation error, and return a better step. `bend` is h |r″|."""
    cdef double h = about.step
    cdef double noise = max(base.noise, base.epsilon * about.norm * size)
    cdef bint curved = bend * h > 4 * noise
    about.truncation = 1
    if not curved and about.norm * h <= 4 * noise:
        # Nothing was seen. Look further, but not at values that the model was never meant for.
        if h < 0.2 * size:
            return min(1e3 * h, 0.9 * size)
        return max(h, min(max(1e3 * h, root), max(0.5, 1e6 * noise)))

    # A column that shows no curvature is trusted as far as it takes to change the whole model.
    cdef double length = max(size, noise / base.epsilon / about.norm)
    if curved:
        length = min(length, h * about.norm / bend)
    if not length > 0:
        return h / 1e3
    about.truncation = (h / length) ** 2 / 6
    cdef double better = length * cbrt(noise / (about.norm * length))
    return min(max(better, h / 1e4), 1e4 * h)
