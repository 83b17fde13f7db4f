"""A = LLᵀ, a block of rows at a time: L₁₁L₂₁ᵀ = A₂₁ᵀ, then L₂₂L₂₂ᵀ = A₂₂ − L₂₁L₂₁ᵀ.

Each block of rows is a task. It holds its rows transposed in a compact strip, substitutes with
the rows of L above as other tasks publish them, and writes its own rows once.
"""

from libc.math cimport hypot, sqrt
from libc.string cimport memset

from _fastopt.kernels.cholesky_block cimport factor_diagonal_block
from _fastopt.kernels.multiply cimport add_upper_product
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.vector cimport dot
from _fastopt.linalg.blocks cimport (
    ROOM, SMALL_BYTES, aligned, is_blank, lone_counter, pieces, pipeline_threads, strip_width,
)
from _fastopt.linalg.triangular cimport continue_substitution, substitute, substitute_columns
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport publish, run_tasks, wait_for


cdef struct Job:
    Py_ssize_t n, width
    const void* a
    Py_ssize_t a_row, a_column
    void* l
    Py_ssize_t l_step
    void* work
    bint single, threaded
    Py_ssize_t pivots  # n, or the index of the pivot that failed
    Py_ssize_t* finished  # rows of L that are written; more than n after a failure


cdef void factor_rows(Job* job, Py_ssize_t index, real* strip) noexcept nogil:
    cdef Py_ssize_t step = job.width, first = index * step, rows = min(step, job.n - first)
    cdef Py_ssize_t l_step = job.l_step, i = 0, row
    cdef real* out = <real*>job.l
    cdef real* corner = strip + first * step
    cdef const real* a = <const real*>job.a + first * job.a_row
    pack(first + rows, rows, a, job.a_column, job.a_row, strip, step)

    # Other caches may hold these rows from an earlier call. Claim them now, while nobody waits.
    for row in range(first, first + rows if job.threaded else 0):
        memset(out + row * l_step, 0, first * sizeof(real))

    # Leading zeros of a row stay zeros in L.
    while i < first and is_blank(step, rows, strip + i * step, step):
        i += step
    cdef Py_ssize_t start = i
    cdef real* x = strip + start * step
    while i < first:
        if wait_for(job.finished, i + step) > job.n:
            return
        i += step
        continue_substitution(
            i - step - start, i - start, rows, out + start * (l_step + 1), l_step, 1, False, x, step
        )
    if first:
        if wait_for(job.finished, first) > job.n:
            return
        add_upper_product(rows, rows, first - start, <real>-1, x, 1, step, x, step, corner, step)
    cdef Py_ssize_t pivots = factor_diagonal_block(rows, corner, step)

    copy_block(rows, first + rows, strip, 1, step, out + first * l_step, l_step)
    if pivots < rows:
        job.pivots = first + pivots
    publish(job.finished, job.n + 1 if pivots < rows else first + rows)


cdef void run_rows(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        factor_rows(job, index, <float*>job.work + thread * job.n * job.width)
    else:
        factor_rows(job, index, <double*>job.work + thread * job.n * job.width)


cdef Py_ssize_t cholesky_strided(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column, real* l, Py_ssize_t l_step
) except -1 nogil:
    cdef char room[ROOM]
    cdef Py_ssize_t width = strip_width(n, sizeof(real)), index
    cdef Py_ssize_t counter[32]
    cdef Job job = Job(
        n, width, a, a_row, a_column, l, l_step, aligned(room), real is float, False, n,
        lone_counter(counter),
    )
    if n * width * sizeof(real) <= SMALL_BYTES:
        for index in range(pieces(n, width)):
            factor_rows(&job, index, <real*>job.work)
        return job.pivots

    cdef int threads = pipeline_threads(<double>n * n * n / 3, sizeof(real))
    job.threaded = threads > 1
    job.work = allocate(<double>threads * n * width, sizeof(real))
    try:
        run_tasks(pieces(n, width), threads, run_rows, &job)
    finally:
        release(job.work)
    return job.pivots


cdef Py_ssize_t cholesky(
    Py_ssize_t n, const real* a, Py_ssize_t a_step, real* l, Py_ssize_t l_step
) except -1 nogil:
    return cholesky_strided(n, a, a_step, 1, l, l_step)


cdef void cholesky_solve(Py_ssize_t n, const real* l, Py_ssize_t l_step, real* x) noexcept nogil:
    substitute(n, l, l_step, 1, True, False, x)
    substitute(n, l, 1, l_step, False, False, x)


cdef int cholesky_invert(
    Py_ssize_t n, const real* l, Py_ssize_t l_step, real* inverse, Py_ssize_t inverse_step
) except -1 nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        memset(inverse + i * inverse_step, 0, n * sizeof(real))
        inverse[i * inverse_step + i] = 1
    substitute_columns(n, n, l, l_step, 1, True, False, inverse, inverse_step)
    substitute_columns(n, n, l, 1, l_step, False, False, inverse, inverse_step)
    for i in range(n):
        for j in range(i):
            inverse[i * inverse_step + j] = inverse[j * inverse_step + i]
    return 0


cdef enum:
    TOGETHER = 8  # rows rotated side by side, since each is one chain of dependent operations


cdef inline void rotate(real cosine, real sine, real* x, real* y) noexcept nogil:
    x[0], y[0] = cosine * x[0] + sine * y[0], cosine * y[0] - sine * x[0]


cdef void cholesky_update(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil:
    # Rotation j of the columns of [L v] clears vⱼ, whose place then holds the sine.
    cdef real* cosines = work
    cdef Py_ssize_t first = 0, last, i, j
    cdef real length
    while first < n:
        last = min(first + TOGETHER, n)
        for j in range(last):
            if j >= first:
                length = hypot(l[j * l_step + j], v[j])
                cosines[j] = l[j * l_step + j] / length
                v[j] /= length
                l[j * l_step + j] = length
            for i in range(max(first, j + 1), last):
                rotate(cosines[j], v[j], l + i * l_step + j, v + i)
        first = last


cdef bint cholesky_downdate(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil:
    # With Lp = v, the rotations that gather p into √(1 − pᵀp) take [L 0] to [L′ v]. Unlike
    # hyperbolic rotations they are stable, and failure shows before L is touched.
    substitute(n, l, l_step, 1, True, False, v)
    cdef real gathered = 1 - dot(n, v, v)
    if not gathered > 0:
        return False

    cdef real* cosines = work
    cdef Py_ssize_t first = 0, last, i, j
    for j in reversed(range(n)):
        cosines[j] = sqrt(gathered)
        gathered += v[j] * v[j]
        cosines[j] /= sqrt(gathered)
        v[j] /= -sqrt(gathered)

    cdef real spilled[TOGETHER]
    while first < n:
        last = min(first + TOGETHER, n)
        memset(spilled, 0, sizeof(spilled))
        for j in reversed(range(last)):
            for i in range(max(first, j), last):
                rotate(cosines[j], v[j], l + i * l_step + j, &spilled[i - first])
        first = last
    return True
