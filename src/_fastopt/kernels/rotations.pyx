"""Givens rotations of a row-major block. Each row is one chain of them, so it takes one lane."""

from _fastopt.kernels.square cimport SQUARE_SIZE, load_transposed
from _fastopt.simd cimport lanes, load, load_first, splat, store, store_first, transpose, vectors


cdef inline void rotate_lanes(
    Py_ssize_t rows, Py_ssize_t columns, real* block, Py_ssize_t step, const real* cosines,
    const real* sines, real* v, bint backward,
) noexcept nogil:
    cdef real square[SQUARE_SIZE]
    cdef Py_ssize_t width = lanes(v), done = 0, left, i, j
    y = load_first(v, rows)
    while done < columns:
        left = columns - done - width if backward else done
        load_transposed(rows, width, block + left, step, &square[0])
        for i in range(width):
            j = width - 1 - i if backward else i
            x = load(&square[j * width])
            cosine, sine = splat(cosines[left + j]), splat(sines[left + j])
            store(&square[j * width], cosine * x + sine * y)
            y = cosine * y - sine * x
        transpose(vectors(&square[0]))
        for i in range(width):
            if i < rows:
                store(block + i * step + left, load(&square[i * width]))
        done += width
    store_first(v, rows, y)


cdef void rotate_columns(
    Py_ssize_t rows, Py_ssize_t columns, real* block, Py_ssize_t step, const real* cosines,
    const real* sines, real* v, bint backward,
) noexcept nogil:
    cdef Py_ssize_t i = 0, count
    while i < rows:
        count = min(rows - i, lanes(v))
        if backward:
            rotate_lanes(count, columns, block + i * step, step, cosines, sines, v + i, True)
        else:
            rotate_lanes(count, columns, block + i * step, step, cosines, sines, v + i, False)
        i += count
