"""Copies between layouts. An entry [i, j] of the source is at i·row_step + j·column_step."""

from _fastopt.real cimport real


# Copy to contiguous rows, and fill each with zeros up to a whole vector.
cdef void pack(
    Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t row_step, Py_ssize_t column_step,
    real* target, Py_ssize_t target_step,
) noexcept nogil

# Copy to contiguous rows, and write nothing beyond them.
cdef void copy_block(
    Py_ssize_t rows, Py_ssize_t columns,
    const real* source, Py_ssize_t row_step, Py_ssize_t column_step,
    real* target, Py_ssize_t target_step,
) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t n, size_t size) noexcept nogil:
    """Round n elements of this size up to a cache line, which is whole vectors on any processor."""
    return (n * size + 63) // 64 * (64 // size)
