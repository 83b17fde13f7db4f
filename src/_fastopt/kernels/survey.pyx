"""Single passes over a square matrix: the sizes of its rows and columns, and its symmetry."""

from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.simd cimport (
    at_most, both, either, equal, invert, lane_bits, lane_sum, lanes, load, load_first, magnitude,
    prefetch, splat, store, zeros,
)


cdef inline void sum_rows(
    int rows, Py_ssize_t n, const real* a, Py_ssize_t step, real* row_sums, real* column_sums
) noexcept nogil:
    cdef real sums[4 * 16]
    cdef Py_ssize_t width = lanes(a), j = 0
    cdef int row
    for row in range(rows):
        store(&sums[row * width], zeros(a))
    while j < n:
        columns = load(column_sums + j)
        for row in range(rows):
            if n - j >= width:
                entries = magnitude(load(a + row * step + j))
            else:
                entries = magnitude(load_first(a + row * step + j, n - j))
            columns += entries
            store(&sums[row * width], load(&sums[row * width]) + entries)
        store(column_sums + j, columns)
        j += width
    for row in range(rows):
        row_sums[row] = lane_sum(load(&sums[row * width]))


cdef void sum_magnitudes(
    Py_ssize_t n, const real* a, Py_ssize_t step, real* row_sums, real* column_sums
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n:
        store(column_sums + i, zeros(a))
        i += lanes(a)
    for i in range(n // 4):
        sum_rows(4, n, a + 4 * i * step, step, row_sums + 4 * i, column_sums)
    for i in range(n - n % 4, n):
        sum_rows(1, n, a + i * step, step, row_sums + i, column_sums)


cdef void scale_matrix(
    Py_ssize_t n, real* a, Py_ssize_t step, const real* r, const real* c
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        factor = splat(r[i])
        j = 0
        while j + lanes(a) <= n:
            store(a + j, factor * load(a + j) * load(c + j))
            j += lanes(a)
        if j < n:
            store(a + j, factor * load(a + j) * load_first(c + j, n - j))
        a += step


cdef inline bint square_is_symmetric(
    Py_ssize_t rows, Py_ssize_t columns, const real* above, const real* below, Py_ssize_t step,
    const real* row_weights, const real* column_weights,
    bint from_below, real* copy, Py_ssize_t copy_step,
) noexcept nogil:
    cdef real mirror[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(above), i
    cdef const real* line
    load_transposed(columns, rows, below, step, &mirror[0])
    gaps = zeros(above)
    for i in range(width):
        if i < rows:
            line = above + i * step
            prefetch(line + width * step + width - 1)
            entries = load(line) if columns == width else load_first(line, columns)
            mirrored = load(&mirror[i * width])
            if copy != NULL:
                store(copy + i * copy_step, mirrored if from_below else entries)
            store(&mirror[i * width], entries - mirrored)
            gaps = either(gaps, entries - mirrored)
    if not lane_bits(invert(equal(gaps, zeros(above)))):
        return True

    close = equal(zeros(above), zeros(above))
    for i in range(width):
        if i < rows:
            limit = splat(row_weights[i]) * load(column_weights)
            close = both(close, at_most(magnitude(load(&mirror[i * width])), limit))
    return not lane_bits(invert(close))


cdef bint rows_are_symmetric(
    Py_ssize_t first, Py_ssize_t last, const real* a, Py_ssize_t row_step, Py_ssize_t column_step,
    const real* w, real* strip, Py_ssize_t strip_step,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(a), step = row_step + column_step - 1, i, j = 0
    cdef bint symmetric = True
    cdef real* copy = NULL
    while j < last and symmetric:
        i = max(first, j)
        while i < last:
            if strip != NULL:
                copy = strip + j * strip_step + i - first
            if i + width <= last:
                symmetric &= square_is_symmetric(
                    width, width, a + j * step + i, a + i * step + j, step, w + j, w + i,
                    column_step == 1, copy, strip_step,
                )
            else:
                symmetric &= square_is_symmetric(
                    min(width, last - j), last - i, a + j * step + i, a + i * step + j, step,
                    w + j, w + i, column_step == 1, copy, strip_step,
                )
            i += width
        j += width
    return symmetric
