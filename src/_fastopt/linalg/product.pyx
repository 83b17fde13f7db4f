"""C ← C + α·A·B. Each task owns a block of C, and packs the blocks of B that it needs."""

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport copy_block, pack, padded
from _fastopt.linalg.blocks cimport pieces
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport threads_for


cdef enum:
    HEIGHT = 384
    WIDTH = 192
    DEPTH = 256


cdef struct Job:
    Py_ssize_t m, n, depth
    double alpha
    const void* a
    Py_ssize_t a_row, a_column
    const void* b
    Py_ssize_t b_row, b_column
    void* c
    Py_ssize_t c_step
    bint single


cdef void multiply_block(Job* job, Py_ssize_t index, real* work) noexcept nogil:
    cdef Py_ssize_t across = pieces(job.n, WIDTH)
    cdef Py_ssize_t i = index // across * HEIGHT, j = index % across * WIDTH, k = 0, depth
    cdef Py_ssize_t rows = min(job.m - i, <Py_ssize_t>HEIGHT)
    cdef Py_ssize_t columns = min(job.n - j, <Py_ssize_t>WIDTH)
    cdef Py_ssize_t step = padded(columns, sizeof(real))
    cdef const real* a = <const real*>job.a + i * job.a_row
    cdef const real* b = <const real*>job.b + j * job.b_column
    cdef real* c = <real*>job.c + i * job.c_step + j
    cdef real* packed_b = work + rows * step

    pack(rows, columns, c, job.c_step, 1, work, step)
    while k < job.depth:
        depth = min(job.depth - k, <Py_ssize_t>DEPTH)
        pack(depth, columns, b + k * job.b_row, job.b_row, job.b_column, packed_b, step)
        add_product(
            rows, columns, depth, <real>job.alpha, a + k * job.a_column, job.a_row, job.a_column,
            packed_b, step, work, step,
        )
        k += depth
    copy_block(rows, columns, work, step, 1, c, job.c_step)


cdef void run_block(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        multiply_block(job, index, <float*>work)
    else:
        multiply_block(job, index, <double*>work)


cdef int multiply(
    Py_ssize_t m, Py_ssize_t n, Py_ssize_t depth, real alpha,
    const real* a, Py_ssize_t a_row, Py_ssize_t a_column,
    const real* b, Py_ssize_t b_row, Py_ssize_t b_column, real* c, Py_ssize_t c_step,
) except -1 nogil:
    cdef int threads = threads_for(2.0 * m * n * depth)
    cdef Py_ssize_t rows = min(m, <Py_ssize_t>HEIGHT) + min(depth, <Py_ssize_t>DEPTH)
    cdef Py_ssize_t size = rows * padded(min(n, <Py_ssize_t>WIDTH), sizeof(real)) * sizeof(real)
    cdef Job job = Job(
        m, n, depth, alpha, a, a_row, a_column, b, b_row, b_column, c, c_step, real is float
    )
    return run_pieces(pieces(m, HEIGHT) * pieces(n, WIDTH), threads, size, run_block, &job)
