"""G ← G + ZᵀWZ for a block of rows, on the register tile."""

from _fastopt.kernels.source cimport Fetcher, fetch_some, fetcher_for
from _fastopt.kernels.tile cimport (
    TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate, clear_tile, tile_entry,
)
from _fastopt.simd cimport (
    VECTOR_BYTES, lanes, load, load_widened, prefetch, real, splat, store, store_narrowed, zeros,
)


cdef enum:
    DEPTH = 16  # rows of a tile's product between two rounds of prefetches


cdef inline void add_gram_tile(
    int used,
    Py_ssize_t count,
    const real* z,
    Py_ssize_t z_step,
    const real* panel,
    Py_ssize_t columns,
    double* gram,
    Py_ssize_t stride,
    Fetcher* fetcher,
) noexcept nogil:
    """gram += zᵀ panel, for TILE_ROWS columns of z and `columns` that fit in `used` vectors."""
    cdef real tile[TILE_SIZE]
    cdef Py_ssize_t width = lanes(z), step = lanes(gram), across = TILE_VECTORS * width, row, part
    clear_tile(tile)
    cdef double* line = gram  # a wide matrix is far from the cache, so each round fetches a row
    while count > 0:
        fetch_some(fetcher)
        for part in range(used * width // 8):
            prefetch(line + 8 * part)
        line += stride
        accumulate(tile, used, TILE_ROWS, min(count, DEPTH), z, 1, z_step, panel, across, False)
        z += DEPTH * z_step
        panel += DEPTH * across
        count -= DEPTH
    for part in range(used * width // step):
        if part * step < columns:
            for row in range(TILE_ROWS):
                entry = gram + row * stride + part * step
                store(entry, load(entry) + load_widened(tile_entry(tile, row, 0) + part * step))


cdef void add_gram_panels(
    Py_ssize_t count,
    Py_ssize_t stride,
    const real* z,
    Py_ssize_t z_step,
    const double* w,
    double* gram,
    real* panel,
    Ahead ahead,
) noexcept nogil:
    """Weigh one panel of columns at a time, which stays in L1 while the others pass over it."""
    cdef Py_ssize_t width = lanes(z), first = 0, i, vector, used, columns
    cdef double* corner
    cdef Py_ssize_t tiles = (stride // TILE_ROWS + 1) * (z_step // (TILE_VECTORS * width) + 1) // 2
    cdef Fetcher fetcher = fetcher_for(ahead, 1 + tiles * count // DEPTH)
    while first < stride:
        used = min(TILE_VECTORS, (z_step - first) // width)
        for i in range(count):
            weight = splat(<real>w[i])
            for vector in range(TILE_VECTORS):
                if vector < used:
                    part = load(z + i * z_step + first + vector * width)
                    store(panel + (i * TILE_VECTORS + vector) * width, weight * part)
        i = first - first % TILE_ROWS
        while i < stride:
            columns = min(used * width, i + TILE_ROWS - first)
            corner = gram + i * stride + first
            if columns <= width:
                add_gram_tile(1, count, z + i, z_step, panel, columns, corner, stride, &fetcher)
            elif columns <= 2 * width:
                add_gram_tile(2, count, z + i, z_step, panel, columns, corner, stride, &fetcher)
            else:
                add_gram_tile(3, count, z + i, z_step, panel, columns, corner, stride, &fetcher)
            i += TILE_ROWS
        first += TILE_VECTORS * width


cdef Py_ssize_t gram_work(Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    return count * (TILE_VECTORS * VECTOR_BYTES // sizeof(double) + (stride + 8) // 2)


cdef void add_block_gram(
    Py_ssize_t count,
    Py_ssize_t stride,
    const double* z,
    const double* w,
    bint rough,
    Ahead ahead,
    double* gram,
    double* work,
) noexcept nogil:
    if not rough:
        add_gram_panels(count, stride, z, stride, w, gram, work, ahead)
        return

    cdef float* narrow = <float*>(work + count * TILE_VECTORS * lanes(z))
    cdef Py_ssize_t step = (stride + 15) & ~15, width = lanes(z), i, j, vector
    for i in range(count):
        for vector in range(step // width):
            j = vector * width
            part = load(z + i * stride + j) if j < stride else zeros(z)
            store_narrowed(narrow + i * step + j, part)
    add_gram_panels(count, stride, narrow, step, w, gram, <float*>work, ahead)
