"""Proximal Newton steps: from β, go to the minimum of the penalised quadratic model

    q(x) = gᵀ(x − β) + ½ (x − β)ᵀ H (x − β) + Σ l1ⱼ |xⱼ| + ½ Σ l2ⱼ xⱼ².

The caller's coefficient is wⱼ = scaleⱼ xⱼ, so l1ⱼ = l1 scaleⱼ and l2ⱼ = l2 scaleⱼ². Subclasses
differ in how they hold H.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, isfinite

import numpy as np

# No slope may miss its optimality condition by more than this share of l1 before the last step.
cdef double OPTIMALITY = 1e-8

# The longest step of one coefficient alone, relative to its natural size.
cdef double LONGEST = 1e6


cdef class ProximalStep(Step):
    def __init__(self, Model model not None, Py_ssize_t spares):
        design = model.chunk.design
        self.size = model.size
        self.unit = model.unit
        self.shifts = design.intercept and model.family.classes == model.predictors
        self.scale = np.tile(design.scale, model.predictors)
        self.penalised = np.ones(self.size, bool)
        self.penalised[:: max(design.columns, 1)] = not design.intercept

        self.vectors = np.zeros((6 + spares) * self.size + 1)
        cdef double[::1] vectors = self.vectors
        self.l1 = &vectors[0]
        self.l2 = self.l1 + self.size
        self.curvature = self.l2 + self.size
        self.diagonal = self.curvature + self.size
        self.point = self.diagonal + self.size
        self.slope = self.point + self.size
        self.spare = self.slope + self.size

    def aim(self, double l1, double l2, tol=None):
        """Set the penalties, in the caller's units, and the loop's tolerance. Return the step."""
        cdef const double[::1] scale = self.scale
        cdef const unsigned char[::1] penalised = self.penalised
        cdef Py_ssize_t j
        for j in range(self.size):
            self.l1[j] = min(l1 * scale[j], DBL_MAX / 8) if penalised[j] else 0
            self.l2[j] = min(l2 * scale[j] * scale[j], DBL_MAX / 8) if penalised[j] else 0
        self.tolerance = OPTIMALITY if tol is None else 10 * tol
        self.forget()
        return self

    def value(self, Model model not None, const double[::1] beta not None):
        """Return the penalised objective at beta."""
        return model.at(beta)[0] / 2 + self.penalty(&beta[0])

    cdef void forget(self) noexcept nogil:
        self.last_residual = INFINITY

    cdef double penalty(self, const double* beta) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            total += fabs(beta[j]) * (self.l1[j] + 0.5 * self.l2[j] * fabs(beta[j]))
        return total

    cdef int solve(self, Model model, const double* beta, double* direction) except -1 nogil:
        cdef Py_ssize_t j
        cdef double least
        for j in range(self.size):
            # Under some links a column can have a slope and no curvature, and so no finite step.
            least = fabs(model.gradient[j]) / (LONGEST * (self.unit + fabs(beta[j])))
            self.diagonal[j] = max(self.curvature[j] + self.l2[j], least, DBL_MIN)
            self.point[j] = beta[j]
            self.slope[j] = model.gradient[j] + self.l2[j] * beta[j]
        self.objective = fabs(model.deviance) + 2 * self.penalty(beta)
        cdef bint optimal = self.is_optimal()
        cdef int unfinished = self.descend(model)

        # The trapezoid rule is exact for a quadratic.
        cdef double change = 0
        cdef double mean_slope
        for j in range(self.size):
            direction[j] = self.point[j] - beta[j]
            mean_slope = 0.5 * (model.gradient[j] + self.l2[j] * beta[j] + self.slope[j])
            change += mean_slope * direction[j] + self.l1[j] * (fabs(self.point[j]) - fabs(beta[j]))
        self.decrease = max(-change, 0.0)
        return unfinished or not optimal

    cdef bint is_optimal(self) noexcept nogil:
        """Whether the conditions hold at x, or as nearly as rounding lets them."""
        cdef double residual = self.residual()
        cdef bint stuck = residual >= self.last_residual or residual <= 100 * self.rounding()
        cdef double miss
        cdef Py_ssize_t j
        self.last_residual = residual
        if not isfinite(residual):
            return False
        for j in range(0 if stuck else self.size):
            miss = fabs(least_slope(self.point[j], self.slope[j], self.l1[j]))
            if self.l1[j] > 0 and miss > self.tolerance * self.l1[j]:
                return False
        return True

    cdef int descend(self, Model model) except -1 nogil:
        return 1

    cdef double residual(self) noexcept nogil:
        """How far x is from optimal: twice the sum of the gains of moving each xⱼ alone."""
        cdef double total = 0
        cdef double slope
        cdef Py_ssize_t j
        for j in range(self.size):
            slope = least_slope(self.point[j], self.slope[j], self.l1[j])
            total += slope * (slope / self.diagonal[j])
        return total

    cdef double rounding(self) noexcept nogil:
        """The residual that may be left by rounding the gradient's sums, x and the slopes."""
        cdef double total = 1e-28 * self.objective
        cdef double error
        cdef Py_ssize_t j
        for j in range(self.size):
            if self.point[j] != 0:
                error = 4 * DBL_EPSILON * (self.diagonal[j] * fabs(self.point[j]) + self.l1[j])
                total += error * (error / self.diagonal[j])
        return total
