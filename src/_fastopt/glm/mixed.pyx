"""A design of dense and sparse columns in any order: Z = [D S] P, for a permutation P.

D is an ordinary dense design and S is compressed by rows, so a pass costs what the entries do.
The Gram matrix is added up in the order [D S], where the products of one sparse column with all
dense ones are adjacent, and is permuted once at the end.
"""

from libc.string cimport memset

import numpy as np

from _fastopt.glm.subset import subset

from _fastopt.glm.design cimport padded
from _fastopt.kernels.sparse cimport (
    SparseRows,
    add_sparse_gram,
    add_sparse_product,
    add_sparse_rows,
)

# Up to this many columns, an ill-conditioned fit can afford a QR factorisation of dense blocks.
cdef Py_ssize_t FEW_COLUMNS = 256

# A scattered multiply-add takes as long as this many vectorised flops.
cdef double SCATTER_COST = 40


cdef class MixedDesign(Design):
    """The columns of `compressed`, with those of a dense design at the rising positions `places`.

    `matrix`, `intercept` and `like` are as for that design, but `like` covers every column.
    """

    def __init__(self, matrix, bint intercept, places, Compressed compressed not None, like=None):
        like = like and (like[0][places], like[1][places])
        cdef DenseDesign dense = DenseDesign(matrix, intercept, like)
        self.places = places
        self.dense = dense
        self.compressed = compressed
        self.rows = dense.rows
        self.columns = len(compressed.scale)
        self.intercept = dense.intercept
        self.sparse = self.columns > FEW_COLUMNS
        self.centre = np.zeros(self.columns)
        self.centre[places] = dense.centre
        self.scale = compressed.scale.copy()
        self.scale[places] = dense.scale

        self.width = padded(dense.columns)
        if self.columns > 4096 and self.width <= 16:
            # Coefficients this many leave the cache between a multinomial's classes, so each class
            # should use its own on many rows.
            dense.set_block(min(2048, padded(self.rows + 1)))
        self.block_rows = dense.block_rows
        self.scratch_size = padded(dense.scratch_size)
        self.scratch_size += self.width * max(self.width, self.block_rows)
        self.row_cost = dense.row_cost + 2 * SCATTER_COST * compressed.entries / max(self.rows, 1)
        cdef double products = compressed.pairs + compressed.entries * (1 + self.width // 8)
        self.gram_cost = dense.gram_cost + SCATTER_COST * products / max(self.rows, 1)

        is_sparse = np.ones(self.columns, bool)
        is_sparse[places] = False
        self.order = np.concatenate([places, np.flatnonzero(is_sparse)])
        self.interleaved = is_sparse[: dense.columns].any()
        self.slotted = compressed.indices
        if self.interleaved:
            slots = np.argsort(self.order).astype(np.intc)
            self.slots = slots
            self.slotted = slots.take(compressed.indices, mode="clip")

    def select(self, columns):
        """Return the design of the given columns, which rise and include any intercept."""
        kept = np.isin(self.places, columns)
        matrix = subset(self.dense.source, np.flatnonzero(kept[self.intercept:]))
        places = np.searchsorted(columns, self.places[kept])
        like = self.centre[columns], self.scale[columns]
        return MixedDesign(matrix, self.intercept, places, self.compressed.select(columns), like)

    cdef double* spare(self, Block* block) noexcept nogil:
        """Room for the dense part's rows, or for a square of its width."""
        return block.scratch + padded(self.dense.scratch_size)

    cdef void load(self, Block* block) noexcept nogil:
        self.dense.load(block)

    cdef void predict(self, Block* block, const double* beta, double* eta) noexcept nogil:
        cdef double* gathered = self.spare(block)
        cdef Py_ssize_t j
        for j in range(self.width):
            gathered[j] = beta[self.order[j]] if j < self.dense.columns else 0
        self.dense.predict(block, gathered, eta)
        add_sparse_product(self.compressed.run(block.start, block.count), beta, eta)

    cdef void add_gradient(self, Block* block, const double* r, double* gradient) noexcept nogil:
        cdef double* total = self.spare(block)
        cdef Py_ssize_t j
        memset(total, 0, self.width * sizeof(double))
        self.dense.add_gradient(block, r, total)
        for j in range(self.dense.columns):
            gradient[self.order[j]] += total[j]
        add_sparse_rows(self.compressed.run(block.start, block.count), r, gradient)

    cdef void add_squares(self, Block* block, const double* w, double* total) noexcept nogil:
        cdef SparseRows rows = self.compressed.run(block.start, block.count)
        cdef double* own = self.spare(block)
        cdef Py_ssize_t i, j, k
        memset(own, 0, self.width * sizeof(double))
        self.dense.add_squares(block, w, own)
        for j in range(self.dense.columns):
            total[self.order[j]] += own[j]
        for i in range(block.count):
            for k in range(rows.starts[i], rows.starts[i + 1]):
                total[rows.indices[k]] += w[i] * rows.values[k] * rows.values[k]

    cdef void add_gram(
        self, Block* block, const double* w, double* gram, Py_ssize_t stride, bint rough
    ) noexcept nogil:
        cdef double* corner = self.spare(block)
        cdef Py_ssize_t i, j, width = self.width
        memset(corner, 0, width * width * sizeof(double))
        self.dense.add_gram(block, w, corner, width, rough)
        self.dense.finish_gram(corner, width)
        for i in range(self.dense.columns):
            for j in range(i + 1):
                gram[i * stride + j] += corner[i * width + j]

        cdef SparseRows rows = self.compressed.run(block.start, block.count)
        rows.indices = &self.slotted[0]
        self.dense.read(block, corner, width)
        add_sparse_gram(rows, w, corner, self.dense.columns, width, gram, stride)

    cdef void finish_gram(self, double* gram, Py_ssize_t stride) noexcept nogil:
        """Undo the order [D S] in place, with the unused upper triangle as the halfway house."""
        if not self.interleaved:
            return
        cdef Py_ssize_t i, j, a, b
        for i in range(self.columns):
            for j in range(i):
                gram[j * stride + i] = gram[i * stride + j]
        for i in range(self.columns):
            for j in range(i):
                a = min(self.slots[i], self.slots[j])
                b = max(self.slots[i], self.slots[j])
                gram[i * stride + j] = gram[a * stride + b]

        # The diagonal goes by way of the first row, whose own diagonal entry is written last.
        for i in range(self.columns):
            gram[i] = gram[i * stride + i]
        for i in reversed(range(self.columns)):
            gram[i * stride + i] = gram[self.slots[i]]

    cdef void read(self, Block* block, double* out, Py_ssize_t stride) noexcept nogil:
        cdef SparseRows rows = self.compressed.run(block.start, block.count)
        cdef double* z = self.spare(block)
        cdef Py_ssize_t i, j, k
        self.dense.read(block, z, self.width)
        for i in range(block.count):
            memset(out + i * stride, 0, min(stride, padded(self.columns)) * sizeof(double))
            for j in range(self.dense.columns):
                out[i * stride + self.order[j]] = z[i * self.width + j]
            for k in range(rows.starts[i], rows.starts[i + 1]):
                out[i * stride + rows.indices[k]] = rows.values[k]
