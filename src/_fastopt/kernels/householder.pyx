"""Left-looking blocked Householder QR, in the compact form of Schreiber and Van Loan."""

from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport copysign, sqrt
from libc.string cimport memset

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.tile cimport TILE_VECTORS
from _fastopt.simd cimport (
    VECTOR_BYTES, binade, both, elements, equal, filled, invert, lane, lane_numbers, lane_sum,
    lanes, larger, less, load, load_first, magnitude, select, splat, store_first, vdouble, vec,
    vectors, zeros,
)
from _fastopt.threads cimport publish, wait_for

cdef enum:
    MOST_LANES = 16
    STRIP_BYTES = 24 * 1024


cdef Strips lay_out(
    Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t reflectors, bint folding, size_t itemsize
) noexcept nogil:
    cdef Py_ssize_t width = VECTOR_BYTES // 8 if itemsize == 8 else VECTOR_BYTES // 4
    cdef Py_ssize_t stride = min(max((columns + width - 1) & -width, width), TILE_VECTORS * width)

    # A few long strips would outgrow the cache and leave threads idle, so make them narrow.
    if rows > 4096 and columns < 4 * stride:
        stride = width
    cdef Py_ssize_t count = (columns + stride - 1) // stride
    cdef Py_ssize_t total = count * rows * stride + reflectors * width
    return Strips(rows, columns, reflectors, folding, count, stride, rows * stride, total)


cdef Py_ssize_t rows_to_fold(Py_ssize_t columns) noexcept nogil:
    return STRIP_BYTES // (8 * lay_out(0, columns, 0, True, 8).stride)


cdef inline vec sweep(
    Py_ssize_t rows, vec* panel, Py_ssize_t step, bint update, Py_ssize_t column, vec u,
    Py_ssize_t next,
) noexcept nogil:
    """Subtract a column times uᵀ from the panel, and return its products with column `next`."""
    cdef vec sums[4]
    cdef Py_ssize_t i, _
    for i in range(4):
        sums[i] = zeros(elements(panel))
    for _ in range(rows >> 2):
        for i in range(4):
            sums[i] += sweep_row(panel + i * step, update, column, u, next)
        panel += 4 * step
    for i in range(rows & 3):
        sums[0] += sweep_row(panel + i * step, update, column, u, next)
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline vec sweep_row(
    vec* row, bint update, Py_ssize_t column, vec u, Py_ssize_t next
) noexcept nogil:
    cdef vec entries = row[0]
    if update:
        entries -= splat(elements(row)[column]) * u
        row[0] = entries
    return splat(elements(row)[next]) * entries


cdef void factor_panel(
    Py_ssize_t rows, Py_ssize_t count, Py_ssize_t width, bint folding, vec* panel, Py_ssize_t step,
    vec* triangle, Py_ssize_t r_step, vec* t,
) noexcept nogil:
    """Eliminate `count` of a panel's `width` columns, and leave Tᵀ in t unless that is NULL.

    A row is one vector, so that one sweep finds a column's norm, its products with the later
    columns, which the reflection needs, and those with the earlier ones, which T needs.
    """
    cdef Py_ssize_t top = 0 if folding else 1, i, j
    cdef double negligible = 1e-290 if vec is vdouble else 1e-32
    cdef double alpha, beta, squares, scale, tau
    cdef vec numbers = lane_numbers(elements(panel)), one = filled(numbers, 1), scales = one
    cdef vec products = sweep(rows - top, panel + top * step, step, False, 0, one, 0)
    cdef vec head, here, later, overlaps, change, finished
    r = elements(triangle)
    for j in range(count):
        head = load_first(r + j * r_step, width) if folding else panel[j * step]
        alpha = beta = lane(head, j)
        squares = lane(products, j)
        scale = tau = 0
        if not squares < negligible:
            beta = -copysign(sqrt(alpha * alpha + squares), alpha)
            scale = 1 / (alpha - beta)
            tau = (beta - alpha) / beta

        # The reflector is 1 in the head row, and `scale` times the column below it.
        here = equal(numbers, filled(one, j))
        later = less(filled(one, j), numbers)
        overlaps = head + filled(one, scale) * products
        change = both(later, filled(one, tau) * overlaps)
        finished = select(here, filled(one, beta), both(later, head - change))
        store_first(r + j * r_step, width, finished)
        if t != NULL:
            t[j] = filled(one, tau) * next_of_t(j, both(here, one), overlaps * scales, t)

        change *= filled(one, scale)
        if not folding:
            panel[j * step] = select(here, one, both(invert(later), head * scales))
            top = j + 2
            if top <= rows:
                sweep_row(panel + (j + 1) * step, True, j, change, j)
        scales = select(here, filled(one, scale), scales)
        if j + 1 < width and top <= rows:
            products = sweep(rows - top, panel + top * step, step, True, j, change, j + 1)

    if t != NULL:
        for i in range(0 if folding else count, rows):
            panel[i * step] *= scales


