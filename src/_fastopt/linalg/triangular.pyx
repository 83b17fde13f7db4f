"""Blocked substitution: Xᵢ = Tᵢᵢ⁻¹(Bᵢ − Σⱼ TᵢⱼXⱼ), which is nearly all matrix product."""

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.linalg.strips cimport solve_strips


cdef enum:
    HEIGHT = 192
    COLUMNS = 48
    CACHED_BYTES = 400_000  # a strip this small stays in the second-level cache without blocking


cdef void continue_substitution(
    Py_ssize_t known, Py_ssize_t n, Py_ssize_t width,
    const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint unit,
    real* x, Py_ssize_t x_step,
) noexcept nogil:
    if n * width * sizeof(real) <= CACHED_BYTES:
        substitute_block(known, n, width, t, row_step, column_step, unit, x, x_step)
        return

    cdef Py_ssize_t rows
    cdef const real* line
    cdef real* unknown
    while known < n:
        rows = min(n - known, <Py_ssize_t>HEIGHT)
        line, unknown = t + known * row_step, x + known * x_step
        add_product(
            rows, width, known, <real>-1, line, row_step, column_step, x, x_step, unknown, x_step
        )
        line += known * column_step
        substitute_block(0, rows, width, line, row_step, column_step, unit, unknown, x_step)
        known += rows


cdef void substitute_strip(
    Py_ssize_t n, Py_ssize_t width, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) noexcept nogil:
    if not lower:
        # Read backwards, an upper triangle is a lower one.
        t += (n - 1) * (row_step + column_step)
        x += (n - 1) * x_step
        row_step, column_step, x_step = -row_step, -column_step, -x_step

    # Each of T's columns may be on a page of its own, so finish with a few before taking more.
    while n > 4 * COLUMNS and (row_step == 1 or row_step == -1):
        substitute_block(0, COLUMNS, width, t, row_step, column_step, unit, x, x_step)
        n -= COLUMNS
        t += COLUMNS * row_step
        add_product(
            n, width, COLUMNS, <real>-1, t, row_step, column_step, x, x_step,
            x + COLUMNS * x_step, x_step,
        )
        t += COLUMNS * column_step
        x += COLUMNS * x_step
    continue_substitution(0, n, width, t, row_step, column_step, unit, x, x_step)


cdef struct Triangle:
    Py_ssize_t n
    const void* data
    Py_ssize_t row_step, column_step
    bint lower, unit, single


cdef inline void substitute_with(
    Triangle* t, Py_ssize_t width, real* x, Py_ssize_t step
) noexcept nogil:
    substitute_strip(
        t.n, width, <const real*>t.data, t.row_step, t.column_step, t.lower, t.unit, x, step
    )


cdef void run_strip(void* context, Py_ssize_t width, void* strip, Py_ssize_t step) noexcept nogil:
    if (<Triangle*>context).single:
        substitute_with(<Triangle*>context, width, <float*>strip, step)
    else:
        substitute_with(<Triangle*>context, width, <double*>strip, step)


cdef int substitute_columns(
    Py_ssize_t n, Py_ssize_t k, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) except -1 nogil:
    cdef Triangle triangle = Triangle(n, t, row_step, column_step, lower, unit, real is float)
    solve_strips(n, k, x, x_step, 1, x, x_step, 0, run_strip, &triangle)
    return 0
