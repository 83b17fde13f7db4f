"""Moving items into and out of lanes, by transposing square blocks of vectors."""

from cython cimport floating

from _fastopt.simd cimport (
    elements, lanes, load_first, prefetch, real, store_first, transpose, vec, vectors,
)


cdef void gather_line(
    Py_ssize_t active, Py_ssize_t length, const vec* items, Py_ssize_t item_step,
    vec* group, Py_ssize_t step,
) noexcept nogil:
    """Gather `length` adjacent elements of each item into vectors that are `step` apart."""
    cdef vec block[16]
    cdef Py_ssize_t width = lanes(elements(group)), start = 0, count, i
    while start < length:
        count = min(width, length - start)
        source = elements(items) + start
        for i in range(width):
            block[i] = load_first(source, count)
            # The hardware does not follow this many short streams, so ask for the next group.
            prefetch(source + width * item_step)
            source += item_step if i + 1 < active else 0
        transpose(block)
        for i in range(width):
            if i < count:
                group[(start + i) * step] = block[i]
        start += width


cdef void scatter_line(
    Py_ssize_t active, Py_ssize_t length, const vec* group, vec* items, Py_ssize_t item_step
) noexcept nogil:
    cdef vec block[16]
    cdef Py_ssize_t width = lanes(elements(group)), start = 0, count, i
    while start < length:
        count = min(width, length - start)
        for i in range(width):
            block[i] = group[start + min(i, count - 1)]
        transpose(block)
        for i in range(width):
            if i < active:
                store_first(elements(items) + i * item_step + start, count, block[i])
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


cdef void gather(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* items, const Steps* steps,
    real* group, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef bint along_rows = steps.column == 1 or columns == 1
    target = vectors(group)
    if steps.item == 1:
        for i in range(rows):
            for j in range(columns):
                entries = items + i * steps.row + j * steps.column
                target[i * stride + j] = load_first(entries, active)
    elif along_rows and steps.row == stride == columns:
        gather_line(active, rows * columns, vectors(items), steps.item, target, 1)
    elif steps.row == 1:
        for j in range(columns):
            source = vectors(items + j * steps.column)
            gather_line(active, rows, source, steps.item, target + j, stride)
    elif along_rows:
        for i in range(rows):
            source = vectors(items + i * steps.row)
            gather_line(active, columns, source, steps.item, target + i * stride, 1)
    else:
        gather_singly(active, rows, columns, items, steps, group, stride)


cdef void gather_widened(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, View items, double* group
) noexcept nogil:
    if items.single:
        gather_singly(active, rows, columns, <const float*>items.data, &items.steps, group, columns)
    else:
        gather(active, rows, columns, <const double*>items.data, &items.steps, group, columns)


cdef void scatter(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* group, Py_ssize_t stride,
    real* items, const Steps* steps,
) noexcept nogil:
    cdef Py_ssize_t i
    if steps.row == stride == columns:
        scatter_line(active, rows * columns, vectors(group), vectors(items), steps.item)
        return
    for i in range(rows):
        target = vectors(items + i * steps.row)
        scatter_line(active, columns, vectors(group) + i * stride, target, steps.item)
