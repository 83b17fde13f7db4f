"""Solves with a product of easy factors: PLU, PLDLᵀPᵀ, LLᵀ, QR, or one triangle."""

from libc.string cimport memset

from _fastopt.forms cimport GENERAL, SYMMETRIC, SYMMETRIC_LOWER
from _fastopt.kernels.lu_block cimport exchange_rows
from _fastopt.kernels.pack cimport padded
from _fastopt.kernels.substitution cimport substitute_pair, substitute_vector
from _fastopt.linalg.blocks cimport spread_step
from _fastopt.linalg.ldl cimport divide_by_blocks
from _fastopt.linalg.square_qr cimport qr_solve_square
from _fastopt.linalg.triangular cimport substitute_strip
from _fastopt.memory cimport allocate, release


cdef enum:
    VECTORS = 6


cdef Py_ssize_t system_bytes(Py_ssize_t n, size_t size, bint with_values) noexcept nogil:
    return (VECTORS * padded(n, size) + with_values * n * spread_step(n, size)) * size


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
        s.values = allocate(<double>s.n * s.step, size)
        s.owns_values = True
    s.factors = Matrix(s.values, s.step, 1)
    return 0


cdef inline real sweep(
    const System* s, bint transpose, bint lower, bint unit,
    Py_ssize_t width, real* x, Py_ssize_t step, real* y,
) noexcept nogil:
    """Solve with a triangle of the factors, or with its transpose. A step of 1 means vectors."""
    cdef const real* t = <const real*>s.factors.data
    cdef Py_ssize_t row = s.factors.column if transpose else s.factors.row
    cdef Py_ssize_t column = s.factors.row if transpose else s.factors.column
    if step > 1:
        substitute_strip(s.n, width, t, row, column, lower != transpose, unit, x, step)
    elif y == NULL:
        substitute_vector(s.n, t, row, column, lower != transpose, unit, x)
    else:
        return substitute_pair(s.n, t, row, column, lower != transpose, unit, x, y)
    return 0


cdef inline void exchange(
    const System* s, bint undo, Py_ssize_t width, real* x, Py_ssize_t step, real* y
) noexcept nogil:
    cdef Py_ssize_t count, i, p
    if step > 1:
        exchange_rows(s.n * undo, s.n * (not undo), s.swaps, width, x, step)
        return
    for count in range(s.n):
        i = s.n - 1 - count if undo else count
        p = s.swaps[i]
        x[i], x[p] = x[p], x[i]
        if y != NULL:
            y[i], y[p] = y[p], y[i]


cdef inline real divide(
    const System* s, Py_ssize_t width, real* x, Py_ssize_t step, real* y
) noexcept nogil:
    cdef const real* d = <const real*>s.values
    cdef const real* couplings = <const real*>s.couplings
    cdef real largest = 0
    cdef Py_ssize_t i
    divide_by_blocks(s.n, width, d, s.step, couplings, x, step)
    if y != NULL:
        divide_by_blocks(s.n, width, d, s.step, couplings, y, step)
        for i in range(s.n):
            largest = max(largest, abs(d[i * s.step + i]), abs(couplings[i]))
    return largest


cdef real solve_in_turn(
    const System* s, bint transpose, Py_ssize_t width, real* x, Py_ssize_t step, real* y
) noexcept nogil:
    cdef real largest
    if s.form == GENERAL and not transpose:
        exchange(s, False, width, x, step, y)
        sweep(s, False, True, True, width, x, step, y)
        largest = sweep(s, False, False, False, width, x, step, y)
    elif s.form == GENERAL:
        largest = sweep(s, True, False, False, width, x, step, y)
        sweep(s, True, True, True, width, x, step, y)
        exchange(s, True, width, x, step, y)
    elif s.form == SYMMETRIC or s.form == SYMMETRIC_LOWER:
        exchange(s, False, width, x, step, y)
        sweep(s, True, False, True, width, x, step, y)
        largest = divide(s, width, x, step, y)
        sweep(s, False, False, True, width, x, step, y)
        exchange(s, True, width, x, step, y)
    elif s.form == CHOLESKY_FACTOR:
        sweep(s, False, True, False, width, x, step, y)
        largest = sweep(s, True, True, False, width, x, step, y)
    else:
        largest = sweep(s, transpose, is_lower(s.form), is_unit(s.form), width, x, step, y)
    return largest


cdef real solve_vectors(const System* s, bint transpose, real* x, real* y) noexcept nogil:
    if s.qr == NULL:
        return solve_in_turn(s, transpose, 1, x, 1, y)
    qr_solve_square(s.n, s.qr, transpose, x)
    if y != NULL:
        qr_solve_square(s.n, s.qr, transpose, y)
    return 0


cdef void solve_strip(
    const System* s, bint transpose, Py_ssize_t width, real* x, Py_ssize_t step, real* spare
) noexcept nogil:
    cdef Py_ssize_t i, j
    if s.qr == NULL:
        solve_in_turn(s, transpose, width, x, step, <real*>NULL)
        return
    for j in range(width):
        for i in range(s.n):
            spare[i] = x[i * step + j]
        qr_solve_square(s.n, s.qr, transpose, spare)
        for i in range(s.n):
            x[i * step + j] = spare[i]
