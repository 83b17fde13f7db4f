"""Least squares on arrays: a stack of problems, and the pieces that Dask runs on its chunks.

Arrays come from `as_real`, with shapes that agree and no empty axis. a is (m, n) or (items, m, n).
b is (m,) or (m, k), or (items, m, k) beside a stack. Weights are (m,) or (items, m), valid,
float64, and contiguous along m.
"""

import numpy as np

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport sqrt
from numpy cimport PyArray_DATA, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.kernels.groups cimport Steps, View, shifted
from _fastopt.kernels.lane_fits cimport fit_lanes, fit_lanes_work
from _fastopt.kernels.residuals cimport System, add_twofold_vector
from _fastopt.kernels.vector cimport all_finite
from _fastopt.linalg.least_squares cimport solve_problem
from _fastopt.linalg.problem cimport NOT_FINITE, SOLVED, UNSETTLED, Problem
from _fastopt.linalg.reduction cimport summarise
from _fastopt.linalg.refinement cimport gradient
from _fastopt.linalg.stack cimport Operand, operand, run_stack
from _fastopt.memory cimport allocate, release

cnp.import_array()

# The lanes take matrices with up to this many entries, times a count of right-hand sides in eights.
cdef double LANES_ENTRIES = 4096

# Larger parts take their turn, and share the threads.
cdef double LARGEST_TASK_FLOPS = 2e7

# Each item's right-hand sides are solved in `parts`, so that they too stay in the cache.
cdef struct Batch:
    Problem first
    Py_ssize_t weights_step
    Py_ssize_t parts
    Py_ssize_t part_columns
    bint in_lanes
    Py_ssize_t* ranks


cdef View view_of(ndarray array):
    cdef Operand at = operand(array)
    return View(at.data, Steps(at.item, at.row, at.column), cnp.PyArray_ITEMSIZE(array) == 4)


cdef void* data_of(ndarray array) noexcept:
    return <void*>NULL if array is None else PyArray_DATA(array)


cdef System system_of(ndarray a, ndarray b, ndarray weights):
    return System(
        a.shape[a.ndim - 2], a.shape[a.ndim - 1], b.shape[b.ndim - 1] if b.ndim > 1 else 1,
        view_of(a), view_of(b), <double*>data_of(weights), NULL,
    )


cpdef double noise_level(double m, double n, bint single) noexcept:
    """The share of the largest singular value that rounding the data, and the sums, can explain."""
    return 4 * DBL_EPSILON * (sqrt(m) + sqrt(n)) + (8 * FLT_EPSILON if single else 0)


cdef Problem problem_at(const Batch* batch, Py_ssize_t index) noexcept nogil:
    cdef Problem problem = batch.first
    cdef Py_ssize_t item = index // batch.parts, start = index % batch.parts * batch.part_columns
    cdef Py_ssize_t n = problem.system.n, k = problem.system.k, order = min(problem.system.m, n)
    problem.system.k = min(batch.part_columns, k - start)
    problem.system.a = shifted(problem.system.a, item, 0, 0)
    problem.system.b = shifted(problem.system.b, item, 0, start)
    if problem.system.weights != NULL:
        problem.system.weights += item * batch.weights_step
    problem.x += item * n * k + start
    problem.rss += item * k + start
    if problem.core != NULL:
        problem.core = problem.core + item * order * order if start == 0 else <double*>NULL
    return problem


cdef int solve_part(const Batch* batch, Py_ssize_t index, bint may_use_python) except -1 nogil:
    cdef Problem problem = problem_at(batch, index)
    problem.may_use_python = may_use_python
    cdef int outcome = solve_problem(&problem)
    if index % batch.parts == 0:
        batch.ranks[index // batch.parts] = problem.rank
    return outcome


cdef void solve_run(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* outcomes, void* work
) noexcept nogil:
    cdef const Batch* batch = <const Batch*>context
    cdef Problem problem = problem_at(batch, first)
    cdef Py_ssize_t i
    if batch.in_lanes:
        fit_lanes(
            &problem.system, batch.weights_step, count, problem.rcond, problem.x, problem.rss,
            outcomes, work,
        )
    for i in range(count):
        if batch.in_lanes and outcomes[i] == SOLVED:
            batch.ranks[first + i] = min(problem.system.m, problem.system.n)
        else:
            outcomes[i] = solve_part(batch, first + i, False)


cdef int solve_batch(Batch* batch, Py_ssize_t count) except -1 nogil:
    """Return whether all the data were finite."""
    cdef Py_ssize_t m = batch.first.system.m, n = batch.first.system.n, index
    cdef double flops = 2.0 * (m + 64) * (n + 8) * (min(m, n) + batch.part_columns + 8)
    cdef bint as_tasks = count > 1 and flops < LARGEST_TASK_FLOPS and batch.first.remote == NULL
    cdef unsigned char* outcomes = <unsigned char*>allocate(count, 1)
    try:
        if as_tasks:
            run_stack(
                count, flops / 8 if batch.in_lanes else flops,
                fit_lanes_work(m, n) if batch.in_lanes else 0, solve_run, batch, outcomes,
            )
        for index in range(count):
            if not as_tasks or outcomes[index] == UNSETTLED:
                outcomes[index] = solve_part(batch, index, True)
            if outcomes[index] == NOT_FINITE:
                return False
    finally:
        release(outcomes)
    return True


cdef ndarray narrowed(ndarray array):
    """In float32, without NumPy's warning about overflow."""
    cdef ndarray result = empty(array.ndim, array.shape, True)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(array)):
        (<float*>PyArray_DATA(result))[i] = (<double*>PyArray_DATA(array))[i]
    return result


