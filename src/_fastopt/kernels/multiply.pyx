"""C ← C + α·A·B, as loops around the register tile.

A block of B stays in the second-level cache, and a few rows of A in the first, while the tile
moves along them.
"""

from _fastopt.kernels.tile cimport (
    TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate, add_tile, clear_tile, vectors_for,
)
from _fastopt.simd cimport lanes


cdef enum Part:
    WHOLE
    LOWER
    UPPER

cdef enum:
    BLOCK_BYTES = 384 * 1024
    DEPTH = 256


cdef inline void update_tile(
    int vectors, Py_ssize_t rows, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    cdef real tile[TILE_SIZE]
    clear_tile(&tile[0])
    accumulate(&tile[0], vectors, rows, depth, a, a_row, a_step, b, b_step, True)
    add_tile(&tile[0], vectors, rows, alpha, c, c_step)


cdef void update_rows(
    Py_ssize_t rows, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    """Update one row of tiles."""
    cdef Py_ssize_t j = 0
    while j < n:
        vectors = vectors_for(n - j, c)
        if vectors == 3:
            update_tile(3, rows, depth, alpha, a, a_row, a_step, b + j, b_step, c + j, c_step)
        elif vectors == 2:
            update_tile(2, rows, depth, alpha, a, a_row, a_step, b + j, b_step, c + j, c_step)
        else:
            update_tile(1, rows, depth, alpha, a, a_row, a_step, b + j, b_step, c + j, c_step)
        j += vectors * lanes(c)


cdef inline void add_part(
    Part part, Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    cdef Py_ssize_t strip = TILE_VECTORS * lanes(c), capacity = BLOCK_BYTES // sizeof(real)
    cdef Py_ssize_t deep = depth, wide = n
    if n * depth > capacity:
        deep = min(depth, max(<Py_ssize_t>DEPTH, capacity // n))
        wide = (capacity // deep + strip - 1) // strip * strip

    cdef Py_ssize_t i, j = 0, k, first, last
    while j < n:
        k = 0
        while k < depth:
            i = 0
            while i < m:
                first = max(j, i - i % lanes(c)) if part == UPPER else j
                last = min(j + wide, i + TILE_ROWS, n) if part == LOWER else min(j + wide, n)
                update_rows(
                    m - i, last - first, min(deep, depth - k), alpha,
                    a + i * a_row + k * a_step, a_row, a_step,
                    b + k * b_step + first, b_step, c + i * c_step + first, c_step,
                )
                i += TILE_ROWS
            k += deep
        j += wide


cdef void add_product(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    add_part(WHOLE, m, n, depth, alpha, a, a_row, a_step, b, b_step, c, c_step)


cdef void add_lower_product(
    Py_ssize_t m, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    add_part(LOWER, m, m, depth, alpha, a, a_row, a_step, b, b_step, c, c_step)


cdef void add_upper_product(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step,
    const real* b, Py_ssize_t b_step, real* c, Py_ssize_t c_step,
) noexcept nogil:
    add_part(UPPER, m, n, depth, alpha, a, a_row, a_step, b, b_step, c, c_step)