cdef inline vec next_of_t(Py_ssize_t j, vec column, vec overlaps, const vec* t) noexcept nogil:
    """Column j of T is τ(eⱼ − T·Vᵀvⱼ)."""
    cdef Py_ssize_t i
    for i in range(j):
        column -= t[i] * splat(lane(overlaps, i))
    return column


cdef void apply_panel(
    const Strips* strips, const real* data, Py_ssize_t start, bint transpose,
    real* b, Py_ssize_t b_step, Py_ssize_t width, real* r, Py_ssize_t r_step,
) noexcept nogil:
    """B ← (I − VTᵀVᵀ)B, or with T, for the panel at column `start`; r gets its rows of R."""
    cdef real overlaps[MOST_LANES * MOST_LANES * TILE_VECTORS]
    cdef real change[MOST_LANES * MOST_LANES * TILE_VECTORS]
    cdef Py_ssize_t panel = lanes(data), step = TILE_VECTORS * panel, stride = strips.stride, i, j
    cdef Py_ssize_t count = min(panel, strips.reflectors - start)
    cdef Py_ssize_t top = 0 if strips.folding else start, rows = strips.rows - top
    cdef const real* v = data + start // stride * strips.size + top * stride + start % stride
    cdef const real* t = data + strips.count * strips.size + start * panel
    b += top * b_step

    memset(overlaps, 0, panel * step * sizeof(real))
    memset(change, 0, panel * step * sizeof(real))
    if strips.folding:
        copy_block(count, width, <const real*>r, r_step, 1, &overlaps[0], step)
    add_product(
        count, width, rows, <real>1, v, 1, stride, <const real*>b, b_step, &overlaps[0], step
    )
    add_product(
        count, width, count, <real>-1, t, panel if transpose else 1, 1 if transpose else panel,
        <const real*>overlaps, step, &change[0], step,
    )
    add_product(rows, width, count, <real>1, v, stride, 1, <const real*>change, step, b, b_step)

    if strips.folding:
        for i in range(count):
            for j in range(width):
                r[i * r_step + j] += change[i * step + j]
    elif r != NULL:
        copy_block(count, width, <const real*>b, b_step, 1, r, r_step)


cdef void eliminate_strip(
    const Strips* strips, Py_ssize_t index, real* data, real* r, Py_ssize_t r_step,
    Py_ssize_t* progress,
) noexcept nogil:
    cdef Py_ssize_t panel = lanes(data), stride = strips.stride, start = 0, top, first
    cdef Py_ssize_t left = index * stride, right = min(left + stride, strips.columns)
    cdef real* strip = data + index * strips.size
    cdef real* t
    while start < min(right, strips.reflectors):
        if start >= left:
            top = 0 if strips.folding else start
            t = data + strips.count * strips.size + start * panel
            if strips.folding and start + panel >= strips.columns:
                t = NULL
            factor_panel(
                strips.rows - top, min(panel, strips.reflectors - start), min(panel, right - start),
                strips.folding, vectors(strip + top * stride + start - left), stride // panel,
                vectors(r + start * r_step + start), r_step, vectors(t),
            )
            if progress != NULL:
                publish(progress, start + 1)
        elif progress != NULL:
            wait_for(progress, start + 1)

        first = max(left, start + panel)
        if first < right:
            apply_panel(
                strips, <const real*>data, start, True, strip + first - left, stride, right - first,
                r + start * r_step + first, r_step,
            )
        start += panel


