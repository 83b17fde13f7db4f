"""The diagonal of a Gram matrix: dⱼ = Σᵢ wᵢ zᵢⱼ², at the cost of one pass."""

from libc.string cimport memset

import numpy as np

from _fastopt.glm.design cimport Block, padded
from _fastopt.glm.mixed cimport MixedDesign
from _fastopt.kernels.sparse cimport SparseRows
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport poll_interrupt


cdef int weighted_squares(Design design, const double* w, double* out) except -1 nogil:
    cdef bint mixed
    with gil:
        mixed = isinstance(design, MixedDesign)
    memset(out, 0, design.columns * sizeof(double))
    if not mixed:
        return add_dense(design, w, NULL, out)

    cdef SparseRows rows = (<MixedDesign> design).compressed.run(0, design.rows)
    cdef Py_ssize_t i, k
    for i in range(rows.count):
        for k in range(rows.starts[i], rows.starts[i + 1]):
            out[rows.indices[k]] += w[i] * rows.values[k] * rows.values[k]
    return add_dense((<MixedDesign> design).dense, w, &(<MixedDesign> design).order[0], out)


cdef int add_dense(
    Design design, const double* w, const Py_ssize_t* places, double* out
) except -1 nogil:
    """A dense design loads a block into its scratch. `places` scatters its columns, if not NULL."""
    cdef Py_ssize_t i, j, stride = padded(design.columns)
    cdef double* total = <double*> allocate(stride + design.scratch_size + 1, sizeof(double))
    cdef Block block = Block(0, 0, total + stride)
    cdef const double* z
    memset(total, 0, stride * sizeof(double))
    try:
        while block.start < design.rows:
            block.count = min(design.short_rows or design.block_rows, design.rows - block.start)
            design.load(&block)
            for i in range(block.count):
                z = block.scratch + i * stride
                for j in range(stride):
                    total[j] += w[block.start + i] * z[j] * z[j]
            block.start += block.count
            poll_interrupt()
        for j in range(design.columns):
            out[places[j] if places else j] = total[j]
    finally:
        release(total)
    return 0


def mean_squares(Design design not None):
    """Return the mean of each column's squares."""
    cdef const double[::1] w = np.full(design.rows + 1, 1 / <double> max(design.rows, 1))
    cdef double[::1] out = np.zeros(design.columns + 1)
    with nogil:
        weighted_squares(design, &w[0], &out[0])
    return out.base[:design.columns]
