"""Some columns of a dense X, in a form that is quick to pass over."""

import numpy as np

from numpy cimport PyArray_DATA, PyArray_ITEMSIZE, import_array, ndarray

from _fastopt.real cimport real
from _fastopt.threads cimport run_tasks, threads_for

import_array()

cdef enum:
    TASK_ROWS = 128
    LONG = 1024  # rows from which a view of a column is cheaper than a copy


cdef struct Job:
    Py_ssize_t rows, count, size
    const char* source
    Py_ssize_t step  # between its rows, in bytes
    const Py_ssize_t* columns
    char* out


cdef inline void copy_row(const Job* job, const real* row, real* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(job.count):
        out[j] = row[job.columns[j]]


cdef void copy_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i
    for i in range(index * TASK_ROWS, min(job.rows, (index + 1) * TASK_ROWS)):
        if job.size == sizeof(float):
            copy_row(&job, <float*>(job.source + i * job.step), <float*>job.out + i * job.count)
        else:
            copy_row(&job, <double*>(job.source + i * job.step), <double*>job.out + i * job.count)


def subset(source, const Py_ssize_t[::1] columns not None):
    """`source` is a `DenseDesign`'s: a checked matrix, or a tuple of columns."""
    cdef Py_ssize_t count = len(columns)
    if count == 0:
        return np.empty((len(source[0] if isinstance(source, tuple) else source), 0))
    if isinstance(source, tuple):
        return tuple([source[j] for j in columns])
    cdef ndarray x = source
    cdef Py_ssize_t rows = x.shape[0], size = PyArray_ITEMSIZE(x)
    if x.strides[1] != size:
        is_viewed = x.strides[0] == size and rows >= LONG
        return tuple([x[:, j] for j in columns]) if is_viewed else x[:, columns]

    cdef ndarray out = np.empty((rows, count), x.dtype)
    cdef Job job = Job(
        rows, count, size, <char*>PyArray_DATA(x), x.strides[0], &columns[0],
        <char*>PyArray_DATA(out),
    )
    with nogil:
        run_tasks(1 + rows // TASK_ROWS, threads_for(30.0 * rows * count), copy_rows, &job)
    return out
