"""Matrix products on our own threads. NumPy's leave theirs spinning, in the way of the next fit."""

import numpy as np

from libc.string cimport memset
from numpy cimport NPY_DOUBLE, PyArray_DATA, PyArray_TYPE, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_real, empty
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack, padded
from _fastopt.kernels.substitution cimport subtract_pair
from _fastopt.kernels.vector cimport scale
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for

import_array()

cdef enum:
    TASK_ROWS = 96


cdef struct Job:
    Py_ssize_t m, n, depth
    const double* a
    Py_ssize_t a_row, a_step
    double* b  # packed, with rows `stride` apart
    Py_ssize_t stride
    double* scratch
    double* out


cdef void multiply_some_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first = index * TASK_ROWS, count = min(<Py_ssize_t>TASK_ROWS, job.m - first)
    cdef double* none = NULL
    cdef const double* a = job.a + first * job.a_row
    if job.stride == 1:
        memset(job.out + first, 0, count * sizeof(double))
        subtract_pair(count, job.depth, a, job.a_row, 1, job.b, none, job.out + first, none)
        return
    cdef double* c = job.scratch + thread * TASK_ROWS * job.stride
    memset(c, 0, count * job.stride * sizeof(double))
    add_product(
        count, job.n, job.depth, <double>1, a, job.a_row, job.a_step, job.b, job.stride,
        c, job.stride,
    )
    copy_block(count, job.n, c, job.stride, 1, job.out + first * job.n, job.n)


def product(left, right):
    """Return left @ right, for matrices of doubles."""
    cdef ndarray a = as_real(left, "left"), b = as_real(right, "right")
    if not PyArray_TYPE(a) == PyArray_TYPE(b) == NPY_DOUBLE:
        raise TypeError("Both matrices must hold doubles.")
    if not (a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0]):
        raise ValueError(f"The shapes {np.shape(a)} and {np.shape(b)} do not multiply.")
    cdef npy_intp[2] shape = [a.shape[0], b.shape[1]]
    cdef ndarray out = empty(2, shape, False)
    cdef Job job = Job(
        shape[0], shape[1], a.shape[1], <const double*>PyArray_DATA(a), a.strides[0] // 8,
        a.strides[1] // 8, NULL, padded(shape[1], 8), NULL, <double*>PyArray_DATA(out),
    )
    cdef const double* source = <const double*>PyArray_DATA(b)
    cdef int threads = threads_for((2.0 * job.n + 10) * job.m * job.depth)
    job.b = <double*>allocate((job.depth + <double>threads * TASK_ROWS) * job.stride + 8, 8)
    job.scratch = job.b + job.depth * job.stride
    if job.n == job.a_step == 1:
        job.stride = 1
        copy_block(1, job.depth, source, 0, b.strides[0] // 8, job.b, job.depth)
        scale(job.depth, -1.0, <const double*>job.b, job.b)
    else:
        pack(job.depth, job.n, source, b.strides[0] // 8, b.strides[1] // 8, job.b, job.stride)
    try:
        with nogil:
            run_tasks((job.m + TASK_ROWS - 1) // TASK_ROWS, threads, multiply_some_rows, &job)
    finally:
        release(job.b)
    return out
