"""A = UᵀU for a block that fits in the cache: uᵢᵢuᵢⱼ = aᵢⱼ − Σₖ uₖᵢuₖⱼ over k < i.

Entries below the diagonal share vectors with those above, and are computed but never used.
"""

from libc.math cimport INFINITY, sqrt

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.tile cimport TILE_ROWS
from _fastopt.simd cimport lanes, load, splat, store


cdef inline void eliminate_row(
    Py_ssize_t i, Py_ssize_t last, Py_ssize_t n, real* a, Py_ssize_t step
) noexcept nogil:
    """Subtract row i from the rows below it, up to `last`, and make it a row of U."""
    cdef real* row = a + i * step
    cdef real pivot = row[i]
    cdef real multipliers[8]
    cdef Py_ssize_t below, j = i - i % lanes(a)

    # Eliminating with the unscaled row keeps the square root off the path to the next pivot.
    for below in range(1, last - i):
        multipliers[below] = row[i + below] / pivot
    diagonal = splat(<real>sqrt(pivot))
    while j < n:
        entries = load(row + j)
        for below in range(1, last - i):
            store(
                row + below * step + j,
                load(row + below * step + j) - splat(multipliers[below]) * entries,
            )
        store(row + j, entries / diagonal)
        j += lanes(a)


cdef Py_ssize_t factor_diagonal_block(Py_ssize_t n, real* a, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t first = 0, last, left, i
    cdef real minus = -1
    while first < n:
        last = min(first + TILE_ROWS, n)
        left = first - first % lanes(a)
        if first:
            add_product(
                last - first, n - left, first, minus, a + first, 1, step,
                a + left, step, a + first * step + left, step,
            )
        for i in range(first, last):
            if not 0 < a[i * step + i] < INFINITY:
                return i
            eliminate_row(i, last, n, a, step)
        first = last
    return n
