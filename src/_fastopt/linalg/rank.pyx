"""Pivoted QR, which finds a rank that is clear."""

from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memset

from _fastopt.kernels.vector cimport add_scaled, dot, norm, scale
from _fastopt.threads cimport poll_interrupt, run_tasks, threads_for

# An exchange multiplies the basis's volume by more than this, so there can only be a few.
cdef double LARGEST_COUPLING = 16

cdef enum:
    DELAY = 16  # reflections that a column may lag behind
    ATTEMPTS = 16  # the most at a pivot, before all the columns are brought up to date
    TASK_COLUMNS = 16
    TOGETHER = 4

# Reflection i is I + factor·vvᵀ, with v in column i from row i down. A column is brought up to date
# only if it may be the pivot, or once in a while, so that it seldom has to be read from memory.
cdef struct Pivoting:
    Table* table
    Py_ssize_t settled  # reflections that all columns have had
    Py_ssize_t done
    double factors[DELAY]
    double diagonal[DELAY]
    Py_ssize_t* applied  # to each column
    double* squares  # of what those left of it, and so a bound on what is left now


cdef double largest_singular_value(
    Py_ssize_t rows, Py_ssize_t n, const double* a, Py_ssize_t step, double* work
) noexcept nogil:
    cdef double* x = work
    cdef double* y = work + n
    cdef double length = 1
    cdef Py_ssize_t i, _
    for i in range(n):
        x[i] = 1 + (i & 1) * 0.618
    for _ in range(4):
        memset(y, 0, n * sizeof(double))
        for i in range(rows):
            add_scaled(n, dot(n, a + i * step, <const double*>x), a + i * step, y)
        length = norm(n, <const double*>y)
        if length == 0:
            break
        scale(n, 1 / length, <const double*>y, x)
    # No unit column is longer than the largest singular value.
    return max(sqrt(length), 1)


cdef void swap_columns(Table* table, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
    cdef double* u = table.data + one * table.rows
    cdef double* v = table.data + other * table.rows
    cdef Py_ssize_t i
    for i in range(table.rows):
        u[i], v[i] = v[i], u[i]
    table.order[one], table.order[other] = table.order[other], table.order[one]


cdef void catch_up(Pivoting* job, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Each reflection of a column waits for the one before, so a few columns take turns."""
    cdef Py_ssize_t rows = job.table.rows, i, j
    cdef double* data = job.table.data
    cdef const double* v
    cdef double overlaps[TOGETHER]
    cdef Py_ssize_t least = job.done
    for j in range(first, last):
        least = min(least, job.applied[j])
    for i in range(least, job.done):
        v = data + i * rows + i
        for j in range(first, last):
            if job.applied[j] <= i:
                overlaps[j - first] = dot(rows - i, v, <const double*>data + j * rows + i)
        for j in range(first, last):
            if job.applied[j] <= i:
                overlaps[j - first] *= job.factors[i - job.settled]
                add_scaled(rows - i, overlaps[j - first], v, data + j * rows + i)
    for j in range(first, last):
        job.applied[j] = job.done
        v = data + j * rows + job.done
        job.squares[j] = dot(rows - job.done, v, v)


cdef void catch_up_all(Pivoting* job, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    while first < last:
        catch_up(job, first, min(first + TOGETHER, last))
        first += TOGETHER


cdef void catch_up_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Pivoting* job = <Pivoting*>context
    cdef Py_ssize_t first = job.done + part * TASK_COLUMNS
    catch_up_all(job, first, min(first + TASK_COLUMNS, job.table.n + job.table.k))


cdef int settle(Pivoting* job) except -1 nogil:
    cdef Py_ssize_t rows = job.table.rows, count = job.table.n + job.table.k - job.done, i
    cdef int threads = threads_for(16.0 * (job.done - job.settled) * (rows - job.done) * count)
    run_tasks((count + TASK_COLUMNS - 1) // TASK_COLUMNS, threads, catch_up_part, job)
    for i in range(job.settled, job.done):
        job.table.data[i * rows + i] = job.diagonal[i - job.settled]
    job.settled = job.done
    return 0


cdef Py_ssize_t choose_pivot(Pivoting* job, double floor) noexcept nogil:
    """A column with at least 0.7 of the largest remainder, and with all of it near the floor."""
    # Each attempt looks at every column, which for short ones costs about as much as updating them.
    cdef Py_ssize_t attempts = min(1 + job.table.rows // 16, ATTEMPTS), best = 0, attempt, j
    cdef double bound
    for attempt in range(attempts + 1):
        if attempt == attempts:
            catch_up_all(job, job.done, job.table.n)
        best, bound = job.done, job.squares[job.done]
        for j in range(job.done, job.table.n):
            if job.squares[j] > bound:
                best, bound = j, job.squares[j]
        if job.applied[best] == job.done:
            break
        catch_up(job, best, best + 1)
        if job.squares[best] > max(bound / 2, floor * floor):
            break
    return best


cdef double factor_pivoted(
    Table* table, Py_ssize_t most, double floor, double* work
) except -1 nogil:
    cdef Py_ssize_t rows = table.rows, columns = table.n + table.k, top, best, j
    cdef double remainder = 0, beta
    cdef double* v
    cdef Pivoting job
    job.table = table
    job.settled = job.done = table.rank
    job.squares = work
    job.applied = <Py_ssize_t*>(work + columns)
    for j in range(columns):
        job.applied[j] = table.rank
    settle(&job)

    for top in range(table.rank, most):
        best = choose_pivot(&job, floor)
        if job.squares[best] <= floor * floor:
            remainder = sqrt(job.squares[best])
            break
        beta = -copysign(sqrt(job.squares[best]), table.data[best * rows + top])
        swap_columns(table, top, best)
        job.squares[best], job.applied[best] = job.squares[top], job.applied[top]
        v = table.data + top * rows + top
        v[0] -= beta
        job.factors[top - job.settled] = 1 / (beta * v[0])
        job.diagonal[top - job.settled] = beta
        job.done += 1
        if job.done == job.settled + DELAY:
            settle(&job)
    settle(&job)
    table.rank = job.done
    return remainder


cdef int exchange_columns(Table* table, const double* sizes, double noise) except -1 nogil:
    cdef Py_ssize_t rows = table.rows, rank = table.rank, row = 0, free = 0, i, j, _
    cdef double largest, coupling, pivot, factor, before
    cdef double* column
    cdef double* entering
    for _ in range(8 * table.n):
        largest = LARGEST_COUPLING
        for j in range(rank, table.n):
            for i in range(rank):
                coupling = fabs(table.data[j * rows + i]) * sizes[table.order[j]]
                if coupling > largest * sizes[table.order[i]]:
                    largest, row, free = coupling / sizes[table.order[i]], i, j
        if largest == LARGEST_COUPLING:
            break

        # A step of Gauss-Jordan elimination. What cancels to rounding error is exactly zero, or
        # the sizes would magnify it into a coupling.
        entering = table.data + free * rows
        pivot = entering[row]
        for j in range(rank, table.n + table.k):
            if j == free:
                continue
            column = table.data + j * rows
            factor = column[row] / pivot
            for i in range(rank):
                before = column[i]
                column[i] -= factor * entering[i]
                if j < table.n and fabs(column[i]) <= noise * fabs(before):
                    column[i] = 0
            column[row] = factor
        scale(rank, -1 / pivot, <const double*>entering, entering)
        entering[row] = 1 / pivot
        table.order[row], table.order[free] = table.order[free], table.order[row]
        poll_interrupt()
    return 0
