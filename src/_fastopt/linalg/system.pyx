"""Solves with a product of easy factors: PLU, PLDLᵀPᵀ, LLᵀ, QR, or one triangle."""

from libc.string cimport memset

from _fastopt.forms cimport GENERAL, SYMMETRIC, SYMMETRIC_LOWER
from _fastopt.kernels.lu_block cimport exchange_rows
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport padded
from _fastopt.kernels.substitution cimport substitute_pair, substitute_vector, subtract_pair
from _fastopt.linalg.blocks cimport pieces, spread_step
from _fastopt.linalg.ldl cimport divide_by_blocks
from _fastopt.linalg.lu cimport lu_width
from _fastopt.linalg.square_qr cimport qr_solve_square
from _fastopt.linalg.triangular cimport substitute_strip
from _fastopt.memory cimport allocate, release


cdef enum:
    VECTORS = 6


cdef inline Py_ssize_t row_room(Py_ssize_t n, size_t size) noexcept nogil:
    """Numbers to a row of the values, whether they are plain rows or LU's strips."""
    return max(spread_step(n, size), pieces(n, lu_width(n, size)) * lu_width(n, size))


cdef Py_ssize_t system_bytes(Py_ssize_t n, size_t size, bint with_values) noexcept nogil:
    return (VECTORS * padded(n, size) + with_values * n * row_room(n, size)) * size


cdef void open_system(
    System* s, Py_ssize_t n, size_t size, bint with_values, void* storage
) noexcept nogil:
    cdef char* start = <char*>storage
    cdef Py_ssize_t vector = padded(n, size) * size
    s.n = n
    s.step = spread_step(n, size)
    s.swaps = <int*>start
    s.couplings = start + vector
    s.row_scale = start + 2 * vector
    s.column_scale = start + 3 * vector
    s.probe = start + 4 * vector
    s.rider = start + 5 * vector
    s.values = start + VECTORS * vector if with_values else NULL
    s.factors = Matrix(s.values, s.step, 1)
    s.owns_values = s.scaled = s.rider_solved = False
    s.refinements = 0
    s.kept = s.qr = NULL
    memset(&s.report, 0, sizeof(Report))


cdef void drop_copies(System* s) noexcept nogil:
    release(s.kept)
    release(s.qr)
    s.kept = s.qr = NULL


cdef void close_system(System* s) noexcept nogil:
    if s.kept != NULL:
        drop_copies(s)
    if s.owns_values:
        release(s.values)


cdef int reserve_values(System* s, size_t size) except -1 nogil:
    if s.values == NULL:
        s.values = allocate(<double>s.n * row_room(s.n, size), size)
        s.owns_values = True
    s.factors = Matrix(s.values, s.step, 1)
    return 0


# The right-hand sides x are a strip of `width` columns, or if `step` is 1 a vector, and perhaps y.
cdef struct Sides:
    void* y
    Py_ssize_t width, step


cdef inline Matrix transposed(Matrix t) noexcept nogil:
    return Matrix(t.data, t.column, t.row)


cdef inline real sweep(
    Sides* b, Py_ssize_t first, Py_ssize_t n, Matrix t, bint lower, bint unit, real* x
) noexcept nogil:
    """Solve n rows from `first` with a triangle."""
    cdef const real* data = <const real*>t.data
    if b.step > 1:
        substitute_strip(n, b.width, data, t.row, t.column, lower, unit, x + first * b.step, b.step)
    elif b.y == NULL:
        substitute_vector(n, data, t.row, t.column, lower, unit, x + first)
    else:
        return substitute_pair(n, data, t.row, t.column, lower, unit, x + first, <real*>b.y + first)
    return 0


cdef inline real subtract(
    Sides* b, Py_ssize_t target, Py_ssize_t m, Py_ssize_t source, Py_ssize_t n, Matrix t, real* x
) noexcept nogil:
    """Subtract from m rows at `target` the product of T with n rows at `source`."""
    cdef const real* data = <const real*>t.data
    cdef real* y = <real*>b.y
    if m == 0 or n == 0:
        return 0
    if b.step > 1:
        add_product(
            m, b.width, n, <real>-1, data, t.row, t.column,
            x + source * b.step, b.step, x + target * b.step, b.step,
        )
        return 0
    if y == NULL:
        return subtract_pair(m, n, data, t.row, t.column, x + source, y, x + target, y)
    return subtract_pair(
        m, n, data, t.row, t.column, x + source, y + source, x + target, y + target
    )


