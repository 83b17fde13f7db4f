"""A group is as many items of a stack as a vector has lanes, stored with one item in each lane.

Entry (i, j) of a group is the vector at i·stride + j. In a last group with only `active` items,
the other lanes hold zeros or repeat an item.
"""

from _fastopt.real cimport real


cdef extern from "simd.h" nogil:
    enum:
        VECTOR_BYTES
    void fetch "__builtin_prefetch"(const void* p, int rw, int level)


# Distances, in elements, between the items of a stack and between an item's rows and columns.
cdef struct Steps:
    Py_ssize_t item
    Py_ssize_t row
    Py_ssize_t column

# A stack of matrices in either precision.
cdef struct View:
    const char* data
    Steps steps
    bint single

# Memory that will soon be read, and written, to be fetched a part at a time during arithmetic.
cdef struct Ahead:
    const char* read
    const char* written
    Py_ssize_t read_part
    Py_ssize_t written_part

cdef void gather(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* items, const Steps* steps,
    real* group, Py_ssize_t stride,
) noexcept nogil

# The same, into doubles, with a stride of `columns`.
cdef void gather_widened(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, View items, double* group
) noexcept nogil

# The reverse, for items whose column step is 1.
cdef void scatter(
    Py_ssize_t active, Py_ssize_t rows, Py_ssize_t columns, const real* group, Py_ssize_t stride,
    real* items, const Steps* steps,
) noexcept nogil


cdef inline View shifted(
    View view, Py_ssize_t item, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Py_ssize_t size = 4 if view.single else 8
    view.data += size * (item * view.steps.item + row * view.steps.row + column * view.steps.column)
    return view


cdef inline View transposed(View view) noexcept nogil:
    view.steps.row, view.steps.column = view.steps.column, view.steps.row
    return view


cdef inline double entry_at(View view, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef const char* data = shifted(view, 0, row, column).data
    return (<const float*>data)[0] if view.single else (<const double*>data)[0]


cdef inline Py_ssize_t flag_doubts(
    Py_ssize_t active, int clear, unsigned char* doubtful
) noexcept nogil:
    """Flag the items whose bit in `clear` is not set, and count them."""
    cdef Py_ssize_t item, count = 0
    for item in range(active):
        doubtful[item] = not (clear >> item) & 1
        count += doubtful[item]
    return count


cdef inline Ahead look_ahead(
    Py_ssize_t n, const real* items, Py_ssize_t item_step, const real* output, Py_ssize_t k
) noexcept nogil:
    """The next group of adjacent n × n items, and this one's n × k outputs, in n parts."""
    return Ahead(
        <const char*>items + VECTOR_BYTES * item_step, <const char*>output,
        n * VECTOR_BYTES if item_step == n * n else 0, k * VECTOR_BYTES,
    )


cdef inline void fetch_ahead(Ahead* ahead) noexcept nogil:
    cdef Py_ssize_t i
    for i in range((ahead.read_part + 63) >> 6):
        fetch(ahead.read + 64 * i, 0, 2)
    for i in range((ahead.written_part + 63) >> 6):
        fetch(ahead.written + 64 * i, 0, 2)
    ahead.read += ahead.read_part
    ahead.written += ahead.written_part
