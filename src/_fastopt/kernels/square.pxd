"""Square blocks of `lanes` vectors, on their way between rows and columns."""

from _fastopt.simd cimport lanes, load, load_first, real, store, transpose, vectors, zeros


cdef enum:
    SQUARE_SIZE = 256  # room for 16 vectors of 16 lanes


cdef inline void load_transposed(
    Py_ssize_t rows, Py_ssize_t columns, const real* source, Py_ssize_t step, real* square
) noexcept nogil:
    """Make vector j of the square from column j of the source, with zeros beyond its edges."""
    cdef Py_ssize_t width = lanes(source), i
    if rows >= width and columns >= width:
        for i in range(width):
            store(square + i * width, load(source + i * step))
    else:
        for i in range(width):
            store(
                square + i * width,
                load_first(source + i * step, min(columns, width)) if i < rows else zeros(source),
            )
    transpose(vectors(square))
