"""Least squares without the rows: once H is known at β₀, with δ = β − β₀,

    g(β) = g₀ + Hδ    and    deviance(β) = deviance₀ + (g₀ + g)ᵀδ.

A whole path of Gaussian fits then takes one pass over the data.
"""

from libc.string cimport memcpy

import numpy as np

from _fastopt.glm.model cimport GRADIENT, OBSERVED, LocalModel, Want
from _fastopt.kernels.vector cimport add_scaled, combine, dot


cdef class QuadraticModel(LocalModel):
    """For the Gaussian family with the identity link, and a step that uses a Gram matrix."""

    cdef double[:, ::1] anchor  # β₀, g₀, and room for δ
    cdef double first_deviance
    cdef bint anchored

    def __cinit__(self, *args):
        self.anchor = np.zeros((3, self.size + 1))

    cdef int evaluate(self, const double* beta, Want want) except -1 nogil:
        cdef Py_ssize_t i, size = self.size
        cdef double* first_beta = &self.anchor[0, 0]
        cdef double* first_gradient = &self.anchor[1, 0]
        cdef double* change = &self.anchor[2, 0]
        if want != GRADIENT or not self.anchored:
            LocalModel.evaluate(self, beta, OBSERVED)
            memcpy(first_beta, beta, size * sizeof(double))
            memcpy(first_gradient, self.gradient, size * sizeof(double))
            self.first_deviance = self.deviance
            self.anchored = True
            return 0

        combine(size, 1.0, beta, -1.0, first_beta, change)
        memcpy(self.gradient, first_gradient, size * sizeof(double))
        for i in range(size):
            self.gradient[i] += dot(i + 1, self.hessian + i * self.stride, change)
            if change[i] != 0:
                add_scaled(i, change[i], self.hessian + i * self.stride, self.gradient)
        self.deviance = self.first_deviance + dot(size, first_gradient, change)
        self.deviance += dot(size, self.gradient, change)
        self.pearson = self.deviance

        # Most of the digits have cancelled in a fit this close, so go back to the rows.
        if not self.deviance > 1e-4 * self.first_deviance:
            return self.evaluate(beta, OBSERVED)
        return 0
