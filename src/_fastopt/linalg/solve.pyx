"""AX = B, from the caller's arrays to the result."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memcpy
from numpy cimport npy_intp

from _fastopt.arrays cimport as_real, empty
from _fastopt.forms cimport (
    CHOLESKY_FACTOR, DIAGONAL, GENERAL, LOWER, PERMUTATION, SYMMETRIC, UNIT_LOWER, UNIT_UPPER,
    UNKNOWN, UPPER,
)
from _fastopt.kernels.groups cimport Steps
from _fastopt.kernels.lanes cimport solve_lanes
from _fastopt.linalg.blocks cimport ROOM, SMALL_BYTES, borrow, give_back
from _fastopt.linalg.call cimport (
    FILL, IGNORE, as_square, batch_of, fail, flattened, is_single, order_of, parse_errors,
    parse_form,
)
from _fastopt.linalg.decompose cimport decompose
from _fastopt.linalg.items cimport Group, item_of, run_items
from _fastopt.linalg.outcome cimport BAD_SOLUTION, FINE, NO_MEMORY, SINGULAR, Report
from _fastopt.linalg.solution cimport solve_columns
from _fastopt.linalg.stack cimport operand
from _fastopt.linalg.structure cimport solve_permuted
from _fastopt.linalg.system cimport Matrix, System, close_system, open_system, system_bytes
from _fastopt.real cimport real

from _fastopt.linalg.broadcast import Broadcast, fill_failures, narrow, require_rows

cnp.import_array()


cdef int solve_decomposed(
    Job* job, const System* s, Matrix b, real* x, Report* report
) except -1 nogil:
    report[0] = s.report
    if report.outcome == SINGULAR and job.errors == IGNORE:
        if solve_columns(s, job.systems != NULL and job.transpose, job.k, b, x):
            report.outcome = FINE
    elif report.outcome == FINE:
        if not solve_columns(s, job.systems != NULL and job.transpose, job.k, b, x):
            report.outcome = BAD_SOLUTION
    return 0


cdef int solve_afresh(Job* job, Matrix a, Matrix b, real* x, Report* report) except -1 nogil:
    cdef char room[ROOM]
    cdef System s
    cdef bint fits = job.n < 100 and system_bytes(job.n, sizeof(real), True) <= SMALL_BYTES
    cdef void* storage = borrow(room, system_bytes(job.n, sizeof(real), fits))
    open_system(&s, job.n, sizeof(real), fits, storage)
    s.a = a
    s.form = job.form
    try:
        decompose(&s, job.check, <const real*>(b.data if job.k == 1 else NULL), b.row)
        if s.report.outcome == FINE and (s.form == DIAGONAL or s.form == PERMUTATION):
            report[0] = Report(solve_permuted(&s, job.k, b, x), 0, 0)
        elif s.rider_solved:
            report.outcome = FINE
            memcpy(x, s.rider, job.n * sizeof(real))
        else:
            solve_decomposed(job, &s, b, x, report)
    finally:
        close_system(&s)
        give_back(room, storage)
    return 0


cdef int solve_typed(Job* job, Py_ssize_t item, real* x, Report* report) except -1 nogil:
    cdef Matrix b = item_of(job.b, item, sizeof(real))
    cdef Py_ssize_t i
    if job.systems == NULL:
        solve_afresh(job, item_of(job.a, item, sizeof(real)), b, x, report)
    else:
        solve_decomposed(job, <System*>(job.systems + item * job.system_step), b, x, report)

    # Columns may belong to different items of b, so a non-finite one must not spoil the others.
    if report.outcome != FINE and report.outcome != BAD_SOLUTION:
        for i in range(job.n * job.k):
            x[i] = NAN
    return 0


cdef int solve_item(void* context, Py_ssize_t item, Report* report) except -1 nogil:
    cdef Job* job = <Job*>context
    if job.single:
        return solve_typed(job, item, <float*>job.x + item * job.n * job.k, report)
    return solve_typed(job, item, <double*>job.x + item * job.n * job.k, report)


cdef Py_ssize_t solve_in_lanes(
    Job* job, Py_ssize_t first, Py_ssize_t count, real* x, unsigned char* doubtful, void* work
) noexcept nogil:
    cdef const real* a = <const real*>item_of(job.a, first, sizeof(real)).data
    cdef const real* b = <const real*>item_of(job.b, first, sizeof(real)).data
    return solve_lanes(
        GENERAL if job.form == UNKNOWN else job.form, count, job.n, job.k,
        a, Steps(job.a.item, job.a.row, job.a.column), b,
        Steps(job.b.item, job.b.row, job.b.column),
        x + first * job.n * job.k, doubtful, work,
    )


cdef Py_ssize_t solve_group(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* doubtful, void* work
) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        return solve_in_lanes(job, first, count, <float*>job.x, doubtful, work)
    return solve_in_lanes(job, first, count, <double*>job.x, doubtful, work)


cdef Py_ssize_t solve_items(Job* job, Py_ssize_t count, Report* report) except -2:
    cdef Group group = NULL
    if job.systems == NULL and (job.form <= SYMMETRIC or job.form == UNKNOWN):
        group = solve_group
    return run_items(count, job.n, job.k, group, solve_item, job, report)


cdef object solve_job(Job* job, Solver solver, tuple batch, ndarray a, ndarray b):
    cdef int ndim = 2 if b is None else cnp.PyArray_NDIM(b)
    if b is not None and (ndim == 0 or cnp.PyArray_DIM(b, max(ndim - 2, 0)) != job.n):
        require_rows(b, job.n)

    # One batch axis needs no rearranging, if b has the same or none.
    cdef Py_ssize_t axes = len(batch), count = 1
    for length in batch:
        count *= length
    cdef ndarray sides = b
    layout = None
    if axes > 1 or ndim > 2 + axes or (ndim == 3 and cnp.PyArray_DIM(b, 0) != count):
        if b is not None:
            layout = Broadcast(batch, b)
            sides, ndim = layout.b, 3
        axes = 1
    job.b = Operand(NULL, 0, 0, 0) if b is None else operand(sides)
    job.k = job.n if b is None else 1 if ndim == 1 else cnp.PyArray_DIM(sides, ndim - 1)
    cdef npy_intp shape[3]
    shape[:] = count, job.n, job.k
    cdef ndarray x = empty(axes + min(ndim, 2), &shape[1 - axes], job.single)
    job.x = <char*>cnp.PyArray_DATA(x)

    cdef Report report
    cdef Py_ssize_t failed = solver(job, count, &report) if count * job.n * job.k else -1
    if failed >= 0 and (job.errors != FILL or report.outcome == NO_MEMORY):
        fail(report, batch, failed, a, job.form, job.transpose, b)

    if layout is not None:
        x = layout.unfold(x)
    elif len(batch) > 1:
        x = x.reshape(batch + (job.n, job.n))
    return x if failed < 0 else fill_failures(x, b is not None and cnp.PyArray_NDIM(b) == 1)


cdef object solve_matrices(
    ndarray a, ndarray b, Form form, bint transpose, int errors, bint check
):
    cdef ndarray items = flattened(a)
    cdef Job job
    job.n = order_of(a)
    job.single = is_single(a)
    job.errors = errors
    job.transpose = transpose and form != CHOLESKY_FACTOR
    job.a = operand(items)
    job.form = form
    if job.transpose:
        job.a.row, job.a.column = job.a.column, job.a.row
        if form == LOWER or form == UPPER:
            job.form = UPPER if form == LOWER else LOWER
        elif form == UNIT_LOWER or form == UNIT_UPPER:
            job.form = UNIT_UPPER if form == UNIT_LOWER else UNIT_LOWER
    job.check = check and errors != IGNORE
    job.systems = NULL
    return solve_job(&job, solve_items, batch_of(a), a, b)


def solve_systems(a, b, str form, errors, bint transpose=False, bint check=True):
    """Solve with a, which has this form, or with aᵀ.

    `check=False` says that a triangle has passed the condition test before.
    """
    cdef ndarray matrices = as_square(a, "a"), sides = as_real(b, "b")
    cdef Form known = parse_form(form)
    if is_single(matrices) and not is_single(sides):
        if known == CHOLESKY_FACTOR:
            # Widening a factor would hide its rounding errors from the condition test.
            sides, scale = narrow(sides)
            return scale * solve_systems(matrices, sides, form, errors, transpose, check)
        with np.errstate(invalid="ignore"):  # a triangle that is not read may hold anything
            matrices = as_square(matrices.astype(np.float64), "a")
    elif is_single(sides) and not is_single(matrices):
        sides = sides.astype(np.float64)
    return solve_matrices(matrices, sides, known, transpose, parse_errors(errors), check)


def invert(a, str form, errors):
    return solve_matrices(
        as_square(a, "a"), None, parse_form(form), False, parse_errors(errors), True
    )
