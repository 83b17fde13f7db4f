"""PA = LU for a tall block, halved until it is one vector wide.

That panel is transposed, a square at a time, so that the search for a pivot and the elimination
both run along vectors.
"""

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pivot cimport first_largest
from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.kernels.tile cimport TILE_VECTORS
from _fastopt.simd cimport (
    equal, filled, lane_numbers, lanes, larger, less, load, magnitude, select, splat, store, zeros,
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


cdef inline double eliminate(
    Py_ssize_t squares, Py_ssize_t column, double pivot, real* u, real* panel
) noexcept nogil:
    """Move the pivot row to u and eliminate with it. Column −1 does neither.

    Returns the next column's pivot row, or −1 if that column is zero. No row moves: a multiplier of
    exactly one clears the pivot row, and so takes it out of every later search.
    """
    cdef Py_ssize_t width = lanes(panel), row = <Py_ssize_t>pivot, later, _
    cdef const real* entries = panel + (row & -width) * width + (row & (width - 1))
    cdef real divisor = 1, next_entry = 0
    if column >= 0:
        if entries[column * width] != 0:
            divisor = entries[column * width]
        next_entry = entries[min(column + 1, width - 1) * width]
        for later in range(width):
            u[later] = entries[later * width]

    rows = lane_numbers(panel)
    best = multipliers = zeros(panel)
    best_rows = filled(rows, -1)
    for _ in range(squares):
        if column >= 0:
            multipliers = load(panel + column * width) / splat(divisor)
            multipliers = select(equal(rows, filled(rows, pivot)), filled(rows, 1), multipliers)
            store(panel + column * width, multipliers)
        if column + 1 < width:
            rest = load(panel + (column + 1) * width) - multipliers * splat(next_entry)
            store(panel + (column + 1) * width, rest)
            best_rows = select(less(best, magnitude(rest)), rows, best_rows)
            best = larger(magnitude(rest), best)
        for later in range(column + 2, width if column >= 0 else 0):
            rest = load(panel + later * width) - multipliers * splat(u[later])
            store(panel + later * width, rest)
        rows += filled(rows, width)
        panel += width * width
    return first_largest(best, best_rows)


cdef void factor_panel(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t first, real* a, Py_ssize_t step, int* swaps, real* panel
) noexcept nogil:
    """Factor the vector of columns that starts at `first`, exchanging whole rows of the block."""
    cdef real square[SQUARE_SIZE]
    cdef real top[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(a), rows = m - first, squares = (rows + width - 1) // width
    cdef Py_ssize_t columns = min(width, n - first), index, i, row, place
    cdef real* corner = a + first * step + first
    for index in range(squares):
        load_transposed(
            rows - index * width, width, corner + index * width * step, step, &square[0]
        )
        for i in range(width):
            store(panel + (index * width + i) * width, load(&square[i * width]))

    # Only the top rows are displaced by the exchanges to come. The last slot stands for the rest.
    cdef int occupants[17]
    cdef int places[17]
    for i in range(width + 1):
        occupants[i] = places[i] = i
    cdef double pivot = eliminate(squares, -1, 0, &top[0], panel)
    for i in range(columns):
        if pivot < 0:
            pivot = occupants[i]
        row = <Py_ssize_t>pivot
        place = places[min(row, width)] + max(row - width, 0)
        swaps[first + i] = first + place
        places[occupants[i]] = place
        occupants[min(place, width)] = occupants[i]
        pivot = eliminate(squares if i + 1 < rows else 0, i, pivot, &top[i * width], panel)

    for index in range(squares if rows > columns else 0):
        load_transposed(width, width, panel + index * width * width, width, &square[0])
        for i in range(width):
            if index * width + i < rows:
                store(corner + (index * width + i) * step, load(&square[i * width]))
    if m > columns:
        exchange_rows(first, first + columns, swaps, n, a, step)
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
