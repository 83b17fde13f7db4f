"""A GLM as an objective for the minimisers: f(β) = deviance / 2 + ½ βᵀΛβ, by the one fused pass.

For a multinomial against its first class, Λ is the ridge times I − 11ᵀ/K, as in Newton's step.
"""

import numpy as np

from _fastopt.glm.model cimport GRADIENT, OBSERVED, Model
from _fastopt.optimize.objective cimport Objective


cdef class Loss(Objective):
    """`ridge` holds each column's penalty, in the design's units."""

    cdef Model model
    cdef const double[::1] ridge
    cdef double coupling

    def __init__(self, Model model not None, ridge):
        super().__init__(model.size)
        self.has_gradient = self.has_hessian = self.joint = True
        self.model = model
        self.ridge = np.array(ridge, float).reshape(model.columns)
        self.coupling = 1.0 / model.family.classes if model.family.classes else 0

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        cdef Py_ssize_t j, k, at, columns = self.model.columns
        cdef double line, pull
        self.model.evaluate(x, GRADIENT)
        f[0] = self.model.deviance / 2
        for j in range(columns):
            line = 0
            for k in range(self.model.predictors):
                line += x[k * columns + j]
            for k in range(self.model.predictors):
                at = k * columns + j
                pull = self.ridge[j] * (x[at] - self.coupling * line)
                f[0] += pull * x[at] / 2
                g[at] = self.model.gradient[at] + pull
        return 0

    cdef int hessian(self, const double* x, double* h) except -1 nogil:
        cdef Py_ssize_t i, j, columns = self.model.columns
        cdef double entry
        self.model.evaluate(x, OBSERVED)
        for i in range(self.n):
            for j in range(i + 1):
                entry = self.model.hessian[i * self.model.stride + j]
                if (i - j) % columns == 0:
                    entry += self.ridge[j % columns] * ((i == j) - self.coupling)
                h[i * self.n + j] = entry
                h[j * self.n + i] = entry
        return 0
