"""PA = LU for a tall block, halved until it is one vector wide.

That panel is transposed, a square at a time, so that the search for a pivot and the elimination
both run along vectors.
"""

from libc.math cimport INFINITY

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.kernels.tile cimport TILE_VECTORS
from _fastopt.simd cimport (
    both, equal, filled, lane_max, lane_numbers, lanes, larger, less, load, magnitude, select,
    splat, store, zeros,
)


cdef inline void exchange(Py_ssize_t n, real* x, real* y) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j < n:
        kept = load(x + j)
        store(x + j, load(y + j))
        store(y + j, kept)
        j += lanes(x)


cdef void exchange_rows(
    Py_ssize_t first, Py_ssize_t last, const int* swaps, Py_ssize_t n, real* a, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, last):
        exchange(n, a + i * step, a + swaps[i] * step)
    for i in reversed(range(last, first)):
        exchange(n, a + i * step, a + swaps[i] * step)


cdef inline Py_ssize_t eliminate(
    Py_ssize_t squares, Py_ssize_t column, const real* u, real* panel
) noexcept nogil:
    """Eliminate with row u of U, and return the next column's pivot row. Column −1 only searches.

    Rows of U stay in the panel as dead lanes, which the search leaves out.
    """
    cdef Py_ssize_t width = lanes(panel), later, _
    cdef real divisor = 1 if column < 0 or u[column] == 0 else u[column]
    rows = lane_numbers(panel)
    done = filled(rows, column)
    best = zeros(panel)
    best_rows = filled(rows, column + 1)
    for _ in range(squares):
        if column >= 0:
            multipliers = load(panel + column * width) / splat(divisor)
            store(panel + column * width, multipliers)
            for later in range(column + 1, width):
                store(
                    panel + later * width, load(panel + later * width) - multipliers * splat(u[later])
                )
        if column + 1 < width:
            sizes = both(less(done, rows), magnitude(load(panel + (column + 1) * width)))
            best_rows = select(less(best, sizes), rows, best_rows)
            best = larger(sizes, best)
        rows += filled(rows, width)
        panel += width * width
    is_best = equal(best, splat(lane_max(best)))
    return <Py_ssize_t>-lane_max(select(is_best, -best_rows, filled(rows, -INFINITY)))


cdef inline void take_row(Py_ssize_t row, Py_ssize_t pivot, real* panel, real* u) noexcept nogil:
    """Move the pivot row out to u, and `row` into its place."""
    cdef Py_ssize_t width = lanes(panel), j
    cdef real* square = panel + (pivot & -width) * width
    pivot &= width - 1

    # Whole vectors are stored, since a load cannot be served from a narrower store in flight.
    is_pivot = equal(lane_numbers(panel), splat(<real>pivot))
    for j in range(width):
        u[j] = square[j * width + pivot]
        moved = select(is_pivot, splat(panel[j * width + row]), load(square + j * width))
        store(square + j * width, moved)


cdef void factor_panel(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t first, real* a, Py_ssize_t step, int* swaps, real* panel
) noexcept nogil:
    """Factor the vector of columns that starts at `first`, exchanging whole rows of the block."""
    cdef real square[SQUARE_SIZE]
    cdef real top[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(a), rows = m - first, squares = (rows + width - 1) // width
    cdef Py_ssize_t columns = min(width, n - first), index, i, pivot
    cdef real* corner = a + first * step + first
    for index in range(squares):
        load_transposed(rows - index * width, width, corner + index * width * step, step, &square[0])
        for i in range(width):
            store(panel + (index * width + i) * width, load(&square[i * width]))

    pivot = eliminate(squares, -1, &top[0], panel)
    for i in range(columns):
        take_row(i, pivot, panel, &top[i * width])
        swaps[first + i] = first + pivot
        if i + 1 < rows:
            pivot = eliminate(squares, i, &top[i * width], panel)

    if n > width:
        exchange_rows(first, first + columns, swaps, n, a, step)
    for index in range(columns // width, squares if rows > columns else 0):
        load_transposed(width, width, panel + index * width * width, width, &square[0])
        for i in range(width):
            if index * width + i < rows:
                store(corner + (index * width + i) * step, load(&square[i * width]))
    for i in range(columns):
        store(corner + i * step, load(&top[i * width]))


cdef void factor_columns(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t first, Py_ssize_t last,
    real* a, Py_ssize_t step, int* swaps, real* work,
) noexcept nogil:
    cdef Py_ssize_t strip = TILE_VECTORS * lanes(a), left = lanes(a)
    cdef real minus = -1
    if last - first <= left:
        factor_panel(m, n, first, a, step, swaps, work)
        return
    if last - first > strip:
        left = (last - first + strip - 1) // (2 * strip) * strip

    cdef Py_ssize_t middle = first + left
    cdef real* upper = a + first * step
    cdef real* lower = a + middle * step
    factor_columns(m, n, first, middle, a, step, swaps, work)
    substitute_block(0, left, last - middle, upper + first, step, 1, True, upper + middle, step)
    add_product(
        m - middle, last - middle, left, minus, lower + first, step, 1,
        upper + middle, step, lower + middle, step,
    )
    factor_columns(m, n, middle, last, a, step, swaps, work)


cdef void factor_block(
    Py_ssize_t m, Py_ssize_t n, real* a, Py_ssize_t step, int* swaps, real* work
) noexcept nogil:
    factor_columns(m, n, 0, n, a, step, swaps, work)
