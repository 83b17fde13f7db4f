"""A = LLᵀ, a block of rows at a time: L₁₁L₂₁ᵀ = A₂₁ᵀ, then L₂₂L₂₂ᵀ = A₂₂ − L₂₁L₂₁ᵀ.

Each block of rows is a task. It holds its rows transposed in a compact strip, substitutes with
the rows of L above as other tasks publish them, and writes its own rows once.
"""

from _fastopt.kernels.cholesky_block cimport factor_diagonal_block
from _fastopt.kernels.multiply cimport add_upper_product
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.survey cimport rows_are_symmetric
from _fastopt.linalg.blocks cimport is_blank, lone_counter, pieces, pipeline_threads, strip_width
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.linalg.triangular cimport continue_substitution, substitute
from _fastopt.threads cimport publish, wait_for


cdef struct Job:
    Py_ssize_t n, width
    const void* a
    Py_ssize_t a_row, a_column
    const void* weights
    void* l
    Py_ssize_t l_step
    bint single
    Py_ssize_t pivots  # n, or the index of the pivot that failed
    Py_ssize_t* finished  # rows of L that are written; more than n after a failure


cdef bint find_left_part(Job* job, Py_ssize_t first, Py_ssize_t rows, real* strip) noexcept nogil:
    """Write L₂₁ and subtract L₂₁L₂₁ᵀ from the corner. Returns False if an earlier task failed."""
    cdef Py_ssize_t step = job.width, l_step = job.l_step, start = 0, written = 0, i = 0
    cdef real* out = <real*>job.l
    cdef real* x

    # Leading zeros of a row stay zeros in L.
    while start < first and is_blank(step, rows, strip + start * step, step):
        start += step
    while i < first:
        i += step
        if wait_for(job.finished, i) > job.n:
            return False
        if i > start:
            continue_substitution(
                i - step - start, i - start, rows, out + start * (l_step + 1), l_step, 1, False,
                strip + start * step, step,
            )

        # Later tasks wait for what follows the last block of rows, so do all else before it comes.
        if i == first or (i == first - step and job.n > 200):
            x = strip + max(written, start) * step
            add_upper_product(
                rows, rows, i - max(written, start), <real>-1, x, 1, step, x, step,
                strip + first * step, step,
            )
            copy_block(
                rows, i - written, strip + written * step, 1, step,
                out + first * l_step + written, l_step,
            )
            written = i
    return True


cdef void factor_rows(Job* job, Py_ssize_t first, real* strip) noexcept nogil:
    cdef Py_ssize_t step = job.width, last = min(first + step, job.n), rows = last - first
    cdef const real* a = <const real*>job.a
    cdef real* corner = strip + first * step
    cdef Py_ssize_t pivots = 0
    cdef bint symmetric = True
    if job.weights == NULL:
        pack(last, rows, a + first * job.a_row, job.a_column, job.a_row, strip, step)
    else:
        symmetric = rows_are_symmetric(
            first, last, a, job.a_row, job.a_column, <const real*>job.weights, strip, step
        )

    if symmetric and find_left_part(job, first, rows, strip):
        pivots = factor_diagonal_block(rows, corner, step)
        copy_block(rows, rows, corner, 1, step, <real*>job.l + first * (job.l_step + 1), job.l_step)
    if pivots == rows:
        publish(job.finished, last)
    elif wait_for(job.finished, first) <= job.n:
        job.pivots = first + pivots
        publish(job.finished, job.n + 1)


cdef void run_rows(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        factor_rows(job, index * job.width, <float*>work)
    else:
        factor_rows(job, index * job.width, <double*>work)


cdef Py_ssize_t cholesky_strided(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column, const real* weights,
    real* l, Py_ssize_t l_step,
) except -1 nogil:
    cdef Py_ssize_t width = strip_width(n, sizeof(real))
    cdef Py_ssize_t counter[32]
    cdef Job job = Job(
        n, width, a, a_row, a_column, weights, l, l_step, real is float, n, lone_counter(counter)
    )
    cdef int threads = pipeline_threads(<double>n * n * n / 3, sizeof(real))
    run_pieces(pieces(n, width), threads, n * width * sizeof(real), run_rows, &job)
    return job.pivots


cdef Py_ssize_t cholesky(
    Py_ssize_t n, const real* a, Py_ssize_t a_step, real* l, Py_ssize_t l_step
) except -1 nogil:
    return cholesky_strided(n, a, a_step, 1, <real*>NULL, l, l_step)


cdef void cholesky_solve(Py_ssize_t n, const real* l, Py_ssize_t l_step, real* x) noexcept nogil:
    substitute(n, l, l_step, 1, True, False, x)
    substitute(n, l, 1, l_step, False, False, x)
