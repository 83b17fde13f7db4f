"""The objective ½ Σ s² ρ(rᵢ² / s²), and its linearisation at the current point.

A robust loss ρ enters the linearisation as the row weights ρ′. The columns are kept at unit norm,
so that nothing downstream sees the units of x or of r.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from _fastopt.arrays cimport as_double, vector_from
from _fastopt.kernels.misfit cimport (
    CUSTOM, LINEAR, ROOT_WEIGHT, VALUE, Misfit, take_misfit, take_terms,
)
from _fastopt.kernels.vector cimport dot, scale
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport MAX_EVALUATIONS, NOT_FINITE
from _fastopt.threads cimport poll_interrupt

LOSSES = ("linear", "soft_l1", "huber", "cauchy", "arctan")  # in the order of `Loss`

# Below this the reciprocal of a norm overflows.
cdef double TINY = 1e-300


cdef object custom_terms(loss, Term term, r):
    """A term of a loss in SciPy's form, which gives ρ, ρ′ and ρ″ for an array of z = r²."""
    rho = as_double(loss(r * r), "the loss's result")
    if np.shape(rho) != (3, len(r)):
        raise ValueError(f"loss returned shape {np.shape(rho)}, not {(3, len(r))}.")
    if np.any(rho[:2] < 0):
        raise ValueError("loss returned a negative value or slope. It must rise from ρ(0) = 0.")
    if term == VALUE:
        return rho[0]
    if term == ROOT_WEIGHT:
        return np.sqrt(rho[1])
    return np.where(rho[1] > 0, -2 * r * r * rho[2] / rho[1], 0)


cdef class SumOfSquares(Objective):
    def __init__(self, Residuals residuals not None, bounds, loss, double f_scale):
        cdef Py_ssize_t n = residuals.n, m = residuals.m, j
        Objective.__init__(self, n)
        self.residuals = residuals
        self.needs_gil = residuals.needs_gil or callable(loss)
        self.has_gradient = True
        self.m = m
        self.loss = CUSTOM if callable(loss) else <Loss><int>LOSSES.index(loss)
        self.custom_loss = loss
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
        self.base.size = 0

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        if self.m > 10_000:
            poll_interrupt()
        cdef double size = self.residuals.compute(x, self.latest)
        # Near zero, where their terms could underflow, the named losses are all z.
        cdef double least = 0 if self.loss == CUSTOM else 1e-8 * self.f_scale
        if self.loss != LINEAR and least < size < INFINITY:
            size = self.f_scale * sqrt(self.loss_terms(VALUE, self.latest, self.sums))
        self.latest_magnitude = size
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

    cdef double loss_terms(self, Term term, const double* r, double* out) except? -1 nogil:
        if self.loss != CUSTOM:
            return take_terms(self.loss, term, self.m, r, self.f_scale, out)
        with gil:
            terms = custom_terms(self.custom_loss, term, vector_from(self.m, r) / self.f_scale)
            np.copyto(np.asarray(<double[:self.m]>out), terms)
            return terms.sum()

    cdef double weigh_latest(self, const double* origin) noexcept nogil:
        cdef Misfit misfit = Misfit(NULL, NULL, origin, self.base.root_weight, 1)
        return take_misfit(self.m, self.latest, misfit, self.spare)

    cdef void exchange(self) noexcept nogil:
        self.r, self.latest = self.latest, self.r
        self.magnitude, self.latest_magnitude = self.latest_magnitude, self.magnitude

    cdef bint sharpen(self, double noise) noexcept nogil:
        cdef bint improves = not self.sharp
        self.sharp = True
        return improves

    cdef int linearize(self, const double* x, double* g) except -1 nogil:
        cdef Py_ssize_t m = self.m, j
        cdef double* weighted = self.columns + self.n * m
        cdef double z, size = self.magnitude
        cdef int status
        if not self.residuals.has_jacobian and self.maxfun - self.nfev < (1 + self.sharp) * self.n:
            return MAX_EVALUATIONS
        self.linearized = False
        self.was_sharp = self.sharp
        self.base.x = x
        self.base.r = self.r
        self.base.root_weight = NULL if self.loss == LINEAR else self.root_weight
        self.base.epsilon = max(self.base.epsilon, self.residuals.epsilon)
        if self.loss != LINEAR:
            self.loss_terms(ROOT_WEIGHT, self.r, self.root_weight)
            size = take_misfit(m, self.r, Misfit(NULL, NULL, NULL, self.root_weight, 1), weighted)
        size = max(size, TINY)
        if not size < 0.1 * self.base.size:
            self.base.extent = size
        self.base.size = size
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
