"""Designs whose blocks are dense in cache, by rows or by columns, and the products with those."""

import numpy as np

from libc.string cimport memset
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.glm.design cimport padded
from _fastopt.kernels.block cimport add_rows, multiply_rows, square_entries
from _fastopt.kernels.columns cimport (
    add_column_gram, add_columns, line_for, multiply_columns, write_columns,
)
from _fastopt.kernels.gram cimport add_block_gram, gram_work
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport pack

import_array()

# Beyond this many columns, a Gram matrix is quicker by rows, even if the block must be turned.
cdef Py_ssize_t BROAD = 128


cdef class PackedDesign(Design):
    cdef void set_shape(self, Py_ssize_t rows, Py_ssize_t columns, bint by_columns) noexcept:
        self.rows = rows
        self.columns = columns
        self.stride = padded(columns)
        self.by_columns = by_columns
        self.by_products = by_columns and columns <= BROAD
        cdef double width = columns if self.by_products else self.stride
        self.row_cost = 20 * width + 150
        self.gram_cost = width * (width + 12)

        # A narrow block of rows stays in L1. Any other is long, so that each tile of the Gram
        # matrix is fetched seldom. The widest have no Gram matrix.
        cdef Py_ssize_t most = 256 if self.by_products else 64 if 24 < width <= 64 else 128
        self.set_block(min(8 if width > 16384 else most, padded(max(rows, 1))))

    cdef void set_block(self, Py_ssize_t rows) noexcept:
        cdef Py_ssize_t lines = (self.stride + 5) * line_for(rows)
        self.block_rows = rows
        self.block_size = self.stride + lines if self.by_columns else rows * self.stride
        self.scratch_size = self.block_size + gram_work(rows, self.stride + 8)
        self.scratch_size += 2 * lines if self.by_columns else 0

    cdef Columns columns_of(self, Block* block) noexcept nogil:
        return Columns(<const double**>block.scratch, &self.standard, block.count, self.columns)

    cdef Ahead ahead(self, Block* block) noexcept nogil:
        return Ahead(NULL, 0, 0, 0)

    cdef double* work(self, Block* block) noexcept nogil:
        return block.scratch + self.block_size

    cdef void predict(self, Block* block, const double* beta, double* eta) noexcept nogil:
        if self.columns == 0:
            memset(eta, 0, block.count * sizeof(double))
        elif self.by_columns:
            multiply_columns(self.columns_of(block), beta, eta)
        else:
            multiply_rows(block.count, self.stride, block.scratch, beta, eta)

    cdef void add_gradient(self, Block* block, const double* r, double* gradient) noexcept nogil:
        if self.by_columns:
            add_columns(self.columns_of(block), r, False, gradient, self.work(block))
        else:
            add_rows(block.count, self.stride, block.scratch, r, gradient)

    cdef void add_squares(self, Block* block, const double* w, double* total) noexcept nogil:
        if self.by_columns:
            add_columns(self.columns_of(block), w, True, total, self.work(block))
        else:
            square_entries(block.count * self.stride, block.scratch)
            add_rows(block.count, self.stride, block.scratch, w, total)

    cdef void add_gram(
        self, Block* block, const double* w, double* gram, Py_ssize_t stride, bint rough
    ) noexcept nogil:
        cdef double* z = block.scratch
        cdef double* work = self.work(block)
        if self.by_products:
            add_column_gram(self.columns_of(block), w, rough, self.ahead(block), gram, stride, work)
            return
        if self.by_columns:
            z = work + self.stride * line_for(self.block_rows)
            self.read(block, z, stride)
            work = z + self.block_rows * stride
        add_block_gram(block.count, stride, z, w, rough, self.ahead(block), gram, work)

    cdef void read(self, Block* block, double* out, Py_ssize_t stride) noexcept nogil:
        cdef double* z = block.scratch
        cdef Py_ssize_t down = self.stride, across = 1
        if self.by_columns:
            z, down, across = self.work(block), 1, line_for(block.count)
            write_columns(self.columns_of(block), z)
        pack(block.count, self.columns, z, down, across, out, stride)


cdef class RotatedDesign(PackedDesign):
    """Z T, for another design Z and a square matrix T, formed a block at a time."""

    cdef Design base
    cdef ndarray rotation
    cdef Py_ssize_t own_size

    def __init__(self, Design base not None, rotation):
        self.base = base
        self.intercept = base.intercept
        self.centre = np.zeros(base.columns)
        self.scale = np.ones(base.columns)
        self.set_shape(base.rows, base.columns, False)
        self.set_block(min(self.block_rows, base.block_rows))
        self.rotation = np.zeros((self.columns, self.stride))
        self.rotation[:, :self.columns] = rotation
        self.row_cost += 2 * self.gram_cost
        self.own_size = padded(self.scratch_size)
        self.scratch_size = self.own_size + self.block_rows * self.stride + base.scratch_size

    cdef void load(self, Block* block) noexcept nogil:
        cdef double* z = block.scratch + self.own_size
        cdef Block inner = Block(block.start, block.count, z + self.block_rows * self.stride)
        self.base.load(&inner)
        self.base.read(&inner, z, self.stride)
        memset(block.scratch, 0, block.count * self.stride * sizeof(double))
        add_product(
            block.count, self.columns, self.columns, <double>1, z, self.stride, 1,
            <double*>PyArray_DATA(self.rotation), self.stride, block.scratch, self.stride,
        )
