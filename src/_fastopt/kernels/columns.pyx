"""Zβ, Zᵀr and ZᵀWZ for a block held by columns. The last two are inner products of columns."""

from _fastopt.kernels.fold cimport fold
from _fastopt.kernels.source cimport Fetcher, address, fetch_some, fetcher_for, prefetch_to
from _fastopt.simd cimport (
    VECTOR_REGISTERS, lanes, load, load_first, load_widened, real, splat, store,
    store_narrowed, vdouble, zeros,
)


cdef inline void widen(
    Py_ssize_t rows, const real* x, Py_ssize_t step, double filler, double* out
) noexcept nogil:
    cdef Py_ssize_t width = lanes(out), i = 0, row
    cdef double gathered[8]
    while i + width <= rows:
        if step == 1:
            prefetch_to(x + rows + i, 0, 2)
            store(out + i, load_widened(x + i))
        else:
            for row in range(width):
                gathered[row] = x[(i + row) * step]
            store(out + i, load(&gathered[0]))
        i += width
    store(out + i, splat(filler))
    for row in range(i, rows):
        out[row] = x[row * step]


cdef void gather_columns(
    Columns block, Py_ssize_t start, const Column* sources, double* spare
) noexcept nogil:
    cdef Py_ssize_t rows = block.rows, line = line_for(rows), i, j
    for i in range(line // lanes(spare)):
        store(spare + i * lanes(spare), zeros(spare))
    for j in range(block.standard.stride):
        x, step, copy = address(sources + j, start), sources[j].step, spare + (j + 1) * line
        block.parts[j] = copy
        if x == NULL:
            block.parts[j] = spare
        elif sources[j].single:
            widen(rows, <const float*>x, step, block.standard.centre[j], copy)
        elif step != 1 or rows % lanes(spare):
            widen(rows, <const double*>x, step, block.standard.centre[j], copy)
        else:
            block.parts[j] = <const double*>x


cdef struct Part:
    const double* x
    double centre, scale


cdef inline Part part_of(Columns block, Py_ssize_t j) noexcept nogil:
    return Part(block.parts[j], block.standard.centre[j], block.standard.scale[j])


cdef inline vdouble standardised(Part part, Py_ssize_t i) noexcept nogil:
    return (load(part.x + i) - splat(part.centre)) * splat(part.scale)


cdef void write_columns(Columns block, double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(block.columns):
        part = part_of(block, j)
        for i in range((block.rows + lanes(out) - 1) // lanes(out)):
            store(out + i * lanes(out), standardised(part, i * lanes(out)))
        out += line_for(block.rows)


cdef void multiply_columns(Columns block, const double* beta, double* eta) noexcept nogil:
    cdef Py_ssize_t j = 0, i, k
    cdef Part parts[4]
    cdef double factors[4]
    while j < block.columns:
        for k in range(4):
            parts[k], factors[k] = part_of(block, j + k), beta[j + k]
        i = 0
        while i < block.rows:
            total = load(eta + i) if j else zeros(eta)
            for k in range(4):
                total += splat(factors[k]) * standardised(parts[k], i)
            store(eta + i, total)
            i += lanes(eta)
        j += 4


cdef inline void copy_padded(Py_ssize_t rows, const double* x, double* out) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + lanes(x) <= rows:
        store(out + i, load(x + i))
        i += lanes(x)
    store(out + i, load_first(x + i, rows - i))


cdef inline void add_sums(
    bint squared, Columns block, const double* r, double* total
) noexcept nogil:
    cdef Py_ssize_t width = lanes(r), j = 0, i, k
    cdef Part parts[8]
    cdef vdouble sums[8]
    while j < block.columns:
        for k in range(width):
            parts[k], sums[k] = part_of(block, j + k), zeros(r)
        i = 0
        while i < block.rows:
            for k in range(width):
                # These rows are in cache by now, so memory is free to fetch the next.
                prefetch_to(parts[k].x + block.rows + i, 0, 2)
                z = standardised(parts[k], i)
                sums[k] += load(r + i) * (z * z if squared else z)
            i += width
        fold(<double*>sums, <double*>sums)
        store(total + j, load(total + j) + sums[0])
        j += width


cdef void add_columns(
    Columns block, const double* r, bint squared, double* total, double* work
) noexcept nogil:
    copy_padded(block.rows, r, work)
    if squared:
        add_sums(True, block, work, total)
    else:
        add_sums(False, block, work, total)


cdef inline int side() noexcept nogil:
    """Of a square of inner products that are summed at once, each in a register."""
    return 4 if VECTOR_REGISTERS > 16 else 3


cdef inline void add_products(
    int height, int width, bint lower, Py_ssize_t rows,
    const real* a, const real* b, Py_ssize_t line, double* out, Py_ssize_t stride,
) noexcept nogil:
    """out[k, j] += aₖᵀbⱼ, or with `lower` only for j ≤ k. The first three must be constants."""
    cdef real sums[16 * 16]
    cdef Py_ssize_t step = lanes(a), i = 0
    cdef int j, k
    for k in range(16):
        store(&sums[k * step], zeros(a))
    while i < rows:
        for j in range(width):
            column = load(b + j * line + i)
            for k in range(j if lower else 0, height):
                entry = &sums[(k * width + j) * step]
                store(entry, load(entry) + column * load(a + k * line + i))
        i += step
    for k in range((height * width + step - 1) // step):
        fold(&sums[k * step * step], &sums[k * step])
    for k in range(height):
        for j in range(k + 1 if lower else width):
            out[k * stride + j] += sums[k * width + j]


cdef inline void add_gram_rows(
    int height, Py_ssize_t first, Columns block, const double* w, double* gram, Py_ssize_t stride,
    real* panel, Fetcher* fetcher,
) noexcept nogil:
    """A few rows of the Gram matrix. Their columns join Z, and go weighted into the panel."""
    cdef Py_ssize_t rows = block.rows, line = line_for(rows), i, j = 0, k
    if real is float:
        line = (line - 8) | 16
    cdef real* z = panel + side() * line
    cdef Py_ssize_t last = (rows - 1) // lanes(z) * lanes(z)
    for k in range(height):
        part, plain, weighted = part_of(block, first + k), z + (first + k) * line, panel + k * line
        store(plain + last, zeros(z))
        store(weighted + last, zeros(z))
        i = 0
        while i < rows:
            value = standardised(part, i)
            store_narrowed(plain + i, value)
            store_narrowed(weighted + i, load(w + i) * value)
            i += lanes(w)

    gram += first * stride
    while j < first:
        fetch_some(fetcher)
        add_products(height, side(), False, rows, panel, z + j * line, line, gram + j, stride)
        j += side()
    fetch_some(fetcher)
    add_products(height, height, True, rows, panel, z + j * line, line, gram + j, stride)


cdef void add_gram(
    Columns block, const double* w, Ahead ahead, double* gram, Py_ssize_t stride, real* work
) noexcept nogil:
    cdef Py_ssize_t first = 0, groups = (block.columns + side() - 1) // side()
    cdef Fetcher fetcher = fetcher_for(ahead, groups * (groups + 1) // 2)
    while first < block.columns:
        if block.columns - first >= side():
            add_gram_rows(side(), first, block, w, gram, stride, work, &fetcher)
        elif block.columns - first == 1:
            add_gram_rows(1, first, block, w, gram, stride, work, &fetcher)
        elif block.columns - first == 2:
            add_gram_rows(2, first, block, w, gram, stride, work, &fetcher)
        else:
            add_gram_rows(3, first, block, w, gram, stride, work, &fetcher)
        first += side()


cdef void add_column_gram(
    Columns block,
    const double* w,
    bint rough,
    Ahead ahead,
    double* gram,
    Py_ssize_t stride,
    double* work,
) noexcept nogil:
    cdef double* rest = work + line_for(block.rows)
    copy_padded(block.rows, w, work)
    if rough:
        add_gram(block, work, ahead, gram, stride, <float*>rest)
    else:
        add_gram(block, work, ahead, gram, stride, rest)