cdef inline void exchange(
    Sides* b, Py_ssize_t first, Py_ssize_t last, const int* swaps, real* x
) noexcept nogil:
    """Make the exchanges of these steps, or undo them if first > last."""
    cdef real* y = <real*>b.y
    cdef Py_ssize_t count, i, p
    if b.step > 1:
        exchange_rows(first, last, swaps, b.width, x, b.step)
        return
    for count in range(max(last - first, first - last)):
        i = first + count if first < last else first - 1 - count
        p = swaps[i]
        x[i], x[p] = x[p], x[i]
        if y != NULL:
            y[i], y[p] = y[p], y[i]


cdef real solve_lu(const System* s, bint transpose, Sides* b, real* x) noexcept nogil:
    """Go forward through the strips with L or Uᵀ, and back with U or Lᵀ."""
    cdef Py_ssize_t n = s.n, width = lu_width(n, sizeof(real)), strips = pieces(n, width)
    cdef Py_ssize_t visit, first, last, size
    cdef real* strip
    cdef real largest = 0
    cdef Matrix above, corner, below
    for visit in range(2 * strips):
        first = width * min(visit, 2 * strips - 1 - visit)
        last = min(first + width, n)
        size = last - first
        strip = <real*>s.values + first * n
        above = Matrix(strip, width, 1)
        corner = Matrix(strip + first * width, width, 1)
        below = Matrix(strip + last * width, width, 1)
        if visit < strips and not transpose:
            exchange(b, first, last, s.swaps, x)
            sweep(b, first, size, corner, True, True, x)
            subtract(b, last, n - last, first, size, below, x)
        elif not transpose:
            largest = max(largest, sweep(b, first, size, corner, False, False, x))
            largest = max(largest, subtract(b, 0, first, first, size, above, x))
        elif visit < strips:
            subtract(b, first, size, 0, first, transposed(above), x)
            sweep(b, first, size, transposed(corner), True, False, x)
        else:
            subtract(b, first, size, last, n - last, transposed(below), x)
            sweep(b, first, size, transposed(corner), False, True, x)
            exchange(b, last, first, s.swaps, x)
    return largest


cdef real solve_ldl(const System* s, Sides* b, real* x) noexcept nogil:
    cdef const real* d = <const real*>s.values
    cdef const real* couplings = <const real*>s.couplings
    cdef real largest = 0
    cdef Py_ssize_t i
    exchange(b, 0, s.n, s.swaps, x)
    sweep(b, 0, s.n, transposed(s.factors), True, True, x)
    divide_by_blocks(s.n, b.width, d, s.step, couplings, x, b.step)
    if b.y != NULL:
        divide_by_blocks(s.n, 1, d, s.step, couplings, <real*>b.y, 1)
        for i in range(s.n):
            largest = max(largest, abs(d[i * s.step + i]), abs(couplings[i]))
    sweep(b, 0, s.n, s.factors, False, True, x)
    exchange(b, s.n, 0, s.swaps, x)
    return largest


cdef real solve_in_turn(const System* s, bint transpose, Sides b, real* x) noexcept nogil:
    if s.form == GENERAL:
        return solve_lu(s, transpose, &b, x)
    if s.form == SYMMETRIC or s.form == SYMMETRIC_LOWER:
        return solve_ldl(s, &b, x)
    if s.form == CHOLESKY_FACTOR:
        sweep(&b, 0, s.n, s.factors, True, False, x)
        return sweep(&b, 0, s.n, transposed(s.factors), False, False, x)
    cdef Matrix t = transposed(s.factors) if transpose else s.factors
    return sweep(&b, 0, s.n, t, is_lower(s.form) != transpose, is_unit(s.form), x)


cdef real solve_vectors(const System* s, bint transpose, real* x, real* y) noexcept nogil:
    if s.qr == NULL:
        return solve_in_turn(s, transpose, Sides(y, 1, 1), x)
    qr_solve_square(s.n, s.qr, transpose, x)
    if y != NULL:
        qr_solve_square(s.n, s.qr, transpose, y)
    return 0


cdef void solve_strip(
    const System* s, bint transpose, Py_ssize_t width, real* x, Py_ssize_t step, real* spare
) noexcept nogil:
    cdef Py_ssize_t i, j
    if s.qr == NULL:
        solve_in_turn(s, transpose, Sides(NULL, width, step), x)
        return
    for j in range(width):
        for i in range(s.n):
            spare[i] = x[i * step + j]
        qr_solve_square(s.n, s.qr, transpose, spare)
        for i in range(s.n):
            x[i * step + j] = spare[i]
