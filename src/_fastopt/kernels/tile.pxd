"""The register tile: T ← T + A·B, for the few rows and vectors of T that fit in registers.

Each step broadcasts a column of A and loads a row of B, so A may have any layout, while a row of
B is contiguous. Every matrix product in the library ends here. The caller holds the tile,

    cdef real tile[TILE_SIZE]

and the compiler keeps it in registers as long as `vectors` is a constant. `rows` need not be.
"""

from _fastopt.simd cimport lanes, load, prefetch, real, splat, store, zeros


cdef extern from "simd.h":
    # Three quarters of the registers accumulate, and the rest hold operands.
    enum:
        TILE_ROWS "(VECTOR_REGISTERS / 4)"


cdef enum:
    TILE_VECTORS = 3
    TILE_SIZE = 384  # room for 8 rows of 3 vectors of 16 lanes


cdef inline real* tile_entry(real* tile, Py_ssize_t row, Py_ssize_t vector) noexcept nogil:
    return tile + (row * TILE_VECTORS + vector) * lanes(tile)


cdef inline int vectors_for(Py_ssize_t columns, const real* like) noexcept nogil:
    """The width of the next tile. Four vectors go as two and two, since one alone is slow."""
    cdef Py_ssize_t vectors = (columns + lanes(like) - 1) // lanes(like)
    return 2 if vectors == 4 else min(vectors, <Py_ssize_t>TILE_VECTORS)


cdef inline void clear_tile(real* tile) noexcept nogil:
    cdef int row, vector
    for row in range(TILE_ROWS):
        for vector in range(TILE_VECTORS):
            store(tile_entry(tile, row, vector), zeros(tile))


cdef inline void add_outer_product(
    real* tile, int vectors, const real* a, const Py_ssize_t* offsets, const real* b
) noexcept nogil:
    cdef int row, vector
    cdef real* entry
    for row in range(TILE_ROWS):
        factor = splat(a[offsets[row]])
        for vector in range(vectors):
            entry = tile_entry(tile, row, vector)
            store(entry, load(entry) + factor * load(b + vector * lanes(b)))


cdef inline void accumulate(
    real* tile, int vectors, Py_ssize_t rows, Py_ssize_t depth,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_step, const real* b, Py_ssize_t b_step,
    bint ahead,
) noexcept nogil:
    """T ← T + A·B, with A[r, k] = a[r·a_row + k·a_step] and row k of B at b + k·b_step.

    `ahead` fetches the next rows of A meanwhile, which may be in another core's cache.
    """
    cdef Py_ssize_t offsets[8]
    cdef Py_ssize_t k
    cdef int row

    # Rows past the last repeat it, so that one loop serves the edge of a matrix too.
    for row in range(TILE_ROWS):
        offsets[row] = a_row * (row if row < rows else rows - 1)
    for k in range(depth):
        if ahead:
            prefetch(a + (TILE_ROWS + (k & (TILE_ROWS - 1))) * a_row)
        add_outer_product(tile, vectors, a, offsets, b)
        a += a_step
        b += b_step


cdef inline void add_tile(
    real* tile, int vectors, Py_ssize_t rows, real alpha, real* c, Py_ssize_t c_step
) noexcept nogil:
    """C ← C + α·T, in whole vectors."""
    cdef int row, vector
    cdef real* target
    for row in range(TILE_ROWS):
        if row < rows:
            for vector in range(vectors):
                target = c + row * c_step + vector * lanes(c)
                store(target, load(target) + splat(alpha) * load(tile_entry(tile, row, vector)))
