"""PᵀAP = LDLᵀ: factor a panel of rows, then A₂₂ ← A₂₂ − L₂₁D₁L₂₁ᵀ on every thread.

A pivot may come from anywhere in A₂₂, so unlike LU's, the next panel cannot start early.
"""

from _fastopt.kernels.ldl_panel cimport factor_symmetric_panel
from _fastopt.kernels.multiply cimport add_upper_product
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back, pieces
from _fastopt.threads cimport run_tasks, threads_for


cdef enum:
    HEIGHT = 48  # rows to a task


cdef struct Update:
    Py_ssize_t n, first, last
    void* a
    Py_ssize_t step
    void* w
    bint single


cdef void update_rows(Update* job, Py_ssize_t index, real* a) noexcept nogil:
    # Vectors start at a cache line, so the first task also covers a few finished columns.
    cdef Py_ssize_t step = job.step, left = job.last // 16 * 16 + index * HEIGHT
    cdef Py_ssize_t top = max(left, job.last), bottom = min(left + HEIGHT, job.n)
    add_upper_product(
        bottom - top, job.n - left, job.last - job.first, <real>-1,
        a + job.first * step + top, 1, step, <real*>job.w + left, step, a + top * step + left, step,
    )


cdef void run_update(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Update* job = <Update*>context
    if job.single:
        update_rows(job, index, <float*>job.a)
    else:
        update_rows(job, index, <double*>job.a)


cdef void exchange_entries(
    Py_ssize_t first, Py_ssize_t n, const int* swaps, real* row
) noexcept nogil:
    cdef Py_ssize_t j, p
    for j in range(first, n):
        p = swaps[j]
        row[j], row[p] = row[p], row[j]


cdef int factor_ldl(
    Py_ssize_t n, real* a, Py_ssize_t step, int* swaps, real* couplings
) except -1 nogil:
    cdef char room[ROOM]
    cdef Py_ssize_t height = 16 * min(1 + n // 400, 3 if n < 3000 else 4), rest, index, i, end
    cdef real* w = <real*>borrow(room, (min(height, n) + 2) * step * sizeof(real))
    cdef Update job = Update(n, 0, 0, a, step, w, real is float)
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

    # The exchanges of later panels reach each row of Lᵀ now, in one visit.
    end = 0
    for i in range(n):
        if i == end:
            end = min(i // height * height + height, n)
            end += couplings[end - 1] != 0
        exchange_entries(end, n, swaps, a + i * step)
    return 0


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
