"""What a GLM pass does with a block of rows while it is in cache: Zβ, Zᵀr and ZᵀWZ."""

from _fastopt.kernels.tile cimport (
    TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate, clear_tile, tile_entry,
)
from _fastopt.simd cimport (
    VECTOR_BYTES, both, lanes, load, load_widened, prefetch, real, splat,
    store, store_narrowed, transpose, vdouble, zeros, zip_high, zip_low,
)


cdef extern from * nogil:
    void prefetch_to "__builtin_prefetch"(const void* p, int writes, int level)


cdef enum:
    LINE = 64  # bytes
    DISTANCE = 6144  # bytes between a read and its prefetch: about what can be in flight
    DEPTH = 16  # rows of a tile's product between two rounds of prefetches


cdef struct Fetcher:
    Ahead ahead
    const char* next
    const char* end
    Py_ssize_t lines  # in each round


cdef inline void fetch_some(Fetcher* fetcher) noexcept nogil:
    cdef Py_ssize_t size, _
    if fetcher.next >= fetcher.end:
        if fetcher.ahead.runs == 0:
            return
        size = sizeof(float) if fetcher.ahead.column.single else sizeof(double)
        fetcher.next = fetcher.ahead.column.data + fetcher.ahead.first * size
        fetcher.end = fetcher.next + fetcher.ahead.length * size
        fetcher.ahead.column += 1
        fetcher.ahead.runs -= 1
    for _ in range(fetcher.lines):
        prefetch_to(fetcher.next, 0, 2)
        fetcher.next += LINE


cdef inline vdouble standardised(vdouble x, const Standard* standard, Py_ssize_t j) noexcept nogil:
    x = both(x, load(standard.keep + j))
    return (x - load(standard.centre + j)) * load(standard.scale + j)


cdef void gather_rows(
    Py_ssize_t count, const real* x, Py_ssize_t step, const Standard* standard, double* z
) noexcept nogil:
    cdef Standard own = standard[0]  # a copy that the stores cannot alias
    cdef Py_ssize_t width = lanes(z), i = 0, j, row, vector
    cdef Py_ssize_t ahead = 4 + DISTANCE // (own.stride * sizeof(real))
    cdef vdouble group[4]
    while i + 4 <= count:
        for vector in range(own.stride // width):
            j = vector * width
            for row in range(4):
                prefetch(x + (i + row + ahead) * step + j)
                group[row] = standardised(load_widened(x + (i + row) * step + j), &own, j)
            for row in range(4):
                store(z + (i + row) * own.stride + j, group[row])
        i += 4
    for row in range(i, count):
        for vector in range(own.stride // width):
            j = vector * width
            group[0] = standardised(load_widened(x + row * step + j), &own, j)
            store(z + row * own.stride + j, group[0])


cdef inline void widen(
    Py_ssize_t count, const real* x, Py_ssize_t step, double* out
) noexcept nogil:
    cdef Py_ssize_t i, done = 0
    while step == 1 and done + lanes(out) <= count:
        store(out + done, load_widened(x + done))
        done += lanes(out)
    for i in range(done, count):
        out[i] = x[i * step]


cdef inline const double* column_part(
    const Column* column, Py_ssize_t start, Py_ssize_t count, double* spare
) noexcept nogil:
    """Part of a column as whole vectors of doubles: where it lies if it can be, else in `spare`."""
    if column.data == NULL:
        return spare
    if column.single:
        widen(count, <const float*>column.data + start * column.step, column.step, spare)
    elif column.step == 1 and count % lanes(spare) == 0:
        return <const double*>column.data + start
    else:
        widen(count, <const double*>column.data + start * column.step, column.step, spare)
    return spare


cdef inline const char* address(const Column* column, Py_ssize_t row, double* spare) noexcept nogil:
    if column.data == NULL:
        return <const char*>spare
    return column.data + row * column.step * (sizeof(float) if column.single else sizeof(double))


cdef void gather_columns(
    Py_ssize_t start,
    Py_ssize_t count,
    const Column* columns,
    const Standard* standard,
    double* z,
    double* work,
) noexcept nogil:
    cdef Standard own = standard[0]
    cdef Py_ssize_t width = lanes(z), groups = (count + width - 1) // width, i, j, k, vector, group
    cdef const double* parts[8]
    cdef vdouble square[8]
    cdef Py_ssize_t size = sizeof(float) if own.stride and columns[1].single else sizeof(double)
    cdef const char* later[8]
    for vector in range(own.stride // width):
        j = vector * width
        for k in range(width):
            parts[k] = column_part(columns + j + k, start, count, work + k * groups * width)
            # The processor follows too few streams to fetch the next columns by itself.
            if j + width < own.stride:
                later[k] = address(columns + j + width + k, start, work)
            else:
                later[k] = address(columns + k, start + count, work)
        for group in range(groups):
            i = group * width
            for k in range(width):
                prefetch(later[k] + i * size)
                square[k] = load(parts[k] + i)
            transpose(square)
            for k in range(width):
                square[k] = standardised(square[k], &own, j)
            for k in range(width):
                store(z + (i + k) * own.stride + j, square[k])


cdef inline void fold_pairs(vdouble* sums, int half) noexcept nogil:
    """One stage of a transpose that adds as it goes: the last leaves row i's sum in lane i."""
    cdef int i
    for i in range(half):
        sums[i] = zip_low(sums[i], sums[half + i]) + zip_high(sums[i], sums[half + i])


cdef void multiply_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* beta, double* eta
) noexcept nogil:
    cdef Py_ssize_t width = lanes(z), i = 0, row, vector
    cdef vdouble sums[8]
    while i < count:
        for row in range(width):
            sums[row] = load(z + (i + row) * stride) * load(beta)
        for vector in range(1, stride // width):
            for row in range(width):
                sums[row] += (
                    load(z + (i + row) * stride + vector * width) * load(beta + vector * width)
                )
        if width > 4:
            fold_pairs(sums, 4)
        if width > 2:
            fold_pairs(sums, 2)
        fold_pairs(sums, 1)
        store(eta + i, sums[0])
        i += width


cdef void add_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* r, double* total
) noexcept nogil:
    cdef Py_ssize_t width = lanes(z), i = 0, j, row, vector
    cdef vdouble factors[8]
    cdef vdouble even, odd
    while i + 8 <= count:
        for row in range(8):
            factors[row] = splat(r[i + row])
        for vector in range(stride // width):
            j = vector * width
            even = odd = zeros(z)
            for row in range(4):
                even += factors[2 * row] * load(z + (i + 2 * row) * stride + j)
                odd += factors[2 * row + 1] * load(z + (i + 2 * row + 1) * stride + j)
            store(total + j, load(total + j) + (even + odd))
        i += 8
    for row in range(i, count):
        for j in range(stride):
            total[j] += r[row] * z[row * stride + j]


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
    while count > 0:
        fetch_some(fetcher)
        accumulate(tile, used, TILE_ROWS, min(count, DEPTH), z, 1, z_step, panel, across)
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
    cdef Py_ssize_t lines = 0
    if ahead.runs:
        lines = ahead.runs * ahead.length // (16 if ahead.column.single else 8)
    cdef Fetcher fetcher = Fetcher(ahead, NULL, NULL, 1 + lines // (1 + tiles * count // DEPTH))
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
