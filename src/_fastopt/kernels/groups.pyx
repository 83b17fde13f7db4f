"""Moving items into and out of lanes, by transposing square blocks of vectors."""

from cython cimport floating

from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.simd cimport lanes, load_first, splat, store, store_first, vectors


cdef inline void gather_square(
    Py_ssize_t active, Py_ssize_t count, const real* items, Py_ssize_t item_step,
    real* group, Py_ssize_t step,
) noexcept nogil:
    cdef real square[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(group), i
    load_transposed(active, count, items, item_step, &square[0])
    for i in range(width):
        if i < count:
            vectors(group)[i * step] = vectors(&square[0])[i]


cdef void gather_line(
    Py_ssize_t active, Py_ssize_t length, const real* items, Py_ssize_t item_step,
    real* group, Py_ssize_t step,
) noexcept nogil:
    """Gather `length` adjacent elements of each item into vectors that are `step` apart."""
    cdef Py_ssize_t width = lanes(group), start = 0
    while start + width <= length and active == width:
        gather_square(width, width, items + start, item_step, group + start * step * width, step)
        start += width
    while start < length:
        gather_square(
            active, length - start, items + start, item_step, group + start * step * width, step
        )
        start += width


cdef inline void scatter_square(
    Py_ssize_t active, Py_ssize_t count, const real* group, real* items, Py_ssize_t item_step
) noexcept nogil:
    cdef real square[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(group), i
    load_transposed(count, width, group, width, &square[0])
    for i in range(width):
        if i < active and count >= width:
            store(items + i * item_step, vectors(&square[0])[i])
        elif i < active:
            store_first(items + i * item_step, count, vectors(&square[0])[i])


cdef void scatter_line(
    Py_ssize_t active, Py_ssize_t length, const real* group, real* items, Py_ssize_t item_step
) noexcept nogil:
    cdef Py_ssize_t width = lanes(group), start = 0
    while start + width <= length and active == width:
        scatter_square(width, width, group + start * width, items + start, item_step)
        start += width
    while start < length:
        scatter_square(active, length - start, group + start * width, items + start, item_step)
        start += width


cdef inline void gather_singly(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* items, const Steps* steps,
    floating* group, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(group), i, j, item
    for i in range(rows):
        for j in range(columns):
            entry = items + i * steps.row + j * steps.column
            for item in range(width):
                group[(i * stride + j) * width + item] = entry[min(item, active - 1) * steps.item]


cdef inline void gather_repeated(
    Py_ssize_t rows, Py_ssize_t columns, const real* item, const Steps* steps,
    floating* group, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j in range(columns):
            vectors(group)[i * stride + j] = splat(<floating>item[i * steps.row + j * steps.column])


cdef void gather(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* items, const Steps* steps,
    real* group, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef bint along_rows = steps.column == 1 or columns == 1
    if steps.item == 1:
        for i in range(rows):
            for j in range(columns):
                entries = items + i * steps.row + j * steps.column
                vectors(group)[i * stride + j] = load_first(entries, active)
    elif steps.item == 0:
        gather_repeated(rows, columns, items, steps, group, stride)
    elif along_rows and steps.row == stride == columns:
        gather_line(active, rows * columns, items, steps.item, group, 1)
    elif steps.row == 1:
        for j in range(columns):
            source = items + j * steps.column
            gather_line(active, rows, source, steps.item, group + j * lanes(group), stride)
    elif along_rows:
        for i in range(rows):
            source = items + i * steps.row
            gather_line(active, columns, source, steps.item, group + i * stride * lanes(group), 1)
    else:
        gather_singly(active, rows, columns, items, steps, group, stride)


cdef void gather_widened(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, View items, double* group
) noexcept nogil:
    if items.single and items.steps.item == 0:
        gather_repeated(rows, columns, <const float*>items.data, &items.steps, group, columns)
    elif items.single:
        gather_singly(active, rows, columns, <const float*>items.data, &items.steps, group, columns)
    else:
        gather(active, rows, columns, <const double*>items.data, &items.steps, group, columns)


cdef void scatter(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* group, Py_ssize_t stride,
    real* items, const Steps* steps,
) noexcept nogil:
    cdef Py_ssize_t i
    if steps.row == stride == columns:
        scatter_line(active, rows * columns, group, items, steps.item)
        return
    for i in range(rows):
        source = group + i * stride * lanes(group)
        scatter_line(active, columns, source, items + i * steps.row, steps.item)
