"""PᵀAP = LDLᵀ: factor a panel of rows, then A₂₂ ← A₂₂ − L₂₁D₁L₂₁ᵀ on every thread.

A pivot may come from anywhere in A₂₂, so unlike LU's, the next panel cannot start early.
"""

from libc.string cimport memcpy

from _fastopt.kernels.ldl_panel cimport factor_symmetric_panel
from _fastopt.kernels.multiply cimport add_upper_product
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back, pieces
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport run_tasks, threads_for


cdef enum:
    HEIGHT = 48  # rows to a task


cdef struct Job:
    Py_ssize_t n, height  # of a panel
    Py_ssize_t first, last  # the rows of the latest one
    void* a
    Py_ssize_t step
    void* w
    const int* swaps
    const void* couplings
    bint single


cdef void update_rows(Job* job, Py_ssize_t index, real* a) noexcept nogil:
    # Vectors start at a cache line, so the first task also covers a few finished columns.
    cdef Py_ssize_t step = job.step, left = job.last // 16 * 16 + index * HEIGHT
    cdef Py_ssize_t top = max(left, job.last), bottom = min(left + HEIGHT, job.n)
    add_upper_product(
        bottom - top, job.n - left, job.last - job.first, <real>-1,
        a + job.first * step + top, 1, step, <real*>job.w + left, step, a + top * step + left, step,
    )


cdef void run_update(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        update_rows(job, index, <float*>job.a)
    else:
        update_rows(job, index, <double*>job.a)


cdef inline Py_ssize_t panel_start(
    const Job* job, Py_ssize_t index, const real* couplings
) noexcept nogil:
    """A panel that would end inside a 2 × 2 pivot takes one more row."""
    cdef Py_ssize_t row = min(index * job.height, job.n)
    return row + (row > 0 and couplings[row - 1] != 0)


cdef void exchange_columns(const Job* job, Py_ssize_t index, real* copy) noexcept nogil:
    """Give one panel's rows of Lᵀ the exchanges of all later panels, as one permutation."""
    cdef const real* couplings = <const real*>job.couplings
    cdef Py_ssize_t n = job.n, end = panel_start(job, index + 1, couplings), i, j
    cdef int* order = <int*>(copy + n)
    cdef real* row
    for j in range(end, n):
        order[j] = j
    for j in range(end, n):
        i = job.swaps[j]
        order[j], order[i] = order[i], order[j]
    for i in range(panel_start(job, index, couplings), end):
        row = <real*>job.a + i * job.step
        memcpy(copy + end, row + end, (n - end) * sizeof(real))
        for j in range(end, n):
            row[j] = copy[order[j]]


cdef void run_exchange(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        exchange_columns(job, index, <float*>work)
    else:
        exchange_columns(job, index, <double*>work)


cdef int factor_ldl(
    Py_ssize_t n, real* a, Py_ssize_t step, int* swaps, real* couplings
) except -1 nogil:
    cdef char room[ROOM]
    cdef Py_ssize_t height = 16 * min(1 + n // 400, 3 if n < 3000 else 4), rest, index, end
    cdef real* w = <real*>borrow(room, (min(height, n) + 2) * step * sizeof(real))
    cdef Job job = Job(n, height, 0, 0, a, step, w, swaps, couplings, real is float)
    cdef int threads
    try:
        while job.last < n:
            job.first = job.last
            end = min(job.first // height * height + height, n)
            job.last = factor_symmetric_panel(n, job.first, end, a, step, w, swaps, couplings)
            rest = n - job.last // 16 * 16 if job.last < n else 0
            if n > 300:
                threads = threads_for(<double>rest * rest * height / 8)
                run_tasks(pieces(rest, HEIGHT), threads, run_update, &job)
            else:
                for index in range(pieces(rest, HEIGHT)):
                    update_rows(&job, index, a)
    finally:
        give_back(room, w)

    threads = threads_for(8.0 * n * n) if n > 300 else 1
    return run_pieces(pieces(n, height) - 1, threads, 64 * pieces(n, 5), run_exchange, &job)


cdef void divide_by_blocks(
    Py_ssize_t n, Py_ssize_t width, const real* a, Py_ssize_t step, const real* couplings,
    real* x, Py_ssize_t x_step,
) noexcept nogil:
    cdef Py_ssize_t i = 0, j
    cdef real upper, lower, divisor
    cdef real* y
    while i < n:
        upper = a[i * step + i]
        if couplings[i] == 0:
            for j in range(width):
                x[j] /= upper
            i += 1
            x += x_step
        else:
            y = x + x_step
            upper /= couplings[i]
            lower = a[(i + 1) * (step + 1)] / couplings[i]
            divisor = (upper * lower - 1) * couplings[i]
            for j in range(width):
                x[j], y[j] = (lower * x[j] - y[j]) / divisor, (upper * y[j] - x[j]) / divisor
            i += 2
            x += 2 * x_step
