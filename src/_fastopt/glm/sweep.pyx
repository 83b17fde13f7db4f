"""The one pass over a design: η = Zβ, the rows' terms, then Zᵀr and ZᵀWZ, block by block.

The rows are cut into slabs by the problem's shape alone. Each slab has its own sums, and these
are added in order, so the bits do not depend on the number of threads.
"""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty, vector_from
from _fastopt.glm.packed cimport PackedDesign
from _fastopt.glm.design cimport padded
from _fastopt.kernels.vector cimport add_scaled, dot, scale
from _fastopt.linalg.streaming cimport fold_rows, fold_work, merge_factors
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for

import_array()

cdef enum:
    HEADER = 8  # doubles at the head of a slab's results, for its `Sums`
    MOST_SLABS = 64


cdef int grow(double** memory, Py_ssize_t* room, double needed) except -1 nogil:
    if needed > room[0]:
        release(memory[0])
        memory[0], room[0] = NULL, 0
        memory[0] = <double*>allocate(needed, sizeof(double))
        room[0] = <Py_ssize_t>needed
    return 0


cdef void run_slab(void* sweep, Py_ssize_t slab, int thread) noexcept nogil:
    (<Sweep>sweep).add_slab(slab, thread)


cdef class Sweep:
    def __dealloc__(self):
        release(self.beta)
        release(self.scratch)
        release(self.partials)

    cdef int attach(self, Design design, Py_ssize_t predictors) except -1:
        self.design = design
        self.predictors = predictors
        self.stride = padded(design.columns)
        self.thinning = 1
        self.beta = <double*>allocate(<double>predictors * self.stride + 8, sizeof(double))
        memset(self.beta, 0, (predictors * self.stride + 8) * sizeof(double))
        return 0

    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        pass

    cdef double* spare(self, Rows* rows) noexcept nogil:
        return rows.eta + 3 * self.predictors * rows.stride

    cdef int run(self, const double* beta, Matrix matrix) except -1 nogil:
        cdef Py_ssize_t columns = self.design.columns, k
        self.predicts = beta != NULL
        for k in range(self.predictors if self.predicts else 0):
            memcpy(self.beta + k * self.stride, beta + k * columns, columns * sizeof(double))
        self.matrix = matrix
        cdef int threads = self.plan()
        for k in range(self.rounds):
            self.round = k
            run_tasks(self.slabs, threads, run_slab, <void*>self)
        self.merge()
        return 0

    cdef int plan(self) except -1 nogil:
        """Cut the rows into blocks, slabs and rounds; find memory; return the thread count."""
        cdef double pairs = self.predictors * (self.predictors + 1) // 2 if self.matrix else 0
        cdef double entries = pairs * self.stride * self.stride
        cdef double size = HEADER + self.predictors * self.stride + entries
        cdef double rows = <double>self.design.rows / self.thinning
        cdef double flops = rows * (
            self.predictors * self.design.row_cost + pairs * self.design.gram_cost + self.weigh_cost
        )
        self.block_rows = self.design.block_rows
        if self.design.short_rows and not self.matrix and self.thinning == 1:
            self.block_rows = self.design.short_rows
        cdef Py_ssize_t span = self.block_rows * self.thinning
        self.blocks = (self.design.rows + span - 1) // span

        # A slab's results are cleared and merged, which its work must dwarf. The first split
        # pays most, and a larger share is worth spending on it.
        cdef double most = min(flops / 4e5, flops / (2000 * size), 3e7 / size, MOST_SLABS)
        self.slabs = 2 if flops > max(8e5, 100 * size) else 1
        while 2 * self.slabs <= most:
            self.slabs *= 2
        # Ctrl-C is noticed between rounds.
        self.rounds = 1 + <Py_ssize_t>(flops / self.slabs / 1e10)

        cdef int threads = min(threads_for(flops), self.slabs)
        self.scratch_size = padded(self.design.scratch_size)
        self.scratch_size += (3 * self.predictors + 1) * (self.design.block_rows + 8)
        self.scratch_size += padded(self.spare_size)
        if self.matrix == TRIANGLE:
            self.scratch_size += self.block_rows * self.stride
            self.scratch_size += padded(fold_work(self.design.columns))
        grow(&self.scratch, &self.scratch_room, <double>threads * self.scratch_size)
        grow(&self.partials, &self.partials_room, self.slabs * size)
        self.slab_size = <Py_ssize_t>size
        self.gradient = self.partials + HEADER
        self.matrices = self.gradient + self.predictors * self.stride
        return threads

    cdef void add_slab(self, Py_ssize_t slab, int thread) noexcept nogil:
        cdef double* partial = self.partials + slab * self.slab_size
        cdef Py_ssize_t part = slab * self.rounds + self.round, parts = self.slabs * self.rounds
        cdef Py_ssize_t index
        cdef Block block = Block(0, 0, self.scratch + thread * self.scratch_size)
        if self.round == 0:
            memset(partial, 0, self.slab_size * sizeof(double))
        for index in range(self.blocks * part // parts, self.blocks * (part + 1) // parts):
            block.start = index * self.thinning * self.block_rows
            block.count = min(self.block_rows, self.design.rows - block.start)
            self.add_block(&block, partial)
            partial[HEADER - 1] += block.count

    cdef void add_block(self, Block* block, double* partial) noexcept nogil:
        cdef Py_ssize_t line = self.design.block_rows + 8, lines = self.predictors * line, k
        cdef double* eta = block.scratch + padded(self.design.scratch_size)
        cdef Rows rows = Rows(block.count, line, NULL, NULL, eta, eta + lines, eta + 2 * lines)
        cdef double* gradient = partial + HEADER

        self.design.load(block)
        for k in range(self.predictors if self.predicts else 0):
            self.design.predict(block, self.beta + k * self.stride, eta + k * line)
        self.weigh(block, &rows, <Sums*>partial)
        if self.matrix:
            self.add_matrices(block, &rows, gradient + self.predictors * self.stride)
        for k in range(self.predictors):
            self.design.add_gradient(block, rows.score + k * line, gradient + k * self.stride)

    cdef void add_matrices(self, Block* block, Rows* rows, double* out) noexcept nogil:
        cdef Py_ssize_t stride = self.stride, columns = self.design.columns, i, k, other
        cdef bint rough = self.matrix == ROUGH_GRAM
        cdef double* work = self.spare(rows)
        cdef double* z = work + rows.stride
        if self.matrix == TRIANGLE:
            self.design.read(block, z, stride)
            for i in range(rows.count):
                scale(columns, sqrt(rows.curvature[i]), z + i * stride, z + i * stride)
            fold_rows(rows.count, columns, z, stride, 1, out, z + self.block_rows * stride)
            return

        for k in range(self.predictors):
            # Between two classes the curvature is −w pₖ pₗ.
            for other in range(k):
                for i in range(rows.count):
                    work[i] = -rows.eta[k * rows.stride + i] * rows.eta[other * rows.stride + i]
                for i in range(rows.count if rows.weights else 0):
                    work[i] *= rows.weights[i]
                self.design.add_gram(block, work, out, stride, rough)
                out += stride * stride
            self.design.add_gram(block, rows.curvature + k * rows.stride, out, stride, rough)
            out += stride * stride

    cdef void merge(self) noexcept nogil:
        cdef Py_ssize_t head = self.matrices - self.partials, slab, pair
        cdef double* partial
        cdef double* work
        for slab in range(1, self.slabs):
            partial = self.partials + slab * self.slab_size
            if self.matrix == TRIANGLE:
                work = self.scratch + self.scratch_size - padded(fold_work(self.design.columns))
                merge_factors(self.design.columns, partial + head, self.matrices, work)
            add_scaled(
                head if self.matrix == TRIANGLE else self.slab_size, 1.0, partial, self.partials
            )
        self.sums = (<Sums*>self.partials)[0]
        self.visited = <Py_ssize_t>self.partials[HEADER - 1]
        if self.matrix == GRAM or self.matrix == ROUGH_GRAM:
            for pair in range(self.predictors * (self.predictors + 1) // 2):
                self.design.finish_gram(self.matrices + pair * self.stride**2, self.stride)


cdef class GivenWeights(Sweep):
    """A pass whose rows have the same given number as score and as curvature."""

    cdef const double* weights

    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        rows.score = rows.curvature = <double*>self.weights + block.start


cdef GivenWeights weighted_pass(Design design, object weights, Matrix matrix):
    # A design may read a little beyond a block's weights.
    cdef ndarray values = np.zeros(design.rows + 16)
    values[:design.rows] = 1 if weights is None else as_double(weights, "weights")
    cdef GivenWeights sweep = GivenWeights()
    sweep.attach(design, 1)
    sweep.weights = <const double*>PyArray_DATA(values)
    with nogil:
        sweep.run(NULL, matrix)
    return sweep


cdef class RowSquares(Sweep):
    """A pass that leaves each row's sum of squares."""

    cdef double* out

    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* z
        for i in range(rows.count):
            z = block.scratch + i * self.stride
            self.out[block.start + i] = dot(self.stride, z, z)
            rows.score[i] = 0


def row_squares(PackedDesign design not None):
    """Return ‖zᵢ‖² for each row."""
    cdef ndarray out = np.empty(design.rows)
    cdef RowSquares sweep = RowSquares()
    sweep.attach(design, 1)
    sweep.out = <double*>PyArray_DATA(out)
    with nogil:
        sweep.run(NULL, NO_MATRIX)
    return out


def weighted_sum(Design design not None, weights):
    """Return Zᵀw."""
    sweep = weighted_pass(design, weights, NO_MATRIX)
    return vector_from(design.columns, sweep.gradient)


def weighted_gram(Design design not None, weights):
    """Return Zᵀ diag(w) Z."""
    sweep = weighted_pass(design, weights, GRAM)
    cdef npy_intp[2] shape = [design.columns, design.columns]
    cdef ndarray square = empty(2, shape, False)
    cdef double* out = <double*>PyArray_DATA(square)
    cdef Py_ssize_t i, j
    for i in range(design.columns):
        for j in range(i + 1):
            out[i * shape[1] + j] = out[j * shape[1] + i] = sweep.matrices[i * sweep.stride + j]
    return square


def weighted_triangle(Design design not None, weights):
    """Return the upper triangle R with RᵀR = Zᵀ diag(w) Z, without forming that product."""
    sweep = weighted_pass(design, weights, TRIANGLE)
    return vector_from(design.columns**2, sweep.matrices).reshape(design.columns, design.columns)
