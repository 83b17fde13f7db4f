"""Many right-hand sides: each task packs a strip of columns, solves it, and unpacks it."""

from libc.string cimport memset

from _fastopt.kernels.pack cimport copy_block, pack, padded
from _fastopt.kernels.vector cimport all_finite
from _fastopt.linalg.blocks cimport pieces, strip_width
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport publish, threads_for


cdef struct Job:
    Py_ssize_t n, k, width
    const void* b
    Py_ssize_t b_row, b_column
    void* x
    Py_ssize_t x_step
    StripSolver solver
    void* context
    bint single
    Py_ssize_t finite


cdef void solve_strip(Job* job, Py_ssize_t first, real* strip) noexcept nogil:
    cdef Py_ssize_t n = job.n, width = min(job.width, job.k - first), j
    cdef Py_ssize_t step = padded(width, sizeof(real))
    cdef const real* b = <const real*>job.b
    if b == NULL or step > width:
        memset(strip, 0, n * step * sizeof(real))
    if b == NULL:
        for j in range(width):
            strip[(first + j) * step + j] = 1
    else:
        pack(n, width, b + first * job.b_column, job.b_row, job.b_column, strip, step)
    job.solver(job.context, width, strip, step)
    if not all_finite(n * step, strip):
        publish(&job.finite, False)
    copy_block(n, width, strip, step, 1, <real*>job.x + first, job.x_step)


cdef void run_strip(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        solve_strip(job, index * job.width, <float*>work)
    else:
        solve_strip(job, index * job.width, <double*>work)


cdef int solve_strips(
    Py_ssize_t n, Py_ssize_t k, const real* b, Py_ssize_t b_row, Py_ssize_t b_column,
    real* x, Py_ssize_t x_step, int spares, StripSolver solver, void* context,
) except -1 nogil:
    if n == 0 or k == 0:
        return True
    cdef Py_ssize_t width = min(strip_width(min(max(n, k), 5 * k), sizeof(real)), k)
    cdef Py_ssize_t size = (1 + spares) * n * padded(width, sizeof(real)) * sizeof(real)
    cdef Job job = Job(
        n, k, width, b, b_row, b_column, x, x_step, solver, context, real is float, True
    )
    run_pieces(pieces(k, width), threads_for((n + 40.0) * n * k), size, run_strip, &job)
    return job.finite
