"""The structure of a matrix. Each scan stops at the first entry that contradicts it, so a general
matrix pays for a handful of entries.
"""

from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from _fastopt.forms cimport (
    DIAGONAL, GENERAL, LOWER, PERMUTATION, POSITIVE_LOWER, SYMMETRIC, UPPER,
)
from _fastopt.kernels.pack cimport padded
from _fastopt.kernels.survey cimport rows_are_symmetric
from _fastopt.kernels.vector cimport all_finite, max_abs
from _fastopt.linalg.blocks cimport pieces
from _fastopt.linalg.outcome cimport BAD_SOLUTION, FINE, NOT_PERMUTATION, SINGULAR
from _fastopt.linalg.scaling cimport ROWS_FIRST, equilibrate, load
from _fastopt.linalg.tasks cimport run_pieces
from _fastopt.threads cimport publish, threads_for


cdef enum:
    HEIGHT = 64  # rows to a task


cdef bint is_zero(Py_ssize_t n, const real* a, Py_ssize_t step, bint after) noexcept nogil:
    """Whether each contiguous line is zero after its diagonal entry, or before it."""
    cdef Py_ssize_t i
    if n > 1 and a[1 if after else step] != 0:
        return False
    for i in range(n):
        if max_abs(n - i - 1 if after else i, a + i * step + after * (i + 1)) != 0:
            return False
    return True


cdef Form find_triangle(Py_ssize_t n, Matrix a, real* like) noexcept nogil:
    cdef Py_ssize_t step = a.row + a.column - 1
    cdef bint lower = is_zero(n, <const real*>a.data, step, a.column == 1)
    cdef bint upper = is_zero(n, <const real*>a.data, step, a.column != 1)
    return DIAGONAL if lower and upper else LOWER if lower else UPPER if upper else GENERAL


cdef bint find_places(System* s, real* taken) noexcept nogil:
    """Whether each line has one nonzero entry, in a place of its own, which goes in `swaps`."""
    cdef Py_ssize_t n = s.n, i, j
    cdef const real* line = <const real*>s.a.data
    if n > 1 and line[0] != 0 and line[1] != 0:
        return False
    memset(taken, 0, n * sizeof(real))
    for i in range(n):
        j = 0
        while j < n and line[j] == 0:
            j += 1
        if j == n or taken[j] or max_abs(n - j - 1, line + j + 1) != 0:
            return False
        taken[j] = 1
        s.swaps[i] = j
        line += s.a.row + s.a.column - 1
    return True


cdef struct Comparison:
    Py_ssize_t n
    Matrix a
    void* weights
    bint single
    Py_ssize_t symmetric


cdef void compare_band(Comparison* job, Py_ssize_t first, const real* weights) noexcept nogil:
    if not rows_are_symmetric(
        first, min(first + HEIGHT, job.n), <const real*>job.a.data, job.a.row, job.a.column,
        weights, <real*>NULL, 0,
    ):
        publish(&job.symmetric, False)


cdef void run_band(void* context, Py_ssize_t index, void* work) noexcept nogil:
    cdef Comparison* job = <Comparison*>context
    if job.single:
        compare_band(job, index * HEIGHT, <float*>job.weights)
    else:
        compare_band(job, index * HEIGHT, <double*>job.weights)


cdef int is_within(Py_ssize_t n, Matrix a, real* weights) except -1 nogil:
    """Whether |aᵢⱼ − aⱼᵢ| ≤ wᵢwⱼ throughout."""
    cdef Comparison job = Comparison(n, a, weights, real is float, True)
    run_pieces(pieces(n, HEIGHT), threads_for(5.0 * n * n), 0, run_band, &job)
    return job.symmetric


cdef inline real tolerance_root(real* like) noexcept nogil:
    # The tolerance is ε^¾: room for the rounding of products and of inverses of moderate condition.
    return 2.5e-3 if real is float else 1.35e-6


cdef void weigh_diagonal(const System* s, real* weights) noexcept nogil:
    cdef const real* a = <const real*>s.a.data
    cdef Py_ssize_t i
    for i in range(padded(s.n, sizeof(real))):
        weights[i] = 0
    for i in range(s.n):
        weights[i] = tolerance_root(weights) * sqrt(abs(a[i * (s.a.row + s.a.column)]))


cdef int is_symmetric(System* s, real* like) except -1 nogil:
    weigh_diagonal(s, <real*>s.probe)
    return is_within(s.n, s.a, <real*>s.probe)


cdef int is_symmetric_indefinite(System* s, real* like) except -1 nogil:
    cdef real* weights = <real*>s.probe
    cdef Py_ssize_t i
    if is_symmetric(s, like):
        return True
    load(s, like)
    equilibrate(s, ROWS_FIRST, like)
    s.scaled = False
    for i in range(padded(s.n, sizeof(real))):
        weights[i] = tolerance_root(like) if i < s.n else 0
    return is_within(s.n, s.factors, weights)


cdef int detect(System* s, real* like) except -1 nogil:
    cdef const real* a = <const real*>s.a.data
    cdef Py_ssize_t n = s.n, i
    cdef Form form = find_triangle(n, s.a, like)
    if form != GENERAL:
        return form
    if find_places(s, <real*>s.probe):
        return PERMUTATION
    if a[s.a.row] != a[s.a.column] or a[(n - 1) * s.a.row] != a[(n - 1) * s.a.column]:
        return GENERAL

    memset(s.probe, 0, padded(n, sizeof(real)) * sizeof(real))
    if not is_within(n, s.a, <real*>s.probe):
        return GENERAL
    for i in range(n):
        if not a[i * (s.a.row + s.a.column)] > 0:
            return SYMMETRIC
    return POSITIVE_LOWER


cdef Outcome solve_permuted(System* s, Py_ssize_t k, Matrix b, real* x) noexcept nogil:
    cdef const real* sides = <const real*>b.data
    cdef Py_ssize_t line, i, j, column
    cdef real entry
    if s.form == PERMUTATION and not find_places(s, <real*>s.probe):
        return NOT_PERMUTATION
    for line in range(s.n):
        i = j = line
        if s.form == PERMUTATION and s.a.column == 1:
            j = s.swaps[line]
        elif s.form == PERMUTATION:
            i = s.swaps[line]
        entry = (<const real*>s.a.data)[i * s.a.row + j * s.a.column]
        if entry == 0 or not isfinite(entry):
            return SINGULAR
        for column in range(k):
            if sides == NULL:
                x[j * k + column] = 1 / entry if column == i else 0
            else:
                x[j * k + column] = sides[i * b.row + column * b.column] / entry
    return FINE if all_finite(s.n * k, x) else BAD_SOLUTION
