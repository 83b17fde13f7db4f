"""Copies between layouts, by whole vectors when the source's rows or columns are contiguous."""

from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.simd cimport lanes, load, load_first, prefetch, store, store_first, zeros


cdef inline void copy_rows(
    bint pad, Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t source_step, real* target, Py_ssize_t target_step,
) noexcept nogil:
    cdef Py_ssize_t rest = columns % lanes(source), j, _

    # Short rows of a large matrix are too far apart for the processor to fetch ahead by itself.
    cdef Py_ssize_t ahead = 16 if rows > 128 and 2 * columns < max(source_step, target_step) else 0
    for _ in range(rows):
        j = 0
        while j < columns - rest:
            if ahead:
                prefetch(source + ahead * source_step + j + lanes(source) - 1)
                prefetch(target + ahead * target_step + j)
            store(target + j, load(source + j))
            j += lanes(source)
        if rest and pad:
            store(target + j, load_first(source + j, rest))
        elif rest:
            store_first(target + j, rest, load_first(source + j, rest))
        source += source_step
        target += target_step


cdef inline void copy_square(
    bint pad, Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t source_step, real* target, Py_ssize_t target_step,
) noexcept nogil:
    cdef real square[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(source), i
    load_transposed(columns, rows, source, source_step, &square[0])
    for i in range(width):
        if i < rows and (pad or columns >= width):
            store(target + i * target_step, load(&square[i * width]))
        elif i < rows:
            store_first(target + i * target_step, columns, load(&square[i * width]))


cdef inline void copy_columns(
    bint pad, Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t source_step, real* target, Py_ssize_t target_step,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(source), outer, inner, i, j
    cdef Py_ssize_t down = (rows + width - 1) // width, across = (columns + width - 1) // width

    # Move along the contiguous lines of the wider array, which is the one outside the cache.
    cdef bint along_source = max(source_step, -source_step) > target_step
    for outer in range(across if along_source else down):
        for inner in range(down if along_source else across):
            i = width * (inner if along_source else outer)
            j = width * (outer if along_source else inner)
            copy_square(
                pad, rows - i, columns - j,
                source + i + j * source_step, source_step,
                target + i * target_step + j, target_step,
            )


cdef void copy(
    bint pad, Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t row_step, Py_ssize_t column_step,
    real* target, Py_ssize_t target_step,
) noexcept nogil:
    cdef Py_ssize_t i, j
    if column_step == 1 or columns == 1:
        copy_rows(pad, rows, columns, source, row_step, target, target_step)
    elif row_step == 1:
        copy_columns(pad, rows, columns, source, column_step, target, target_step)
    else:
        for i in range(rows):
            if pad and columns % lanes(source):
                store(target + i * target_step + columns - columns % lanes(source), zeros(source))
            for j in range(columns):
                target[i * target_step + j] = source[i * row_step + j * column_step]


cdef void pack(
    Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t row_step, Py_ssize_t column_step,
    real* target, Py_ssize_t target_step,
) noexcept nogil:
    copy(True, rows, columns, source, row_step, column_step, target, target_step)


cdef void copy_block(
    Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t row_step, Py_ssize_t column_step,
    real* target, Py_ssize_t target_step,
) noexcept nogil:
    copy(False, rows, columns, source, row_step, column_step, target, target_step)
