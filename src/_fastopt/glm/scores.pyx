"""The scores sᵢ = −∂(deviance / 2)/∂ηᵢ of a fit's rows, and their sums Σ sᵢzᵢ within clusters."""

import numpy as np

from libc.string cimport memcpy
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.glm.chunk cimport Chunk
from _fastopt.glm.design cimport Block, Design, padded
from _fastopt.glm.family cimport unpack
from _fastopt.glm.sweep cimport NO_MATRIX, Sweep
from _fastopt.kernels.likelihood cimport Likelihood, Rows, Sums, weigh_rows
from _fastopt.kernels.vector cimport add_scaled
from _fastopt.memory cimport allocate, release, require_memory
from _fastopt.threads cimport poll_interrupt

import_array()


cdef class ScoreSweep(Sweep):
    """A pass that leaves each row's score and expected curvature."""

    cdef Chunk chunk
    cdef Likelihood family
    cdef double* scores
    cdef double* curvatures

    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil:
        cdef Py_ssize_t k, at, size = rows.count * sizeof(double)
        rows.y = self.chunk.y_data + block.start
        if self.chunk.weights_data:
            rows.weights = self.chunk.weights_data + block.start
        if self.chunk.offset_data:
            add_scaled(rows.count, 1.0, self.chunk.offset_data + block.start, rows.eta)
        weigh_rows(&self.family, rows, True, sums)
        for k in range(self.predictors):
            at = k * self.design.rows + block.start
            memcpy(self.scores + at, rows.score + k * rows.stride, size)
            memcpy(self.curvatures + at, rows.curvature + k * rows.stride, size)


def row_scores(Chunk chunk not None, tuple code, beta):
    """Return the deviance, Σ sᵢzᵢ, and the scores and curvatures, a line for each predictor."""
    cdef ScoreSweep sweep = ScoreSweep()
    sweep.chunk = chunk
    sweep.family = unpack(code)
    sweep.attach(chunk.design, sweep.family.predictors)
    cdef Py_ssize_t columns = chunk.design.columns, k
    cdef npy_intp size = sweep.predictors * columns
    cdef ndarray flat = as_double(beta, "beta")
    if flat.size != size:
        raise ValueError(f"beta must have {size} values.")

    cdef npy_intp[2] shape = [sweep.predictors, chunk.design.rows]
    cdef ndarray scores = empty(2, shape, False), curvatures = empty(2, shape, False)
    sweep.scores = <double*>PyArray_DATA(scores)
    sweep.curvatures = <double*>PyArray_DATA(curvatures)
    with nogil:
        sweep.run(<const double*>PyArray_DATA(flat), NO_MATRIX)
    cdef ndarray total = empty(1, &size, False)
    for k in range(sweep.predictors):
        memcpy(
            <double*>PyArray_DATA(total) + k * columns,
            sweep.gradient + k * sweep.stride,
            columns * sizeof(double),
        )
    return sweep.sums.deviance, total, scores, curvatures


def cluster_sums(
    Design design not None,
    const double[:, ::1] factors not None,
    const npy_intp[::1] groups not None,
    Py_ssize_t clusters,
):
    """Return Σ fₖᵢzᵢ over each cluster's rows i, for each line k: (clusters, lines · columns)."""
    cdef Py_ssize_t columns = design.columns, stride = padded(columns), i, k
    if not factors.shape[1] == groups.shape[0] == design.rows:
        raise ValueError(f"There must be a factor and a group for each of {design.rows} rows.")
    for i in range(design.rows):
        if not 0 <= groups[i] < clusters:
            raise ValueError(f"groups[{i}] is not one of {clusters} clusters.")

    require_memory(8.0 * clusters * factors.shape[0] * columns)
    cdef ndarray sums = np.zeros((clusters, factors.shape[0] * columns))
    cdef double* out = <double*>PyArray_DATA(sums)
    cdef double* z = <double*>allocate(
        <double>design.block_rows * stride + design.scratch_size + 1, sizeof(double)
    )
    cdef Block block = Block(0, 0, z + design.block_rows * stride)
    try:
        with nogil:
            while block.start < design.rows:
                poll_interrupt()
                block.count = min(design.block_rows, design.rows - block.start)
                design.load(&block)
                design.read(&block, z, stride)
                for i in range(block.count):
                    for k in range(factors.shape[0]):
                        add_scaled(
                            columns, factors[k, block.start + i], z + i * stride,
                            out + (groups[block.start + i] * factors.shape[0] + k) * columns,
                        )
                block.start += block.count
    finally:
        release(z)
    return sums