def fit(ndarray a, ndarray b, ndarray weights, rcond, bint single, noise=None, remote=None):
    """Return x, rss, the ranks and the cores (see `Problem`), or None if anything is not finite.

    x and rss are float32 if `single`. The cores are None for a stack that went through the lanes.
    """
    cdef Batch batch
    cdef System system = system_of(a, b, weights)
    cdef Py_ssize_t m = system.m, n = system.n, k = system.k
    cdef int stacked = a.ndim == 3
    cdef Py_ssize_t items = a.shape[0] if stacked else 1
    batch.weights_step = weights.strides[0] >> 3 if stacked and weights is not None else 0
    cdef bint is_small = <double>m * n * ((k + 7) // 8) <= LANES_ENTRIES
    batch.in_lanes = items > 1 and is_small and (m >= n or weights is None)
    cdef bint is_whole = batch.in_lanes or remote is not None or m < n and n > 64
    batch.part_columns = k if is_whole else min(k, max(8 * n, 256))
    batch.parts = (k + batch.part_columns - 1) // batch.part_columns

    cdef npy_intp[3] x_shape = [items, n, k]
    cdef npy_intp[2] rss_shape = [items, k]
    cdef npy_intp[3] core_shape = [items, min(m, n), min(m, n)]
    cdef ndarray x = empty(b.ndim, &x_shape[1 - stacked], False)
    cdef ndarray rss = empty(1 + stacked, &rss_shape[1 - stacked], False)
    cdef ndarray cores = None if batch.in_lanes else empty(a.ndim, &core_shape[1 - stacked], False)
    cdef ndarray ranks = cnp.PyArray_SimpleNew(1, x_shape, cnp.NPY_INTP) if stacked else None
    cdef Py_ssize_t rank = 0
    batch.ranks = <Py_ssize_t*>PyArray_DATA(ranks) if stacked else &rank

    cdef Problem* problem = &batch.first
    problem.system = system
    problem.remote = NULL
    if remote is not None:
        problem.remote = <void*>remote
    problem.noise = noise_level(m, n, system.a.single) if noise is None else noise
    problem.rcond = problem.noise if rcond is None else rcond
    problem.accuracy = FLT_EPSILON if single else 4096 * DBL_EPSILON
    problem.x = <double*>PyArray_DATA(x)
    problem.x_step = k
    problem.rss = <double*>PyArray_DATA(rss)
    problem.core = <double*>data_of(cores)

    cdef bint finite
    with nogil:
        finite = solve_batch(&batch, items * batch.parts)
    if not finite:
        return None
    if single:
        x, rss = narrowed(x), narrowed(rss)
        finite = all_finite(items * n * k, <const float*>PyArray_DATA(x))
    else:
        finite = all_finite(items * n * k, <const double*>PyArray_DATA(x))
    return (x, rss, ranks if stacked else rank, cores) if finite else None


def compress(ndarray a, ndarray b, ndarray weights):
    """Return [A B] of at most n + 1 rows with the same solutions and residual norms, or None."""
    cdef System system = system_of(a, b, weights)
    cdef npy_intp[2] shape = [min(system.m, system.n) + 1, system.n + system.k]
    summary = empty(2, shape, False)
    cdef double[:, ::1] entries = summary
    cdef double[:, ::1] work = np.empty((2, shape[1]))
    cdef bint finite
    with nogil:
        finite = summarise(&system, &entries[0, 0], &work[0, 0], &work[1, 0])
    if not finite:
        return None
    np.sqrt(summary[shape[0] - 1], out=summary[shape[0] - 1])
    with np.errstate(over="ignore"):
        summary /= np.asarray(work[1])
    return summary


def twofold_gradient(ndarray a, ndarray b, ndarray weights, Py_ssize_t column, point, factors):
    """Return the twofold gradient at a point (see residuals.pxd), then the sum of squares."""
    # Arrays that Dask has sent between processes may be unaligned.
    cdef const double[::1] x = as_double(point, "x")
    cdef const double[::1] scales = None if factors is None else as_double(factors, "scales")
    cdef System system = system_of(a, b, weights)
    if scales is not None:
        system.scales = &scales[0]
    result = np.zeros(2 * system.n + 1)
    cdef double[::1] sums = result
    with nogil:
        sums[2 * system.n] = gradient(&system, column, &x[0], &sums[0], NULL)
    return result


def add_gradients(first, second):
    cdef const double[::1] other = as_double(second, "gradient")
    result = np.array(first)
    cdef double[::1] sums = result
    cdef Py_ssize_t n = sums.shape[0] // 2
    add_twofold_vector(n, &other[0], &sums[0])
    sums[2 * n] += other[2 * n]
    return result
