"""Firth's objective, deviance / 2 − ½ ln det I(β), whose minimum is always finite.

With I⁻¹ = RRᵀ and uᵢ = Rᵀzᵢ, the penalty adds ½ |uᵢ|² dwᵢ/dη to each row's score. A multinomial
has a u for each class, and its rows gain ½ W v, where vₖ = uₖᵀ(uₖ − 2 Σ pₗuₗ).
"""

import numpy as np

from libc.math cimport INFINITY, log
from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.arrays cimport as_double, vector_from
from _fastopt.glm.chunk cimport Chunk
from _fastopt.glm.design cimport Block, padded
from _fastopt.glm.family cimport is_binomial, unpack
from _fastopt.glm.model cimport EXPECTED, LocalModel, Model, Want
from _fastopt.glm.step cimport DEFINITE, DEPENDENT, SINGULAR, NewtonStep
from _fastopt.glm.sweep cimport NO_MATRIX, Sweep
from _fastopt.kernels.likelihood cimport Likelihood, Rows, Sums, weigh_rows
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.vector cimport add_scaled, dot

import_array()

cdef enum:
    GROUP = 32  # rows whose u are held at once
    STRIP = 48  # columns of R that are multiplied at once, so that most of its zeros are skipped


cdef class Adjustment(Sweep):
    """A pass whose gradient is that of ½ ln det I."""

    cdef Chunk chunk
    cdef Likelihood family
    cdef Py_ssize_t size, width
    cdef double[:, ::1] root  # R, which is upper triangular, with padded rows

    def __init__(self, Chunk chunk not None, family):
        self.chunk = chunk
        self.family = unpack(family.code)
        self.attach(chunk.design, self.family.predictors)
        self.size = self.predictors * chunk.design.columns
        self.width = padded(self.size)
        self.root = np.zeros((self.size + 1, self.width + 8))
        self.spare_size = (chunk.design.block_rows + 8) * max(self.stride, 4)
        self.spare_size += (self.predictors * GROUP + 1) * self.width
        self.weigh_cost = self.size * (self.size + 50.0) + 300

    def at(self, beta, root):
        """Return that gradient."""
        cdef ndarray point = as_double(beta, "beta").reshape(self.size), out = np.zeros(self.size)
        cdef ndarray factor = as_double(root, "root").reshape(self.size**2)
        with nogil:
            self.add(
                1, <double*>PyArray_DATA(point), <double*>PyArray_DATA(factor),
                <double*>PyArray_DATA(out),
            )
        return out

    cdef int add(
        self, double factor, const double* beta, const double* root, double* out
    ) except -1 nogil:
        cdef Py_ssize_t columns = self.design.columns, k
        for k in range(self.size):
            memcpy(&self.root[k, 0], root + k * self.size, self.size * sizeof(double))
        self.run(beta, NO_MATRIX)
        for k in range(self.predictors):
            add_scaled(columns, factor, self.gradient + k * self.stride, out + k * columns)
        return 0

    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        cdef double* z = self.spare(rows)
        cdef double* u = z + rows.stride * max(self.stride, 4)
        cdef Py_ssize_t i, at
        self.chunk.fill_rows(block.start, rows)
        weigh_rows(&self.family, rows, True, sums)
        if is_binomial(&self.family):
            self.differentiate_weights(rows[0], z)

        self.design.read(block, z, self.stride)
        for i in range(rows.count):
            if i % GROUP == 0:
                self.rotate(min(GROUP, rows.count - i), z + i * self.stride, u)
            at = i % GROUP * self.width
            if self.family.classes:
                self.score_classes(rows, i, u + at, u + self.predictors * GROUP * self.width)
            else:  # a Poisson's weight is its own derivative
                rows.score[i] = 0.5 * rows.curvature[i] * dot(self.width, u + at, u + at)

    cdef void differentiate_weights(self, Rows rows, double* work) noexcept nogil:
        """Put dw/dη for the curvature: −w is a success's score times a failure's."""
        cdef const double* weights = rows.weights
        cdef Rows failure = rows
        cdef Sums unused = Sums(0, 0, 0)
        cdef Py_ssize_t i
        failure.score, failure.curvature = work + rows.stride, work + 2 * rows.stride
        rows.weights = failure.weights = NULL
        rows.y = failure.y = work
        memset(work, 0, rows.count * sizeof(double))
        weigh_rows(&self.family, &failure, False, &unused)
        for i in range(rows.count):
            work[i] = 1
        weigh_rows(&self.family, &rows, False, &unused)
        for i in range(rows.count):
            rows.curvature[i] *= failure.score[i]
            rows.curvature[i] += rows.score[i] * failure.curvature[i]
            rows.curvature[i] *= weights[i] if weights else 1

    cdef void rotate(self, Py_ssize_t count, const double* z, double* u) noexcept nogil:
        cdef Py_ssize_t columns = self.design.columns, k, first
        for k in range(self.predictors):
            memset(u, 0, count * self.width * sizeof(double))
            first = k * columns // 8 * 8
            while first < self.size:
                add_product(
                    count, min(STRIP, self.size - first), min(columns, first + STRIP - k * columns),
                    <double>1, z, self.stride, 1, &self.root[k * columns, first], self.width + 8,
                    u + first, self.width,
                )
                first += STRIP
            u += GROUP * self.width

    cdef void score_classes(
        self, Rows* rows, Py_ssize_t i, const double* u, double* mean
    ) noexcept nogil:
        cdef Py_ssize_t width = self.width, k, at
        cdef double total = 0, weight = rows.weights[i] if rows.weights else 1
        cdef const double* own
        memset(mean, 0, width * sizeof(double))
        for k in range(self.predictors):
            add_scaled(width, rows.eta[k * rows.stride + i], u + k * GROUP * width, mean)
        for k in range(self.predictors):
            own, at = u + k * GROUP * width, k * rows.stride + i
            rows.score[at] = dot(width, own, own) - 2 * dot(width, own, mean)
            total += rows.eta[at] * rows.score[at]
        for k in range(self.predictors):
            at = k * rows.stride + i
            rows.score[at] = 0.5 * weight * rows.eta[at] * (rows.score[at] - total)