cdef void reflect_strip(
    const Strips* strips, const real* data, Py_ssize_t stop, bint transpose,
    real* b, Py_ssize_t b_step, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t panel = lanes(data), i, start
    cdef Py_ssize_t panels = (min(stop, strips.reflectors) + panel - 1) // panel
    for i in range(panels):
        start = panel * (i if transpose else panels - 1 - i)
        apply_panel(strips, data, start, transpose, b, b_step, width, <real*>NULL, 0)


cdef void reflect_vector(
    const Strips* strips, const real* data, bint transpose, real* x
) noexcept nogil:
    cdef real factors[MOST_LANES]
    cdef Py_ssize_t panel = lanes(data), stride = strips.stride, start, count, i, j, done
    cdef Py_ssize_t panels = (strips.reflectors + panel - 1) // panel
    for done in range(panels):
        start = panel * (done if transpose else panels - 1 - done)
        count = min(panel, strips.reflectors - start)
        v = data + start // stride * strips.size + start % stride
        t = vectors(data + strips.count * strips.size) + start
        overlaps = other = change = zeros(data)
        for i in range(start, strips.rows):
            overlaps, other = other, overlaps + splat(x[i]) * load(v + i * stride)
        overlaps += other

        if transpose:
            for j in range(count):
                factors[j] = lane_sum(t[j] * overlaps)
            change = load_first(&factors[0], count)
        else:
            for j in range(count):
                change += t[j] * splat(lane(overlaps, j))
        for i in range(start, strips.rows):
            x[i] -= lane_sum(load(v + i * stride) * change)


cdef inline vec normalize_panel(Py_ssize_t rows, vec* panel, Py_ssize_t step) noexcept nogil:
    cdef vec poison = zeros(elements(panel))
    cdef vec size = filled(poison, DBL_MIN if vec is vdouble else FLT_MIN)
    cdef Py_ssize_t i
    for i in range(rows):
        size = larger(magnitude(panel[i * step]), size)
        poison += panel[i * step] - panel[i * step]
    size = binade(size)
    cdef vec scale = filled(size, 1) / size
    for i in range(rows):
        panel[i * step] *= scale
    return size + poison


cdef void normalize_strip(
    Py_ssize_t rows, Py_ssize_t columns, real* strip, Py_ssize_t stride, real* sizes
) noexcept nogil:
    cdef Py_ssize_t width = lanes(strip), start = 0
    while start < columns:
        store_first(
            sizes + start, min(width, columns - start),
            normalize_panel(rows, vectors(strip + start), stride // width),
        )
        start += width


cdef void add_leftovers(
    const Strips* strips, Py_ssize_t index, const double* data, double* sums
) noexcept nogil:
    cdef Py_ssize_t panel = lanes(data), stride = strips.stride, left = index * stride, i, j
    cdef Py_ssize_t right = min(left + stride, strips.columns)
    cdef Py_ssize_t start = max(left, strips.reflectors & -panel)
    while start < right:
        column = data + index * strips.size + start - left
        even = odd = zeros(data)
        for i in range(0 if strips.folding else strips.reflectors, strips.rows):
            even, odd = odd, even + load(column + i * stride) * load(column + i * stride)
        for j in range(max(start, strips.reflectors), min(start + panel, right)):
            sums[j] += lane(even + odd, j - start)
        start += panel


cdef inline void copy_singly(
    Py_ssize_t rows, Py_ssize_t columns, const real* source, Py_ssize_t row_step,
    Py_ssize_t column_step, double* target, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j
    if column_step == 1 and columns > 3:
        for i in range(rows):
            for j in range(columns):
                target[i * stride + j] = source[i * row_step + j]
    else:
        for j in range(columns):
            for i in range(rows):
                target[i * stride + j] = source[i * row_step + j * column_step]


cdef void fill_strip(
    Py_ssize_t rows, Py_ssize_t columns, View source, double* target, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t row = source.steps.row, column = source.steps.column
    if source.single:
        copy_singly(rows, columns, <const float*>source.data, row, column, target, stride)
    elif columns == 1:
        copy_singly(rows, 1, <const double*>source.data, row, column, target, stride)
    elif <size_t>target % VECTOR_BYTES == 0:
        pack(rows, columns, <const double*>source.data, row, column, target, stride)
    else:
        copy_block(rows, columns, <const double*>source.data, row, column, target, stride)


cdef void weigh_strip(
    Py_ssize_t rows, Py_ssize_t columns, const double* weights, const double* scales,
    double* strip, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(strip), i, j
    for i in range(rows if scales != NULL else 0):
        for j in range(columns):
            strip[i * stride + j] *= scales[j]
    for i in range(rows if weights != NULL else 0):
        factor = splat(sqrt(weights[i]))
        for j in range((columns + width - 1) // width):
            vectors(strip + i * stride)[j] *= factor


cdef bint is_odd(const Strips* strips, const real* data) noexcept nogil:
    cdef const real* t = data + strips.count * strips.size
    cdef Py_ssize_t j
    cdef bint odd = False
    for j in range(strips.reflectors):
        odd ^= t[j * lanes(data) + j % lanes(data)] != 0
    return odd
