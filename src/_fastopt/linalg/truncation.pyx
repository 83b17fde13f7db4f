"""[A B] ← Uᵀ[A B], where U holds the left singular vectors of A that count.

Any basis of their span will do. Across a gap in the singular values, a few steps of orthogonal
iteration find one at a fraction of the cost of an SVD.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport ceil, log
from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport empty
from _fastopt.kernels.vector cimport dot
from _fastopt.linalg.product cimport multiply

from _fastopt.linalg.product import product
from _fastopt.linalg.qr import Reflectors

import_array()


cdef ndarray columns_of(const Table* table):
    """The columns as rows, in their first order and without the reflectors."""
    cdef Py_ssize_t rows = table.rows, j
    cdef npy_intp[2] shape = [table.n + table.k, rows]
    cdef ndarray columns = empty(2, shape, False)
    cdef double* out = <double*>memset(PyArray_DATA(columns), 0, shape[0] * rows * sizeof(double))
    for j in range(shape[0]):
        memcpy(
            out + table.order[j] * rows, table.data + j * rows,
            (j + 1 if j < table.rank else rows) * sizeof(double),
        )
    return columns


cdef ndarray by_svd(ndarray transposed, double rcond):
    # The triangle of a wide matrix's LQ has the same left vectors, and no long right ones.
    if transposed.shape[0] > transposed.shape[1] + 4:
        transposed = Reflectors(transposed[None]).r[0]
    _, values, left = np.linalg.svd(transposed, full_matrices=False)
    cdef const double[::1] sizes = values
    cdef Py_ssize_t rank = 0
    while rank < len(sizes) and sizes[rank] > rcond * sizes[0]:
        rank += 1
    return left[:rank]


cdef ndarray by_iteration(ndarray transposed, Py_ssize_t rank, double gap):
    """The first `rank` axes are within an angle of `gap`, and each product cuts it as much."""
    left = None
    for _ in range(<int>ceil((log(DBL_EPSILON) / log(gap) - 1) / 2) or 1):
        image = transposed[:, :rank] if left is None else product(transposed, left)
        right = Reflectors(image[None]).q()[0]
        left = Reflectors(product(transposed.T, right)[None]).q()[0]
    return left.T


cdef Py_ssize_t truncate(
    const Table* table, double gap, double rcond, double* summary
) except -1 with gil:
    cdef Py_ssize_t rows = table.rows, n = table.n, step = n + table.k, c
    cdef ndarray columns = columns_of(table), left
    if gap > 0:
        left = by_iteration(columns[:n], table.rank, gap)
    else:
        left = by_svd(columns[:n, :table.rank], rcond)
    cdef ndarray kept = product(left, columns[:, :left.shape[1]].T)
    cdef Py_ssize_t rank = kept.shape[0]
    memset(summary, 0, rows * step * sizeof(double))
    memcpy(summary, PyArray_DATA(kept), rank * step * sizeof(double))

    # What the projection leaves of B joins its residual.
    cdef double* rest = <double*>PyArray_DATA(columns) + n * rows
    multiply(
        table.k, left.shape[1], rank, -1.0, <const double*>summary + n, 1, step,
        <const double*>PyArray_DATA(left), left.strides[0] // 8, left.strides[1] // 8, rest, rows,
    )
    for c in range(table.k):
        summary[rows * step + n + c] += dot(rows, <const double*>rest, <const double*>rest)
        rest += rows
    return rank