cdef class FirthModel(Model):
    """`step` factors the information of `model`, with any ridge and held columns.

    For rows that are not in memory, `remote(beta, root)` adds up their `Adjustment`s.
    """

    cdef Model model
    cdef NewtonStep step
    cdef Adjustment local
    cdef object remote
    cdef double[::1] root

    def __init__(self, chunk, family, Model model not None, NewtonStep step not None, remote):
        self.model, self.step, self.remote = model, step, remote
        self.local = Adjustment(chunk, family) if isinstance(model, LocalModel) else None
        self.root = np.empty(self.size**2 + 1)
        # I is not the Hessian, but near enough for the step's secant corrections to do the rest.
        self.exact = False

    cdef int evaluate(self, const double* beta, Want want) except -1 nogil:
        cdef Py_ssize_t size = self.size, i
        self.model.evaluate(beta, EXPECTED)
        self.kind, self.hessian, self.stride = EXPECTED, self.model.hessian, self.model.stride
        self.deviance, self.curvature = self.model.deviance, self.model.curvature
        cdef int condition = self.step.prepare(self.model) if self.deviance < INFINITY else SINGULAR
        if condition not in (DEFINITE, DEPENDENT):
            self.deviance = INFINITY
            return 0

        for i in range(size):
            self.deviance -= 2 * log(self.step.factor[i * size + i])
        memcpy(self.gradient, self.model.gradient, size * sizeof(double))
        self.step.invert(&self.root[0])
        self.passes += 1
        if self.local is not None:
            return self.local.add(-1, beta, &self.root[0], self.gradient)
        with gil:
            total = as_double(self.remote(vector_from(size, beta), self.root.base[:size**2]), "sum")
            add_scaled(size, -1.0, <double*>PyArray_DATA(total), self.gradient)
        return 0
