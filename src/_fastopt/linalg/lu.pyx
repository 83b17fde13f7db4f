"""PA = LU, a strip of columns at a time: L₁₁U₁₂ = A₁₂, then L₂₂U₂₂ = A₂₂ − L₂₁U₁₂.

Each strip is a task. It applies the strips to its left as other tasks publish them, and factors
what remains. So a strip is written by one core only, and read by the others as one stream.
"""

from _fastopt.kernels.lu_block cimport exchange_rows, factor_block
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.linalg.blocks cimport is_blank, lone_counter, pieces, pipeline_threads
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport publish, wait_for


cdef struct Job:
    Py_ssize_t n, width
    const void* a
    Py_ssize_t a_row, a_column
    void* lu
    int* swaps
    bint single
    Py_ssize_t* finished  # columns that are factored


cdef void factor_strip(const Job* job, Py_ssize_t first, real* work) noexcept nogil:
    cdef Py_ssize_t n = job.n, width = job.width, columns = min(width, n - first), i = 0
    cdef real* strip = <real*>job.lu + first * n
    cdef real* rows = strip
    cdef const real* corner
    pack(n, columns, <real*>job.a + first * job.a_column, job.a_row, job.a_column, strip, width)

    while i < first:
        wait_for(job.finished, i + width)
        corner = <real*>job.lu + i * (n + width)
        exchange_rows(i, i + width, job.swaps, columns, strip, width)
        if not is_blank(width, columns, rows, width):
            substitute_block(0, width, columns, corner, width, 1, True, rows, width)
            add_product(
                n - i - width, columns, width, <real>-1, corner + width * width, width, 1,
                rows, width, rows + width * width, width,
            )
        rows += width * width
        i += width

    factor_block(n - first, columns, rows, width, job.swaps + first, work)
    for i in range(first, first + columns):
        job.swaps[i] += first
    publish(job.finished, first + columns)


cdef void run_strip(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        factor_strip(job, index * job.width, <float*>work)
    else:
        factor_strip(job, index * job.width, <double*>work)


cdef int factor_lu(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column, real* lu, int* swaps
) except -1 nogil:
    cdef Py_ssize_t counter[32]
    cdef Py_ssize_t width = lu_width(n, sizeof(real))
    cdef Job job = Job(
        n, width, a, a_row, a_column, lu, swaps, real is float, lone_counter(counter)
    )

    # Each panel waits for the one before, so threads pay from about five times Cholesky's work.
    cdef int threads = pipeline_threads(2.0 * n * n * n / 3 / 5, sizeof(real))
    return run_pieces(pieces(n, width), threads, 64 * (n + 16), run_strip, &job)


cdef void unpack_lu(Py_ssize_t n, const real* lu, const int* swaps, real* plain) noexcept nogil:
    cdef Py_ssize_t width = lu_width(n, sizeof(real)), first = 0
    while first < n:
        copy_block(n, min(width, n - first), lu + first * n, width, 1, plain + first, n)
        exchange_rows(min(first + width, n), n, swaps, width, plain + first, n)
        first += width


cdef void pack_lu(Py_ssize_t n, const real* plain, const int* swaps, real* lu) noexcept nogil:
    cdef Py_ssize_t width = lu_width(n, sizeof(real)), first = 0
    while first < n:
        pack(n, min(width, n - first), plain + first, n, 1, lu + first * n, width)
        exchange_rows(n, min(first + width, n), swaps, width, lu + first * n, width)
        first += width
