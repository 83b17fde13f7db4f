"""Substitution: xᵢ = (bᵢ − Σⱼ tᵢⱼxⱼ) / tᵢᵢ, over the unknowns j already found.

Unknowns are found TILE_ROWS at a time. The small triangle that couples them is the corner.
"""

from _fastopt.kernels.tile cimport (
    TILE_ROWS, TILE_SIZE, accumulate, clear_tile, tile_entry, vectors_for,
)
from _fastopt.simd cimport (
    lane_max, lane_sum, lanes, larger, load, load_first, magnitude, splat, store, store_first,
    zeros,
)


cdef void divide_rows(
    Py_ssize_t n, Py_ssize_t k, const real* d, const real* b, Py_ssize_t b_row, Py_ssize_t b_column,
    real* x,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real divisor
    if k == 1:
        for i in range(n):
            x[i] = b[i * b_row] / d[i]
        return
    for i in range(n):
        divisor = d[i]
        for j in range(k):
            x[i * k + j] = b[i * b_row + j * b_column] / divisor


cdef inline void solve_tile(
    int vectors, Py_ssize_t rows, Py_ssize_t known,
    const real* t, Py_ssize_t row_step, Py_ssize_t column_step, const real* reciprocals,
    real* x, Py_ssize_t x_step,
) noexcept nogil:
    """Find the rows of X after the first `known`, from the same rows of T, which start at t."""
    cdef real tile[TILE_SIZE]
    cdef int row, later, vector
    cdef real* entry
    clear_tile(&tile[0])
    accumulate(&tile[0], vectors, rows, known, t, row_step, column_step, x, x_step, True)
    t += known * column_step
    x += known * x_step
    for row in range(TILE_ROWS):
        if row >= rows:
            break
        for vector in range(vectors):
            entry = tile_entry(&tile[0], row, vector)
            store(entry, load(x + vector * lanes(x)) - load(entry))
        for later in range(row):
            factor = splat(t[later * column_step])
            for vector in range(vectors):
                entry = tile_entry(&tile[0], row, vector)
                store(entry, load(entry) - factor * load(tile_entry(&tile[0], later, vector)))
        for vector in range(vectors):
            entry = tile_entry(&tile[0], row, vector)
            store(entry, load(entry) * splat(reciprocals[row]))
            store(x + vector * lanes(x), load(entry))
        t += row_step
        x += x_step


cdef void substitute_block(
    Py_ssize_t known, Py_ssize_t n, Py_ssize_t width,
    const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint unit,
    real* x, Py_ssize_t x_step,
) noexcept nogil:
    cdef real reciprocals[8]
    cdef real* inverse = &reciprocals[0]
    cdef Py_ssize_t i = known, j, row
    t += known * row_step
    while i < n:
        for row in range(min(<Py_ssize_t>TILE_ROWS, n - i)):
            inverse[row] = 1 if unit else 1 / t[row * row_step + (i + row) * column_step]
        j = 0
        # With the widths as branches of one loop, GCC spills the widest tile under AVX2.
        while vectors_for(width - j, x) == 3:
            solve_tile(3, n - i, i, t, row_step, column_step, inverse, x + j, x_step)
            j += 3 * lanes(x)
        while width - j > lanes(x):
            solve_tile(2, n - i, i, t, row_step, column_step, inverse, x + j, x_step)
            j += 2 * lanes(x)
        if j < width:
            solve_tile(1, n - i, i, t, row_step, column_step, inverse, x + j, x_step)
        t += TILE_ROWS * row_step
        i += TILE_ROWS


cdef inline real solve_corner(
    bint pair, Py_ssize_t size, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint unit, real* x, real* y, Py_ssize_t x_step,
) noexcept nogil:
    """Solve with a lower triangle of at most TILE_ROWS rows, and return its largest entry."""
    cdef real xs[8]
    cdef real ys[8]
    cdef real entry, in_row, largest = unit
    cdef int i, j
    for i in range(TILE_ROWS):
        if i >= size:
            break
        xs[i] = x[i * x_step]
        ys[i] = y[i * x_step] if pair else 0
        in_row = 0
        for j in range(i):
            entry = t[j * column_step]
            xs[i] -= entry * xs[j]
            ys[i] -= entry * ys[j]
            in_row = max(in_row, abs(entry))
        if not unit:
            entry = t[i * column_step]
            xs[i] /= entry
            ys[i] /= entry
            in_row = max(in_row, abs(entry))
        x[i * x_step] = xs[i]
        if pair:
            y[i * x_step] = ys[i]
        largest = max(largest, in_row)
        t += row_step
    return largest


cdef inline real subtract_rows(
    bint pair, Py_ssize_t known, const real* t, Py_ssize_t step,
    const real* x, const real* y, real* x_out, real* y_out,
) noexcept nogil:
    """x_out ← x_out − T·x for TILE_ROWS contiguous rows, whose largest entry is returned."""
    cdef real tile[TILE_SIZE]
    cdef real* sums = &tile[0]
    cdef Py_ssize_t j = 0, count
    cdef int row
    clear_tile(sums)
    while j < known:
        count = min(lanes(x), known - j)
        if count == lanes(x):
            multiply_rows(pair, lanes(x), t + j, step, x + j, y + j, sums)
        else:
            multiply_rows(pair, count, t + j, step, x + j, y + j, sums)
        j += lanes(x)
    largest = zeros(x)
    for row in range(TILE_ROWS):
        x_out[row] -= lane_sum(load(tile_entry(sums, row, 0)))
        if pair:
            y_out[row] -= lane_sum(load(tile_entry(sums, row, 1)))
            largest = larger(load(tile_entry(sums, row // 2, 2)), largest)
    return lane_max(largest)


cdef inline void multiply_rows(
    bint pair, Py_ssize_t count, const real* t, Py_ssize_t step,
    const real* x, const real* y, real* sums,
) noexcept nogil:
    """Add one vector of each row to its sums with x and y, and to a running maximum."""
    cdef int row
    cdef real* entry
    for row in range(TILE_ROWS):
        entries = load_first(t + row * step, count)
        entry = tile_entry(sums, row, 0)
        store(entry, load(entry) + entries * load_first(x, count))
        if pair:
            entry = tile_entry(sums, row, 1)
            store(entry, load(entry) + entries * load_first(y, count))
            entry = tile_entry(sums, row // 2, 2)
            store(entry, larger(magnitude(entries), load(entry)))


cdef inline void multiply_columns(
    bint pair, Py_ssize_t count, const real* t, Py_ssize_t step,
    const real* x, const real* y, real* x_out, real* y_out, real* largest,
) noexcept nogil:
    """Subtract one vector of each column from the outputs, and add it to a running maximum."""
    cdef int column
    x_rest = load_first(x_out, count)
    y_rest = load_first(y_out, count)
    in_rows = zeros(x)
    for column in range(TILE_ROWS):
        entries = load_first(t + column * step, count)
        x_rest -= entries * splat(x[column])
        y_rest -= entries * splat(y[column])
        in_rows = larger(magnitude(entries), in_rows)
    store_first(x_out, count, x_rest)
    if pair:
        store_first(y_out, count, y_rest)
        store(largest, larger(in_rows, load(largest)))


cdef inline real subtract_columns(
    bint pair, Py_ssize_t unknown, const real* t, Py_ssize_t step,
    const real* x, const real* y, real* x_out, real* y_out,
) noexcept nogil:
    """x_out ← x_out − T·x for TILE_ROWS contiguous columns, whose largest entry is returned."""
    cdef real largest[16]
    cdef real xs[8]
    cdef real ys[8]
    cdef Py_ssize_t i
    for i in range(TILE_ROWS):
        xs[i], ys[i] = x[i], y[i]
    store(&largest[0], zeros(x))
    i = 0
    while i + lanes(x) <= unknown:
        multiply_columns(pair, lanes(x), t + i, step, xs, ys, x_out + i, y_out + i, largest)
        i += lanes(x)
    if i < unknown:
        multiply_columns(pair, unknown - i, t + i, step, xs, ys, x_out + i, y_out + i, largest)
    return lane_max(load(&largest[0]))


cdef inline real sweep(
    bint pair, Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, real* y,
) noexcept nogil:
    # The short block goes where it has no neighbours: first by rows, and last by columns.
    cdef bint by_rows = column_step == 1
    cdef Py_ssize_t size = (n - 1) % TILE_ROWS + 1 if by_rows else min(<Py_ssize_t>TILE_ROWS, n)
    cdef Py_ssize_t direction = 1 if lower else -1
    cdef Py_ssize_t done = 0, first, start, other
    cdef real largest = 0, found
    while done < n:
        first = done if lower else n - done - size
        if by_rows and done:
            other = 0 if lower else first + size
            found = subtract_rows(
                pair, done, t + first * row_step + other, row_step,
                x + other, y + other, x + first, y + first,
            )
            largest = max(largest, found)

        # Read backwards, an upper triangle is a lower one.
        start = first if lower else first + size - 1
        found = solve_corner(
            pair, size, t + start * (row_step + column_step),
            direction * row_step, direction * column_step, unit, x + start, y + start, direction,
        )
        largest = max(largest, found)
        done += size

        if not by_rows and done < n:
            other = done if lower else 0
            found = subtract_columns(
                pair, n - done, t + first * column_step + other, column_step,
                x + first, y + first, x + other, y + other,
            )
            largest = max(largest, found)
        size = min(<Py_ssize_t>TILE_ROWS, n - done)
    return largest


cdef void substitute_vector(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x,
) noexcept nogil:
    sweep(False, n, t, row_step, column_step, lower, unit, x, x)


cdef real substitute_pair(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, real* y,
) noexcept nogil:
    return sweep(True, n, t, row_step, column_step, lower, unit, x, y)


cdef inline real subtract_rectangle(
    bint pair, Py_ssize_t m, Py_ssize_t n, const real* t,
    Py_ssize_t row_step, Py_ssize_t column_step,
    const real* x, const real* y, real* x_out, real* y_out,
) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0, row, column
    cdef real largest = 0, found, entry
    while column_step == 1 and i + TILE_ROWS <= m:
        found = subtract_rows(pair, n, t + i * row_step, row_step, x, y, x_out + i, y_out + i)
        largest = max(largest, found)
        i += TILE_ROWS
    while column_step != 1 and j + TILE_ROWS <= n:
        found = subtract_columns(
            pair, m, t + j * column_step, column_step, x + j, y + j, x_out, y_out
        )
        largest = max(largest, found)
        j += TILE_ROWS
    for column in range(j, n):
        for row in range(i, m):
            entry = t[row * row_step + column * column_step]
            x_out[row] -= entry * x[column]
            if pair:
                y_out[row] -= entry * y[column]
                largest = max(largest, abs(entry))
    return largest


cdef real subtract_pair(
    Py_ssize_t m, Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    const real* x, const real* y, real* x_out, real* y_out,
) noexcept nogil:
    if y == NULL:
        subtract_rectangle(False, m, n, t, row_step, column_step, x, x, x_out, x_out)
        return 0
    return subtract_rectangle(True, m, n, t, row_step, column_step, x, y, x_out, y_out)
