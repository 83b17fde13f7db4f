"""The one loop over a stack of problems: runs of items, dealt to threads."""

cimport numpy as cnp

from _fastopt.linalg.blocks cimport ROOM, borrow, give_back, pieces
from _fastopt.threads cimport run_tasks, threads_for

cnp.import_array()


cdef enum:
    GROUP = 16  # items in the widest vector
    RUN_FLOPS = 400_000


cdef Operand operand(ndarray array) noexcept:
    cdef int ndim = cnp.PyArray_NDIM(array)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef Operand result = Operand(<char*>cnp.PyArray_DATA(array), 0, 1, 1)
    cdef int rows = ndim == 3

    # NumPy leaves the stride of an axis of length 1 arbitrary.
    if ndim == 3 and cnp.PyArray_DIM(array, 0) > 1:
        result.item = cnp.PyArray_STRIDE(array, 0) // size
    if cnp.PyArray_DIM(array, rows) > 1:
        result.row = cnp.PyArray_STRIDE(array, rows) // size
    if ndim > 1 and cnp.PyArray_DIM(array, rows + 1) > 1:
        result.column = cnp.PyArray_STRIDE(array, rows + 1) // size
    return result


cdef struct Job:
    Run run
    void* context
    Py_ssize_t count, length
    unsigned char* outcomes
    char* work
    Py_ssize_t work_bytes


cdef void run_task(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first = index * job.length
    job.run(
        job.context, first, min(job.length, job.count - first), job.outcomes + first,
        job.work + thread * job.work_bytes,
    )


cdef int run_stack(
    Py_ssize_t count, double flops_per_item, Py_ssize_t work_bytes, Run run, void* context,
    unsigned char* outcomes,
) except -1 nogil:
    cdef char room[ROOM]
    cdef Py_ssize_t length = <Py_ssize_t>(RUN_FLOPS / max(flops_per_item, 100.0)) + 1
    if length > 2:
        length = pieces(length, GROUP) * GROUP
    cdef int threads = max(min(threads_for(count * flops_per_item), pieces(count, length)), 1)
    work_bytes = pieces(work_bytes, 64) * 64
    cdef Job job = Job(
        run, context, count, length, outcomes,
        <char*>borrow(room, <double>threads * work_bytes), work_bytes,
    )
    try:
        run_tasks(pieces(count, length), threads, run_task, &job)
    finally:
        give_back(room, job.work)
    return 0
