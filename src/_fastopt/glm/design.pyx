"""The base of all designs, and what any of them offers to Python."""

import numpy as np

from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for

import_array()

# A task takes whole blocks, and about this many flops.
cdef double TASK_COST = 1e6


cdef struct Product:
    void* design
    Py_ssize_t lines
    Py_ssize_t span  # rows in a task
    bint squares
    const double* beta
    double* out
    double* scratch
    Py_ssize_t scratch_size


cdef class Design:
    cdef double* centres(self) noexcept nogil:
        return <double*>PyArray_DATA(self.centre)

    cdef double* scales(self) noexcept nogil:
        return <double*>PyArray_DATA(self.scale)

    cdef void load(self, Block* block) noexcept nogil:
        pass

    cdef void predict(self, Block* block, const double* beta, double* eta) noexcept nogil:
        pass

    cdef void add_gradient(self, Block* block, const double* r, double* gradient) noexcept nogil:
        pass

    cdef void add_squares(self, Block* block, const double* w, double* total) noexcept nogil:
        pass

    cdef void add_gram(
        self, Block* block, const double* w, double* gram, Py_ssize_t stride, bint rough
    ) noexcept nogil:
        pass

    cdef void finish_gram(self, double* gram, Py_ssize_t stride) noexcept nogil:
        pass

    cdef void read(self, Block* block, double* out, Py_ssize_t stride) noexcept nogil:
        pass

    def times(self, beta, bint squares=False):
        """Return Zβ: a vector for a vector, and one line for each line of a matrix.

        With `squares`, return only each row's sum of the squares of those lines.
        """
        cdef ndarray given = as_double(beta, "beta")
        cdef int last = given.ndim - 1, axis
        if not 0 <= last < 3 or given.shape[last] != self.columns:
            raise ValueError(f"beta has shape {np.shape(given)}, for {self.columns} columns.")
        cdef npy_intp[3] shape
        cdef Py_ssize_t count = 1, stride = padded(self.columns + 1), line
        for axis in range(last):
            shape[axis] = given.shape[axis]
            count *= shape[axis]
        shape[last] = self.rows
        cdef int first = last if squares else 0
        cdef ndarray out = empty(last + 1 - first, shape + first, False)

        cdef Py_ssize_t size = padded(self.scratch_size) + self.block_rows + 16
        cdef double cost = self.row_cost * (count + 3) / 4  # most of one line's is the loading
        cdef Py_ssize_t blocks = 1 + <Py_ssize_t>(TASK_COST / (cost * self.block_rows))
        cdef Py_ssize_t span = blocks * self.block_rows
        cdef int threads = threads_for(self.rows * cost)
        cdef double* lines = <double*>allocate(
            <double>count * stride + <double>threads * size, sizeof(double)
        )
        memset(lines, 0, count * stride * sizeof(double))
        for line in range(count):
            memcpy(
                lines + line * stride,
                <double*>PyArray_DATA(given) + line * self.columns,
                self.columns * sizeof(double),
            )
        cdef Product product = Product(
            <void*>self, count, span, squares, lines, <double*>PyArray_DATA(out),
            lines + count * stride, size,
        )
        try:
            with nogil:
                run_tasks((self.rows + span - 1) // span, threads, multiply_blocks, &product)
        finally:
            release(lines)
        return out

    def take(self, Py_ssize_t start, Py_ssize_t stop):
        """Return rows start … stop − 1 of Z as an array."""
        start, stop, _ = slice(start, stop).indices(self.rows)
        cdef Py_ssize_t stride = padded(self.columns)
        cdef ndarray out = np.empty((max(stop - start, 0), stride))
        cdef double* target = <double*>PyArray_DATA(out)
        cdef Block block = Block(start, 0, <double*>allocate(self.scratch_size + 1, sizeof(double)))
        with nogil:
            while block.start < stop:
                block.count = min(self.block_rows, stop - block.start)
                self.load(&block)
                self.read(&block, target + (block.start - start) * stride, stride)
                block.start += block.count
        release(block.scratch)
        return out[:, :self.columns]


cdef void multiply_blocks(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Product* product = <Product*>context
    multiply_span(<Design>product.design, product, index, thread)


cdef void multiply_span(
    Design design, Product* product, Py_ssize_t index, int thread
) noexcept nogil:
    cdef Py_ssize_t span = product.span, line, i
    cdef Py_ssize_t stop = min(design.rows, (index + 1) * span)
    cdef Block block = Block(index * span, 0, product.scratch + thread * product.scratch_size)
    cdef double* eta = block.scratch + padded(design.scratch_size)
    cdef double* out
    while block.start < stop:
        block.count = min(design.short_rows or design.block_rows, stop - block.start)
        design.load(&block)
        out = product.out + block.start
        memset(out, 0, product.squares * block.count * sizeof(double))
        for line in range(product.lines):
            design.predict(&block, product.beta + line * padded(design.columns + 1), eta)
            if product.squares:
                for i in range(block.count):
                    out[i] += eta[i] * eta[i]
            else:
                memcpy(out + line * design.rows, eta, block.count * sizeof(double))
        block.start += block.count
