"""H ← a·H + s vᵀ + v sᵀ and H x, in one sweep over one triangle.

The sweep is bound by memory, so the tiles lie in the order in which it reads them. With half the
diagonal kept in L, a tile on the diagonal multiplies like any other, and H is exactly symmetric.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from _fastopt.simd cimport (
    both, equal, lane_numbers, lane_sum, less, load, select, splat, store, vdouble, zeros,
)
from _fastopt.threads cimport run_tasks, threads_for

cdef extern from *:
    """
    #define TILE_SIDE (VECTOR_BYTES / 8)
    """
    enum:
        SIDE "TILE_SIDE"


cdef struct Job:
    Py_ssize_t rows  # of tiles
    Py_ssize_t slabs
    int shares  # of the slabs, one for each thread
    double* tiles
    double a
    const double* s
    const double* v
    const double* x
    double* partial


cdef inline Py_ssize_t tile_rows(Py_ssize_t n) noexcept nogil:
    return (n + SIDE - 1) // SIDE


cdef inline Py_ssize_t count_slabs(Py_ssize_t n) noexcept nogil:
    return min(2 * (n * n // 131072), 64) or 1


cdef inline Py_ssize_t position(Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t row = i // SIDE
    return ((row * (row + 1) // 2 + j // SIDE) * SIDE + i % SIDE) * SIDE + j % SIDE


cdef Py_ssize_t tiles_size(Py_ssize_t n) noexcept nogil:
    return position(tile_rows(n) * SIDE, 0)


cdef Py_ssize_t partial_size(Py_ssize_t n) noexcept nogil:
    return count_slabs(n) * tile_rows(n) * SIDE


cdef int update_and_multiply(
    Py_ssize_t n, double* tiles, double a, const double* s, const double* v, const double* x,
    double* out, double* partial,
) except -1 nogil:
    cdef Job job = Job(tile_rows(n), count_slabs(n), 1, tiles, a, s, v, x, partial)
    cdef Py_ssize_t slab, j
    if job.slabs == 1:
        job.partial = out
        sweep_slab(job, 0)
        return 0
    job.shares = threads_for(5.0 * n * n)
    run_tasks(job.shares, job.shares, sweep_share, &job)
    for j in range(job.rows):
        total = zeros(out)
        for slab in range(job.slabs):
            total += load(partial + (slab * job.rows + j) * SIDE)
        store(out + j * SIDE, total)
    return 0


cdef void sweep_share(void* context, Py_ssize_t share, int thread) noexcept nogil:
    """A thread tends to get the same share each time, and so finds it in its cache."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t slab
    for slab in range(job.slabs * share // job.shares, job.slabs * (share + 1) // job.shares):
        sweep_slab(job[0], slab)


cdef void sweep_slab(Job job, Py_ssize_t slab) noexcept nogil:
    """Sweep some rows of tiles, chosen so that every slab has about the same area."""
    cdef double* out = job.partial + slab * job.rows * SIDE
    cdef Py_ssize_t first = 0, last = job.rows, row
    if job.slabs > 1:
        first = <Py_ssize_t>(job.rows * sqrt(<double>slab / job.slabs))
        last = <Py_ssize_t>(job.rows * sqrt(<double>(slab + 1) / job.slabs))
    for row in range(job.rows):
        store(out + row * SIDE, zeros(out))
    for row in range(first, last):
        if job.s:
            sweep_row(&job, row, out, True)
        else:
            sweep_row(&job, row, out, False)


cdef inline void sweep_row(Job* job, Py_ssize_t row, double* out, bint update) noexcept nogil:
    cdef Py_ssize_t top = row * SIDE, column, r
    cdef double* tile = job.tiles + position(top, 0)
    cdef vdouble[SIDE] across
    for r in range(SIDE):
        across[r] = zeros(out)
    for column in range(row):
        sweep_tile(job, tile + column * SIDE * SIDE, top, column * SIDE, across, out, update, False)
    sweep_tile(job, tile + row * SIDE * SIDE, top, top, across, out, update, True)

    # Lane by lane in a register: scalar stores would stall the vector load that follows them.
    sums = zeros(out)
    for r in range(SIDE):
        sums = select(equal(lane_numbers(out), splat(<double>r)), splat(lane_sum(across[r])), sums)
    store(out + top, load(out + top) + sums)


cdef inline void sweep_tile(
    Job* job, double* tile, Py_ssize_t top, Py_ssize_t left, vdouble* across, double* out,
    bint update, bint diagonal,
) noexcept nogil:
    cdef Py_ssize_t r
    x = load(job.x + left)
    down = load(out + left)
    s = load(job.s + left) if update else x
    v = load(job.v + left) if update else x
    for r in range(SIDE):
        entries = load(tile + r * SIDE)
        if update:
            change = splat(job.s[top + r]) * v + splat(job.v[top + r]) * s
            if diagonal:
                change *= lower_half(r)
            entries = splat(job.a) * entries + change
            store(tile + r * SIDE, entries)
        across[r] += entries * x
        down += entries * splat(job.x[top + r])
    store(out + left, down)


cdef inline vdouble lower_half(Py_ssize_t r) noexcept nogil:
    """Return 1 in the lanes before r, ½ in lane r, and 0 after it."""
    numbers, at = lane_numbers(<double*>NULL), splat(<double>r)
    return select(equal(numbers, at), splat(<double>0.5), both(less(numbers, at), splat(<double>1)))


cdef void set_identity(Py_ssize_t n, double* tiles, double a) noexcept nogil:
    cdef Py_ssize_t i
    memset(tiles, 0, tiles_size(n) * sizeof(double))
    for i in range(n):
        tiles[position(i, i)] = a / 2


cdef void unpack_tiles(Py_ssize_t n, const double* tiles, double* matrix) noexcept nogil:
    cdef Py_ssize_t row, i, j
    for row in range(tile_rows(n)):
        for j in range(min(n, (row + 1) * SIDE)):
            for i in range(max(j, row * SIDE), min(n, (row + 1) * SIDE)):
                matrix[i * n + j] = matrix[j * n + i] = tiles[position(i, j)] * (1 + (i == j))


cdef void pack_tiles(Py_ssize_t n, const double* matrix, double* tiles) noexcept nogil:
    cdef Py_ssize_t i, j
    set_identity(n, tiles, 0)
    for i in range(n):
        for j in range(i + 1):
            tiles[position(i, j)] = matrix[i * n + j] / (1 + (i == j))
