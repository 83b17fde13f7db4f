"""Blocked substitution: Xᵢ = Tᵢᵢ⁻¹(Bᵢ − Σⱼ TᵢⱼXⱼ), which is nearly all matrix product."""

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack, padded
from _fastopt.kernels.substitution cimport substitute_block
from _fastopt.linalg.blocks cimport SMALL_BYTES, aligned, pieces, strip_width
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for


cdef enum:
    HEIGHT = 192


cdef void substitute_strip(
    Py_ssize_t n, Py_ssize_t width, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) noexcept nogil:
    if not lower:
        # Read backwards, an upper triangle is a lower one.
        t += (n - 1) * (row_step + column_step)
        x += (n - 1) * x_step
        row_step, column_step, x_step = -row_step, -column_step, -x_step

    cdef Py_ssize_t i = 0, rows
    while i < n:
        rows = min(n - i, <Py_ssize_t>HEIGHT)
        if i:
            add_product(
                rows, width, i, <real>-1, t, row_step, column_step, x, x_step, x + i * x_step, x_step
            )
        substitute_block(
            rows, width, t + i * column_step, row_step, column_step, unit, x + i * x_step, x_step
        )
        t += rows * row_step
        i += rows


cdef struct Job:
    Py_ssize_t n, k, width
    const void* t
    Py_ssize_t row_step, column_step
    bint lower, unit
    void* x
    Py_ssize_t x_step
    void* work
    bint single


cdef void solve_strip(Job* job, Py_ssize_t index, real* work) noexcept nogil:
    cdef real* x = <real*>job.x + index * job.width
    cdef Py_ssize_t width = min(job.width, job.k - index * job.width)
    pack(job.n, width, x, job.x_step, 1, work, job.width)
    substitute_strip(
        job.n, width, <const real*>job.t, job.row_step, job.column_step, job.lower, job.unit,
        work, job.width,
    )
    copy_block(job.n, width, work, job.width, 1, x, job.x_step)


cdef void run_strip(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        solve_strip(job, index, <float*>job.work + thread * job.n * job.width)
    else:
        solve_strip(job, index, <double*>job.work + thread * job.n * job.width)


cdef int substitute_columns(
    Py_ssize_t n, Py_ssize_t k, const real* t, Py_ssize_t row_step, Py_ssize_t column_step,
    bint lower, bint unit, real* x, Py_ssize_t x_step,
) except -1 nogil:
    if n == 0 or k == 0:
        return 0
    cdef char room[SMALL_BYTES + 64]
    cdef Py_ssize_t width = min(strip_width(min(n, k), sizeof(real)), padded(k, sizeof(real)))
    cdef int threads = threads_for(<double>n * n * k)
    cdef Job job = Job(
        n, k, width, t, row_step, column_step, lower, unit, x, x_step, aligned(room), real is float
    )
    if threads == 1 and n * width * sizeof(real) <= SMALL_BYTES:
        return run_tasks(pieces(k, width), 1, run_strip, &job)

    job.work = allocate(<double>threads * n * width, sizeof(real))
    try:
        run_tasks(pieces(k, width), threads, run_strip, &job)
    finally:
        release(job.work)
    return 0
