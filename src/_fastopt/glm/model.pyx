"""f(β) = deviance / 2, with gradient −Zᵀr and Hessian ZᵀWZ, from local rows or from Python."""

import numpy as np

from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty, vector_from
from _fastopt.glm.family cimport admits, null_start, predictor_unit, unpack
from _fastopt.glm.sweep cimport GRAM, NO_MATRIX, ROUGH_GRAM
from _fastopt.kernels.likelihood cimport weigh_rows
from _fastopt.kernels.vector cimport all_finite, scale
from _fastopt.memory cimport allocate, release

import_array()

# What an iteration costs however few the rows, in flops: about 3 µs.
cdef double ITERATION_COST = 5e5


cdef class Model:
    """The base serves a Python subclass, which defines `compute`.

    `compute(beta, want)` returns (deviance, pearson, curvature, gradient, hessian or None).
    """

    def __cinit__(self, Chunk chunk not None, family, *args, **kwargs):
        self.chunk = chunk
        self.family = unpack(family.code)
        if not admits(&self.family, chunk):
            raise family.complaint(chunk)
        self.columns = chunk.design.columns
        self.predictors = self.family.predictors
        self.size = self.columns * self.predictors
        self.gradient = <double*>allocate(self.size + 16, sizeof(double))
        self.exact = True
        self.sampling = 1

    def __dealloc__(self):
        release(self.gradient)
        release(self.square)
        release(self.row_weights)

    cdef int evaluate(self, const double* beta, Want want) except -1 nogil:
        with gil:
            self.deviance, self.pearson, self.curvature, gradient, hessian = self.compute(
                vector_from(self.size, beta), <int>want
            )
            gradient = as_double(gradient, "gradient").reshape(self.size)
            memcpy(self.gradient, PyArray_DATA(gradient), self.size * sizeof(double))
            if hessian is not None:
                self.kind = want
                self.own_hessian()
                hessian = as_double(hessian, "hessian").reshape(self.size**2)
                memcpy(self.hessian, PyArray_DATA(hessian), self.size**2 * sizeof(double))
        self.passes += 1
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        with gil:
            raise ValueError("A fit without a Gram matrix needs its data in memory.")

    cdef int own_hessian(self) except -1 nogil:
        if self.square == NULL:
            self.square = <double*>allocate(<double>self.size * self.size + 1, sizeof(double))
        self.hessian = self.square
        self.stride = self.size
        return 0

    def start(self):
        """Return the coefficients of a fit with one mean for all rows."""
        cdef npy_intp size = self.size
        cdef ndarray beta = empty(1, &size, False)
        null_start(&self.family, self.chunk, <double*>PyArray_DATA(beta))
        return beta

    def at(self, beta, Want want=GRADIENT):
        """Return (deviance, gradient, Hessian or None) at beta."""
        beta = as_double(beta, "beta").reshape(self.size)
        cdef const double* data = <const double*>PyArray_DATA(beta)
        with nogil:
            self.evaluate(data, want)
        gradient = vector_from(self.size, self.gradient)
        if want == GRADIENT or want == WEIGHTS:
            return self.deviance, gradient, None
        square = vector_from(self.size * self.stride, self.hessian)
        square = square.reshape(self.size, self.stride)[:, :self.size]
        return self.deviance, gradient, np.where(np.tri(self.size, dtype=bool), square, square.T)

    @property
    def last_gradient(self):
        return vector_from(self.size, self.gradient)

    @property
    def total_curvature(self):
        return self.curvature

    @property
    def unit(self):
        """The size of a change in η that changes the mean by its own size."""
        return predictor_unit(&self.family, self.chunk)


cdef class LikelihoodSweep(Sweep):
    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        cdef Py_ssize_t k, at, size = rows.count * sizeof(double)
        if self.multiplies:
            self.apply_weights(block, rows)
            return

        self.chunk.fill_rows(block.start, rows)
        weigh_rows(&self.family, rows, self.want == EXPECTED, sums)

        for k in range(self.predictors if self.want == WEIGHTS else 0):
            at = k * self.design.rows + block.start
            memcpy(self.row_weights + at, rows.curvature + k * rows.stride, size)
            if self.probabilities:
                memcpy(self.probabilities + at, rows.eta + k * rows.stride, size)

    cdef void apply_weights(self, Block* block, Rows* rows) noexcept nogil:
        """score = W η. For a multinomial, (Wη)ₖ = w pₖ (ηₖ − Σ pₗ ηₗ)."""
        cdef Py_ssize_t i, k, line
        cdef const double* p
        cdef double* mean = rows.curvature
        if self.probabilities == NULL:
            for i in range(rows.count):
                rows.score[i] = self.row_weights[block.start + i] * rows.eta[i]
            return

        for i in range(rows.count):
            mean[i] = 0
        for k in range(self.predictors):
            p, line = self.probabilities + k * self.design.rows + block.start, k * rows.stride
            for i in range(rows.count):
                mean[i] += p[i] * rows.eta[line + i]
        for k in range(self.predictors):
            p, line = self.probabilities + k * self.design.rows + block.start, k * rows.stride
            for i in range(rows.count):
                rows.score[line + i] = p[i] * (rows.eta[line + i] - mean[i])
            for i in range(rows.count if self.chunk.weights_data else 0):
                rows.score[line + i] *= self.chunk.weights_data[block.start + i]


