"""Pivoted QR finds a rank that is clear; the singular values decide one that is not."""

import numpy as np

from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.arrays cimport vector_from
from _fastopt.kernels.vector cimport add_scaled, dot, norm, scale
from _fastopt.threads cimport poll_interrupt

import_array()

# An exchange multiplies the basis's volume by more than this, so there can only be a few.
cdef double LARGEST_COUPLING = 16


cdef double largest_singular_value(
    Py_ssize_t rows, Py_ssize_t n, const double* a, Py_ssize_t step, double* work
) noexcept nogil:
    cdef double* x = work
    cdef double* y = work + n
    cdef double length = 1
    cdef Py_ssize_t i, _
    for i in range(n):
        x[i] = 1 + (i & 1) * 0.618
    for _ in range(4):
        memset(y, 0, n * sizeof(double))
        for i in range(rows):
            add_scaled(n, dot(n, a + i * step, <const double*>x), a + i * step, y)
        length = norm(n, <const double*>y)
        if length == 0:
            break
        scale(n, 1 / length, <const double*>y, x)
    # No unit column is longer than the largest singular value.
    return max(sqrt(length), 1)


cdef void swap_columns(Table* table, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
    cdef double* u = table.data + one * table.rows
    cdef double* v = table.data + other * table.rows
    cdef Py_ssize_t i
    for i in range(table.rows):
        u[i], v[i] = v[i], u[i]
    table.order[one], table.order[other] = table.order[other], table.order[one]


cdef double factor_pivoted(Table* table, double floor) except -1 nogil:
    cdef Py_ssize_t rows = table.rows, done = 0, best, j
    cdef double largest, squares, beta = 0, factor = 0
    cdef double* v = NULL
    cdef double* column
    while True:
        # One sweep applies the last reflection and measures what it leaves.
        largest = 0
        best = done
        for j in range(done, table.n + table.k):
            column = table.data + j * rows + done
            if v != NULL:
                squares = dot(rows - done + 1, <const double*>v, <const double*>column - 1)
                add_scaled(rows - done + 1, factor * squares, <const double*>v, column - 1)
            squares = dot(rows - done, <const double*>column, <const double*>column)
            if squares > largest and j < table.n:
                largest, best = squares, j
        if v != NULL:
            v[0] = beta
        if done == table.rank or sqrt(largest) <= floor:
            table.rank = done
            return sqrt(largest)

        swap_columns(table, done, best)
        v = table.data + done * rows + done
        beta = -copysign(sqrt(largest), v[0])
        v[0] -= beta
        factor = 1 / (beta * v[0])
        done += 1
        if rows > 32:
            poll_interrupt()


cdef Py_ssize_t truncate(
    Py_ssize_t rows, Py_ssize_t n, Py_ssize_t k, double* summary, double rcond
) except -1 with gil:
    copy = vector_from(rows * (n + k), summary).reshape(rows, n + k)
    left, values, _ = np.linalg.svd(copy[:, :n], full_matrices=False)
    rank = np.count_nonzero(values > rcond * values[0])
    cdef ndarray rotated = np.ascontiguousarray(left.T @ copy)
    rotated[rank:, :n] = 0
    memcpy(summary, PyArray_DATA(rotated), rows * (n + k) * sizeof(double))
    return rank


cdef int exchange_columns(Table* table, const double* sizes, double noise) except -1 nogil:
    cdef Py_ssize_t rows = table.rows, rank = table.rank, row = 0, free = 0, i, j, _
    cdef double largest, coupling, pivot, factor, before
    cdef double* column
    cdef double* entering
    for _ in range(8 * table.n):
        largest = LARGEST_COUPLING
        for j in range(rank, table.n):
            for i in range(rank):
                coupling = fabs(table.data[j * rows + i]) * sizes[table.order[j]]
                if coupling > largest * sizes[table.order[i]]:
                    largest, row, free = coupling / sizes[table.order[i]], i, j
        if largest == LARGEST_COUPLING:
            break

        # A step of Gauss-Jordan elimination. What cancels to rounding error is exactly zero, or
        # the sizes would magnify it into a coupling.
        entering = table.data + free * rows
        pivot = entering[row]
        for j in range(rank, table.n + table.k):
            if j == free:
                continue
            column = table.data + j * rows
            factor = column[row] / pivot
            for i in range(rank):
                before = column[i]
                column[i] -= factor * entering[i]
                if j < table.n and fabs(column[i]) <= noise * fabs(before):
                    column[i] = 0
            column[row] = factor
        scale(rank, -1 / pivot, <const double*>entering, entering)
        entering[row] = 1 / pivot
        table.order[row], table.order[free] = table.order[free], table.order[row]
        poll_interrupt()
    return 0
