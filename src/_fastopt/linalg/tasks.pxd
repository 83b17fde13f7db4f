"""The pieces of a blocked algorithm as tasks, with scratch space for each thread."""

from _fastopt.linalg.blocks cimport ROOM, SMALL_BYTES, aligned, borrow, give_back
from _fastopt.threads cimport run_tasks

ctypedef void (*Piece)(void* context, Py_ssize_t index, void* work) noexcept nogil


cdef struct Pieces:
    Piece piece
    void* context
    char* work
    Py_ssize_t work_bytes


cdef inline void run_piece(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Pieces* job = <Pieces*>context
    job.piece(job.context, index, job.work + thread * job.work_bytes)


cdef inline int run_pieces(
    Py_ssize_t count, int threads, Py_ssize_t work_bytes, Piece piece, void* context
) except -1 nogil:
    """Like `run_tasks`, with scratch of whole cache lines. A small job takes no heap and no GIL."""
    cdef char room[ROOM]
    cdef Py_ssize_t index
    if threads == 1 and count <= 8 and work_bytes <= SMALL_BYTES:
        for index in range(count):
            piece(context, index, aligned(room))
        return 0

    threads = min(threads, count)
    cdef char* work = <char*>borrow(room, <double>threads * work_bytes)
    cdef Pieces job = Pieces(piece, context, work, work_bytes)
    try:
        run_tasks(count, threads, run_piece, &job)
    finally:
        give_back(room, work)
    return 0
