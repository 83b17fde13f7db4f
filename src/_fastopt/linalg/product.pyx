"""C ← C + α·A·B. Each task owns a block of C, and packs the blocks of B that it needs."""

import numpy as np

from libc.string cimport memset
from numpy cimport NPY_DOUBLE, PyArray_DATA, PyArray_TYPE, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_real, empty
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack, padded
from _fastopt.kernels.substitution cimport subtract_pair
from _fastopt.linalg.blocks cimport pieces
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport threads_for

import_array()

cdef enum:
    HEIGHT = 384  # at most
    WIDTH = 192
    DEPTH = 256


cdef struct Job:
    Py_ssize_t m, n, depth, height
    double alpha
    const void* a
    Py_ssize_t a_row, a_column
    const void* b
    Py_ssize_t b_row, b_column
    void* c
    Py_ssize_t c_step
    bint single


cdef void multiply_block(Job* job, Py_ssize_t index, real* work) noexcept nogil:
    cdef Py_ssize_t across = pieces(job.n, WIDTH)
    cdef Py_ssize_t i = index // across * job.height, j = index % across * WIDTH, k = 0, depth
    cdef Py_ssize_t rows = min(job.m - i, job.height)
    cdef Py_ssize_t columns = min(job.n - j, <Py_ssize_t>WIDTH)
    cdef Py_ssize_t step = padded(columns, sizeof(real))
    cdef const real* a = <const real*>job.a + i * job.a_row
    cdef const real* b = <const real*>job.b + j * job.b_column
    cdef real* c = <real*>job.c + i * job.c_step + j
    cdef real* packed_b = work + rows * step

    pack(rows, columns, c, job.c_step, 1, work, step)
    while k < job.depth:
        depth = min(job.depth - k, <Py_ssize_t>DEPTH)
        pack(depth, columns, b + k * job.b_row, job.b_row, job.b_column, packed_b, step)
        add_product(
            rows, columns, depth, <real>job.alpha, a + k * job.a_column, job.a_row, job.a_column,
            packed_b, step, work, step,
        )
        k += depth
    copy_block(rows, columns, work, step, 1, c, job.c_step)


cdef void multiply_column(Job* job, Py_ssize_t index, real* work) noexcept nogil:
    """A lone column of B would fill one lane of each vector, so the lanes take A's rows instead."""
    cdef Py_ssize_t i = index * job.height, k
    cdef real* none = NULL
    for k in range(job.depth):
        work[k] = -job.alpha * (<const real*>job.b)[k * job.b_row]
    subtract_pair(
        min(job.m - i, job.height), job.depth, <const real*>job.a + i * job.a_row, job.a_row, 1,
        <const real*>work, <const real*>none, <real*>job.c + i, none,
    )


cdef inline bint is_column(const Job* job) noexcept nogil:
    return job.n == job.a_column == job.c_step == 1


cdef inline void multiply_piece(Job* job, Py_ssize_t index, real* work) noexcept nogil:
    if is_column(job):
        multiply_column(job, index, work)
    else:
        multiply_block(job, index, work)


cdef void run_block(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        multiply_piece(job, index, <float*>work)
    else:
        multiply_piece(job, index, <double*>work)


cdef int multiply(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_column,
    const real* b, Py_ssize_t b_row, Py_ssize_t b_column, real* c, Py_ssize_t c_step,
) except -1 nogil:
    cdef int threads = threads_for((2.0 * n + 10) * m * depth)
    cdef Py_ssize_t height = min(96 * (1 + m // 768), <Py_ssize_t>HEIGHT)
    cdef Job job = Job(
        m, n, depth, height, alpha, a, a_row, a_column, b, b_row, b_column, c, c_step, real is float
    )
    cdef Py_ssize_t rows = min(m, height) + min(depth, <Py_ssize_t>DEPTH)
    cdef Py_ssize_t size = rows * padded(min(n, <Py_ssize_t>WIDTH), sizeof(real))
    if is_column(&job):
        size = padded(depth, sizeof(real))
    return run_pieces(
        pieces(m, height) * pieces(n, WIDTH), threads, size * sizeof(real), run_block, &job
    )


def product(left, right):
    """Return left @ right, for matrices of doubles.

    NumPy's leaves its threads spinning in the way of ours, and its bits depend on their number.
    """
    cdef ndarray a = as_real(left, "left"), b = as_real(right, "right")
    if not PyArray_TYPE(a) == PyArray_TYPE(b) == NPY_DOUBLE:
        raise TypeError("Both matrices must hold doubles.")
    if not (a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0]):
        raise ValueError(f"The shapes {np.shape(a)} and {np.shape(b)} do not multiply.")
    cdef npy_intp[2] shape = [a.shape[0], b.shape[1]]
    cdef ndarray c = empty(2, shape, False)
    with nogil:
        multiply(
            shape[0], shape[1], a.shape[1], 1.0,
            <const double*>PyArray_DATA(a), a.strides[0] // 8, a.strides[1] // 8,
            <const double*>PyArray_DATA(b), b.strides[0] // 8, b.strides[1] // 8,
            <double*>memset(PyArray_DATA(c), 0, shape[0] * shape[1] * sizeof(double)), shape[1],
        )
    return c
