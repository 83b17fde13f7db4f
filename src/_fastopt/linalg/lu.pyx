"""PA = LU, a strip of columns at a time: L₁₁U₁₂ = A₁₂, then L₂₂U₂₂ = A₂₂ − L₂₁U₁₂.

Each strip is a task. It keeps a compact copy of its columns in its own cache, applies the strips
to its left as other tasks publish them, factors what remains, and writes its columns once.
"""

from _fastopt.kernels.lu_block cimport exchange_rows, factor_block
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport pack
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.linalg.blocks cimport ROOM, aligned, pieces, strip_width
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport publish, run_tasks, threads_for, wait_for


cdef enum:
    WHOLE_LIMIT = 160  # up to this order the matrix is one block, factored where it lies


cdef struct Job:
    Py_ssize_t n, width
    const void* a
    Py_ssize_t a_row, a_column
    void* lu
    Py_ssize_t step
    int* swaps
    char* work
    Py_ssize_t work_bytes
    bint single
    Py_ssize_t finished  # columns that are written


cdef void factor_strip(Job* job, Py_ssize_t first, real* strip) noexcept nogil:
    cdef Py_ssize_t n = job.n, width = job.width, columns = min(width, n - first), i = 0
    cdef Py_ssize_t step = job.step
    cdef real* lu = <real*>job.lu
    cdef real* rows = strip
    cdef const real* a = <const real*>job.a + first * job.a_column
    pack(n, columns, a, job.a_row, job.a_column, strip, width)

    while i < first:
        wait_for(&job.finished, i + width)
        exchange_rows(i, i + width, job.swaps, columns, strip, width)
        substitute_block(width, columns, lu + i * step + i, step, 1, True, rows, width)
        add_product(
            n - i - width, columns, width, <real>-1, lu + (i + width) * step + i, step, 1,
            rows, width, rows + width * width, width,
        )
        rows += width * width
        i += width

    factor_block(n - first, columns, rows, width, job.swaps + first, strip + n * width)
    for i in range(first, first + columns):
        job.swaps[i] += first
    pack(n, columns, strip, width, 1, lu + first, step)
    publish(&job.finished, first + columns)


cdef void run_strip(Job* job, Py_ssize_t index, real* strip) noexcept nogil:
    cdef Py_ssize_t strips = pieces(job.n, job.width), first = index % strips * job.width
    if index < strips:
        factor_strip(job, first, strip)
    else:
        # Later exchanges reach a strip of L only once no task reads it any more.
        wait_for(&job.finished, job.n)
        exchange_rows(
            first + job.width, job.n, job.swaps, job.width, <real*>job.lu + first, job.step
        )


cdef void run_task(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        run_strip(job, index, <float*>(job.work + thread * job.work_bytes))
    else:
        run_strip(job, index, <double*>(job.work + thread * job.work_bytes))


cdef int factor_lu(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column,
    real* lu, Py_ssize_t step, int* swaps,
) except -1 nogil:
    cdef char room[ROOM]
    if n <= WHOLE_LIMIT:
        pack(n, n, a, a_row, a_column, lu, step)
        factor_block(n, n, lu, step, swaps, <real*>aligned(room))
        return 0

    cdef Py_ssize_t width = strip_width(n, sizeof(real))
    cdef Py_ssize_t size = n * width * sizeof(real) + 64 * (n + 16)
    cdef int threads = threads_for(2.0 * n * n * n / 3)
    cdef Job job = Job(
        n, width, a, a_row, a_column, lu, step, swaps, <char*>allocate(threads, size), size,
        real is float, 0,
    )
    try:
        run_tasks(2 * pieces(n, width) - 1, threads, run_task, &job)
    finally:
        release(job.work)
    return 0
