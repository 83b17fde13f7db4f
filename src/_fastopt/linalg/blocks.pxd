"""How the blocked algorithms cut a matrix into strips of columns, one to a task."""

from _fastopt.kernels.pack cimport padded
from _fastopt.kernels.vector cimport max_abs
from _fastopt.memory cimport allocate, release
from _fastopt.real cimport real
from _fastopt.threads cimport threads_for


cdef enum:
    STRIP_BYTES = 192  # the width of the largest register tile
    SMALL_BYTES = 32768  # scratch up to this size goes on the stack
    ROOM = SMALL_BYTES + 64


cdef inline Py_ssize_t strip_width(Py_ssize_t n, size_t size) noexcept nogil:
    """Columns to a strip: wide enough to reuse what it reads, narrow enough to share the work."""
    cdef Py_ssize_t tile = STRIP_BYTES // size
    return tile * min(max(n // (20 * tile), 1), 8)


cdef inline Py_ssize_t pieces(Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    return 1 if 0 < n <= size else (n + size - 1) // size


cdef inline Py_ssize_t spread_step(Py_ssize_t n, size_t size) noexcept nogil:
    """A row step of an odd number of cache lines, so that a column uses every cache set."""
    return padded(n, size) | (64 // size)


cdef inline void* aligned(void* room) noexcept nogil:
    """The next start of a cache line."""
    return <void*>((<size_t>room + 63) // 64 * 64)


cdef inline void* borrow(char* room, double size) except NULL nogil:
    """Scratch of this many bytes: the caller's `char room[ROOM]` if it fits, or else the heap."""
    return aligned(room) if size <= SMALL_BYTES else allocate(size, 1)


cdef inline void give_back(char* room, void* scratch) noexcept nogil:
    if scratch != aligned(room):
        release(scratch)


cdef inline int pipeline_threads(double flops, size_t size) noexcept nogil:
    """Threads for tasks that read each other's output, which is slow between distant cores."""
    return threads_for(flops * size / 8) if flops * size > 2.5e7 else 1


cdef inline Py_ssize_t* lone_counter(Py_ssize_t* room) noexcept nogil:
    """A zero in the middle of 32 numbers, so that no cache line holds both it and other data."""
    room[16] = 0
    return room + 16


cdef inline bint is_blank(
    Py_ssize_t rows, Py_ssize_t columns, const real* block, Py_ssize_t step
) noexcept nogil:
    """Whether a block is all zeros, as most are in a banded matrix."""
    cdef Py_ssize_t i
    for i in range(rows):
        if block[i * step] != 0 or max_abs(columns, block + i * step) != 0:
            return False
    return True
