"""The objective ½ Σ s² ρ(rᵢ² / s²), and its linearisation at the current point.

A robust loss ρ enters the linearisation as the row weights ρ′. The columns are kept at unit norm,
so that nothing downstream sees the units of x or of r.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from _fastopt.fitting.losses cimport LINEAR, loss_value, loss_weight
from _fastopt.kernels.vector cimport dot, norm, scale
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport MAX_EVALUATIONS, NOT_FINITE
from _fastopt.threads cimport poll_interrupt

LOSSES = ("linear", "soft_l1", "huber", "cauchy", "arctan")  # in the order of `Loss`

# Below this the reciprocal of a norm overflows.
cdef double TINY = 1e-300


cdef class SumOfSquares(Objective):
    def __init__(self, Residuals residuals not None, bounds, str loss, double f_scale):
        cdef Py_ssize_t n = residuals.n, m = residuals.m, j
        Objective.__init__(self, n)
        self.residuals = residuals
        self.needs_gil = residuals.needs_gil
        self.has_gradient = True
        self.m = m
        self.loss = <Loss><int>LOSSES.index(loss)
        self.f_scale = f_scale

        cdef Rows tall = Rows(1, (n + 8) * m)
        cdef Rows small = Rows(4, 2 * n * sizeof(Column) // sizeof(double))
        self.memory = (tall, small)
        self.columns = tall.row(0)
        self.r = self.columns + (n + 1) * m
        self.latest = self.r + m
        self.spare = self.latest + m
        self.root_weight = self.spare + m
        self.sums = self.root_weight + m
        self.about = <Column*>small.row(0)
        self.error = small.row(1)
        self.lower = small.row(2)
        self.upper = small.row(3)
        for j in range(n):
            self.lower[j] = -INFINITY if bounds is None else bounds[0][j]
            self.upper[j] = INFINITY if bounds is None else bounds[1][j]
        self.differences = Differences(residuals)
        self.differences.lower = self.lower
        self.differences.upper = self.upper

    cdef void reset(self) noexcept nogil:
        Objective.reset(self)
        memset(self.about, 0, self.n * sizeof(Column))
        self.sharp = self.residuals.has_jacobian
        self.linearized = False
        self.base.epsilon = DBL_EPSILON

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        cdef double total = 0, z
        cdef Py_ssize_t i
        if self.m > 10_000:
            poll_interrupt()
        self.residuals.compute(x, self.latest)
        self.latest_magnitude = norm(self.m, self.latest)
        if self.loss != LINEAR and 1e-8 * self.f_scale < self.latest_magnitude < INFINITY:
            for i in range(self.m):
                z = self.latest[i] / self.f_scale
                total += loss_value(self.loss, z * z)
            self.latest_magnitude = self.f_scale * sqrt(total)
        if self.nfev == 1:
            memcpy(self.r, self.latest, self.m * sizeof(double))
            self.magnitude = self.latest_magnitude
        f[0] = self.latest_magnitude * self.latest_magnitude / 2
        return 0

    cdef int gradient(self, const double* x, double f, double* g) except -1 nogil:
        self.exchange()
        cdef int status = self.linearize(x, g)
        if status:
            self.exchange()
        return status

    cdef void exchange(self) noexcept nogil:
        self.r, self.latest = self.latest, self.r
        self.magnitude, self.latest_magnitude = self.latest_magnitude, self.magnitude

    cdef bint sharpen(self, double noise) noexcept nogil:
        cdef bint improves = not self.sharp
        self.sharp = True
        return improves

    cdef int linearize(self, const double* x, double* g) except -1 nogil:
        cdef Py_ssize_t m = self.m, i, j
        cdef double* weighted = self.columns + self.n * m
        cdef double z
        cdef int status
        if not self.residuals.has_jacobian and self.maxfun - self.nfev < (1 + self.sharp) * self.n:
            return MAX_EVALUATIONS
        self.linearized = False
        self.was_sharp = self.sharp
        self.base.x = x
        self.base.r = self.r
        self.base.root_weight = NULL if self.loss == LINEAR else self.root_weight
        self.base.epsilon = max(self.base.epsilon, self.residuals.epsilon)
        if self.loss == LINEAR:
            self.base.size = self.magnitude
        else:
            for i in range(m):
                z = self.r[i] / self.f_scale
                self.root_weight[i] = sqrt(loss_weight(self.loss, z * z))
                weighted[i] = self.root_weight[i] * self.r[i]
            self.base.size = norm(m, weighted)
        self.base.size = max(self.base.size, TINY)
        scale(m, 1 / self.base.size, self.r if self.loss == LINEAR else weighted, weighted)

        self.base.noise = self.base.epsilon * self.terms(x)
        status = self.differences.fill(self, &self.base, self.sharp, self.columns, self.about)
        if status:
            return status
        self.base.noise = self.base.epsilon * self.terms(x)
        if not isfinite(self.base.noise):
            return NOT_FINITE

        for j in range(self.n):
            if self.about[j].norm < TINY:
                self.about[j].norm = 0
                self.error[j] = 1
                memset(self.columns + j * m, 0, m * sizeof(double))
            else:
                z = self.base.noise / (self.about[j].norm * self.about[j].step)
                self.error[j] = min(z + self.about[j].truncation, 1.0)
                scale(m, 1 / self.about[j].norm, self.columns + j * m, self.columns + j * m)
            g[j] = dot(m, self.columns + j * m, weighted) * self.about[j].norm * self.base.size
        self.linearized = True
        return 0

    cdef void arrive(self, double* g) noexcept nogil:
        cdef Py_ssize_t j
        self.exchange()
        for j in range(self.n):
            g[j] = dot(self.m, self.columns + j * self.m, self.r) * self.about[j].norm

    cdef double terms(self, const double* x) noexcept nogil:
        """The size of the terms that cancel in a residual, as far as the Jacobian shows them."""
        cdef double total = self.base.size
        cdef Py_ssize_t j
        for j in range(self.n):
            total += self.about[j].norm * fabs(x[j])
        return total

    cdef double gain(self) noexcept nogil:
        cdef double saved = (self.magnitude - self.latest_magnitude) / self.base.size
        if not isfinite(saved):
            return -INFINITY
        return saved * ((self.magnitude + self.latest_magnitude) / self.base.size)

    cdef double blur(self) noexcept nogil:
        cdef double excess = self.magnitude / self.base.size
        return 2 * self.base.noise / self.base.size + 8 * DBL_EPSILON * excess * excess
