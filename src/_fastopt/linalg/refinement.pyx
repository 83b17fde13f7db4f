"""x ← x − (RᵀR)⁻¹AᵀW(Ax − b), with x and the gradient in twofold precision.

These are Björck's corrected seminormal equations. R is the exact factor of a matrix within ε of A,
so each step shrinks the error, measured as ‖A·error‖, by about κε rather than κ²ε.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from _fastopt.arrays cimport as_double, vector_from
from _fastopt.kernels.probe cimport probe_entry
from _fastopt.kernels.residuals cimport (
    add_gradient, add_twofold_vector, find_gradients, gradient_work,
)
from _fastopt.kernels.vector cimport norm, scale
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.linalg.triangular cimport substitute
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for

cdef int MOST_STEPS = 12

# Many right-hand sides go through A a group at a time. A larger A is better shared by its rows.
cdef enum:
    GROUP = 8
    LARGEST_GROUPED = 1_000_000

cdef struct Columns:
    const Basis* basis
    Py_ssize_t count
    const Py_ssize_t* columns
    double* x
    double* rss

cdef struct Pass:
    const System* system
    Py_ssize_t column
    const double* x
    double* residuals
    Py_ssize_t rows  # in a slab
    double* sums  # for each slab, a twofold gradient and then the squares
    double* work


cdef inline void divide_by_r(const Basis* basis, double* x) noexcept nogil:
    substitute(basis.size, basis.r, basis.row_step, basis.column_step, False, False, x)


cdef inline void divide_by_r_transposed(const Basis* basis, double* x) noexcept nogil:
    substitute(basis.size, basis.r, basis.column_step, basis.row_step, True, False, x)


cdef void estimate_condition(Basis* basis, double* work) noexcept nogil:
    cdef Py_ssize_t n = basis.size, i, step
    basis.condition = 1
    for i in range(n):
        work[i] = probe_entry(i)
    for step in range(3):
        scale(n, 1 / basis.condition, <const double*>work, work)
        if step == 1:
            divide_by_r_transposed(basis, work)
        else:
            divide_by_r(basis, work)
        basis.condition = norm(n, <const double*>work)


cdef void sum_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef Py_ssize_t n = job.system.n, first = index * job.rows
    cdef double* sums = job.sums + index * (2 * n + 1)
    memset(sums, 0, 2 * n * sizeof(double))
    sums[2 * n] = add_gradient(
        job.system, job.column, first, min(first + job.rows, job.system.m), job.x, sums,
        job.residuals, job.work + thread * gradient_work(n),
    )


cdef double gradient(
    const System* system, Py_ssize_t column, const double* x, double* total, double* residuals
) except? -1 nogil:
    cdef Py_ssize_t m = system.m, n = system.n, index
    cdef Py_ssize_t rows = max(256, 32768 // n, m // 1024) + 7 & -8
    cdef Py_ssize_t count = (m + rows - 1) // rows
    cdef int threads = threads_for(40.0 * m * n)
    cdef double squares = 0
    cdef double* work = <double*>allocate(threads * gradient_work(n) + count * (2.0 * n + 1), 8)
    cdef double* sums = work + threads * gradient_work(n)
    cdef Pass job = Pass(system, column, x, residuals, rows, sums, work)
    try:
        run_tasks(count, threads, sum_slab, &job)
        for index in range(count):
            add_twofold_vector(n, sums + index * (2 * n + 1), total)
            squares += sums[index * (2 * n + 1) + 2 * n]
    finally:
        release(work)
    return squares


cdef double ask_remote(
    const Basis* basis, Py_ssize_t column, const double* x, double* total
) except? -1 with gil:
    cdef const System* system = basis.system
    cdef Py_ssize_t n = system.n
    scales = None if system.scales == NULL else vector_from(n + system.k, system.scales)
    answer = (<object>basis.remote)(column, vector_from(2 * n, x), scales)
    cdef const double[::1] sums = as_double(answer, "gradient")
    memcpy(total, &sums[0], 2 * n * sizeof(double))
    return sums[2 * n]


cdef inline Py_ssize_t column_at(const Basis* basis, Py_ssize_t i) noexcept nogil:
    return i if basis.order == NULL else basis.order[i]


cdef double newton_step(const Basis* basis, double* slope, double* work) noexcept nogil:
    """Turn a twofold gradient into the twofold step against it, and return ‖A·step‖."""
    cdef Py_ssize_t i, j
    for i in range(basis.size):
        j = column_at(basis, i)
        work[i] = -slope[j] / basis.norms[j]
    divide_by_r_transposed(basis, work)
    cdef double length = norm(basis.size, <const double*>work)
    divide_by_r(basis, work)
    memset(slope, 0, 2 * basis.system.n * sizeof(double))
    for i in range(basis.size):
        j = column_at(basis, i)
        slope[j] = work[i] / basis.norms[j]
    return length


cdef double smallest_entry(const Basis* basis, const double* x) noexcept nogil:
    """The size, on unit columns, down to which entries of x are made exact."""
    cdef double least = INFINITY, most = 0, size
    cdef Py_ssize_t i, j
    for i in range(basis.size):
        j = column_at(basis, i)
        size = fabs(x[j]) * basis.norms[j]
        least = min(least, size)
        most = max(most, size)
    return max(least, 1e-8 * most)


cdef bint take_step(
    const Basis* basis, double squares, double* step, double* x, double* previous, double* rss
) noexcept nogil:
    """Move x against the gradient in `step`, which has room for 3n. Return whether to go on."""
    cdef Py_ssize_t n = basis.system.n
    cdef double length = newton_step(basis, step, step + 2 * n)
    if not length < previous[0] / 2:
        rss[0] = squares
        return False
    add_twofold_vector(n, step, x)
    rss[0] = max(squares - length * length, 0)
    previous[0] = length

    # The error left is about κε·length in the fit, and so κ²ε·length in x. A few ε of x are not
    # worth another pass.
    return basis.condition * basis.condition * length > 16 * smallest_entry(basis, x)


cdef double refine(const Basis* basis, Py_ssize_t column, double* x) except? -1 nogil:
    cdef Py_ssize_t n = basis.system.n, _
    cdef double previous = INFINITY, rss = 0, squares
    cdef double* step = <double*>allocate(3 * n, 8)
    memset(x + n, 0, n * sizeof(double))
    try:
        for _ in range(MOST_STEPS):
            if basis.remote != NULL:
                squares = ask_remote(basis, column, x, step)
            else:
                memset(step, 0, 2 * n * sizeof(double))
                squares = gradient(basis.system, column, x, step, NULL)
            if not take_step(basis, squares, step, x, &previous, &rss):
                break
    finally:
        release(step)
    return rss


cdef void refine_group(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef const Columns* job = <const Columns*>context
    cdef Py_ssize_t n = job.basis.system.n, count = min(job.count - index * GROUP, GROUP), i, c, _
    cdef Py_ssize_t running[GROUP]
    cdef double[GROUP] previous, squares
    cdef double* steps = <double*>work + gradient_work(n)
    for i in range(count):
        running[i], previous[i] = job.columns[index * GROUP + i], INFINITY
        memset(job.x + (2 * running[i] + 1) * n, 0, n * sizeof(double))
    for _ in range(MOST_STEPS):
        find_gradients(job.basis.system, count, running, job.x, steps, squares, <double*>work)
        # From the last, because a step takes the next one's place as its room.
        for i in reversed(range(count)):
            c = running[i]
            if not take_step(
                job.basis, squares[i], steps + 2 * n * i, job.x + 2 * n * c, &previous[i],
                job.rss + c,
            ):
                count -= 1
                running[i], previous[i] = running[count], previous[count]


cdef int refine_columns(
    const Basis* basis, Py_ssize_t count, const Py_ssize_t* columns, double* x, double* rss
) except -1 nogil:
    cdef Py_ssize_t n = basis.system.n, i
    cdef double entries = <double>basis.system.m * n
    if count < GROUP or entries > LARGEST_GROUPED or basis.remote != NULL:
        for i in range(count):
            rss[columns[i]] = refine(basis, columns[i], x + 2 * n * columns[i])
        return 0
    cdef Columns job = Columns(basis, count, columns, x, rss)
    cdef Py_ssize_t work_bytes = 64 * (gradient_work(n) // 8 + 3 * n + 1)
    cdef int threads = threads_for(40 * (entries + 200) * count)
    return run_pieces((count + GROUP - 1) // GROUP, threads, work_bytes, refine_group, &job)


cdef int solve_transposed(const Basis* basis, const double* b, double* x) except -1 nogil:
    """x = Ay, where AᵀAy = b. Each pass writes the x of the y that it checks."""
    cdef Py_ssize_t n = basis.system.n, j, done
    cdef double previous = INFINITY, squares = 0, length

    # An error that is small beside x can still be κ times larger beside b.
    cdef double tolerance = 8 * DBL_EPSILON * min(8 / basis.condition, 1)
    cdef double* y = <double*>allocate(5 * n, 8)
    cdef double* step = y + 2 * n
    memset(y, 0, 4 * n * sizeof(double))
    try:
        for done in range(MOST_STEPS + 1):
            for j in range(n):
                step[j] = -b[j]
            if done > 0:
                squares = gradient(basis.system, -1, y, step, x)
            length = newton_step(basis, step, step + 2 * n)
            if done > 0 and not tolerance * sqrt(squares) < length < previous / 2:
                break
            add_twofold_vector(n, step, y)
            previous = length
    finally:
        release(y)
    return 0
