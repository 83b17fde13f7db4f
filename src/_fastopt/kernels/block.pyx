"""A block of rows on its way into cache, and its products with vectors there: Zβ and Zᵀr."""

from _fastopt.simd cimport (
    both, lanes, load, load_widened, prefetch, real, splat, store, transpose, vdouble, zeros,
    zip_high, zip_low,
)


cdef enum:
    DISTANCE = 6144  # bytes between a read and its prefetch: about what can be in flight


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