cdef class LocalModel(Model):
    """The model of a `Chunk`, evaluated without the GIL."""

    def __cinit__(self, Chunk chunk not None, family):
        self.sweep = LikelihoodSweep()
        self.sweep.attach(chunk.design, self.predictors)
        self.sweep.chunk = chunk
        self.sweep.family = self.family

        # Streaming the rows is shared between predictors, and about half of a plain pass.
        cdef double pairs = self.predictors * (self.predictors + 1) // 2
        cdef double row_cost = chunk.design.row_cost * (self.predictors + 1) / 2
        cdef double factor_cost = <double>self.size**3 / max(chunk.design.rows, 1)
        row_cost += ITERATION_COST / max(chunk.design.rows, 1)
        # Against a barrier the curvature changes too fast for a matrix to be worth reusing.
        if not self.family.barrier:
            self.hessian_cost = (pairs * chunk.design.gram_cost + factor_cost) / row_cost

        # A sample's fit is within about √(p / rows) of the optimum. It saves the first few passes
        # unless the first one is the last, or the rows left out may leave the domain.
        cdef Py_ssize_t sampling = min(16, chunk.design.rows // max(1000, 60 * self.size))
        if sampling >= 5 and not (self.family.linear or self.family.bounded):
            self.sampling = sampling

    cdef int evaluate(self, const double* beta, Want want) except -1 nogil:
        cdef double count = <double>self.predictors * self.chunk.design.rows
        if want == WEIGHTS and self.row_weights == NULL:
            self.row_weights = <double*>allocate(
                (2 if self.family.classes else 1) * count + 16, sizeof(double)
            )
            if self.family.classes:
                self.probabilities = self.row_weights + <Py_ssize_t>count
            self.sweep.row_weights = self.row_weights
            self.sweep.probabilities = self.probabilities

        cdef bint square = GRADIENT < want < WEIGHTS
        self.sweep.want = want
        self.sweep.multiplies = False
        self.sweep.thinning = self.sampling if self.on_sample else 1
        self.sweep.run(beta, ROUGH_GRAM if want == ROUGH else GRAM if square else NO_MATRIX)
        self.passes += not self.on_sample

        cdef double factor = <double>self.chunk.design.rows / max(self.sweep.visited, 1)
        self.deviance = factor * self.sweep.sums.deviance
        self.pearson = factor * self.sweep.sums.pearson
        self.curvature = factor * self.sweep.sums.curvature
        self.collect(-factor, self.gradient)
        if not (isfinite(self.deviance) and all_finite(self.size, self.gradient)):
            self.deviance = INFINITY
        if want != GRADIENT:
            self.kind = want
        if square:
            self.assemble(factor)
        return 0

    cdef int multiply(self, const double* v, double* out) except -1 nogil:
        self.sweep.multiplies = True
        self.sweep.run(v, NO_MATRIX)
        self.collect(1, out)
        self.passes += 1
        return 0

    cdef void collect(self, double factor, double* out) noexcept nogil:
        cdef Py_ssize_t k
        cdef const double* sums = self.sweep.gradient
        for k in range(self.predictors):
            scale(self.columns, factor, sums + k * self.sweep.stride, out + k * self.columns)

    cdef int assemble(self, double factor) except -1 nogil:
        """Lay the Gram matrices of the pairs of predictors side by side. Each is symmetric."""
        cdef Py_ssize_t columns = self.columns, step = self.sweep.stride, k, other, i, j
        cdef double* gram = self.sweep.matrices
        cdef double* corner
        if self.predictors == 1 and factor == 1:
            self.hessian = gram
            self.stride = step
            return 0

        self.own_hessian()
        for k in range(self.predictors):
            for other in range(k + 1):
                corner = self.hessian + (k * self.stride + other) * columns
                for i in range(columns):
                    scale(i + 1, factor, gram + i * step, corner + i * self.stride)
                    for j in range(i if other < k else 0):
                        corner[j * self.stride + i] = corner[i * self.stride + j]
                gram += step * step
        return 0
