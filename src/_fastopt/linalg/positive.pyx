"""The Cholesky factor of each matrix of a stack, as `triangles` holds it."""

cimport numpy as cnp
from libc.math cimport NAN
from numpy cimport ndarray

from _fastopt.arrays cimport empty
from _fastopt.forms cimport POSITIVE, POSITIVE_LOWER, Form
from _fastopt.kernels.groups cimport Steps
from _fastopt.kernels.lanes cimport cholesky_lanes
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back
from _fastopt.linalg.call cimport (
    FILL, as_square, batch_of, fail, flattened, is_single, parse_errors,
)
from _fastopt.linalg.decompose cimport factor_positive
from _fastopt.linalg.items cimport item_of, run_items
from _fastopt.linalg.outcome cimport FINE, NO_MEMORY, Report
from _fastopt.linalg.stack cimport Operand, operand
from _fastopt.linalg.system cimport System, open_system, system_bytes
from _fastopt.linalg.triangles cimport clear_triangle
from _fastopt.real cimport real

cnp.import_array()


cdef struct Job:
    Py_ssize_t n
    Operand a
    Form form
    void* l
    bint single
    bint clear  # whether to put zeros above the diagonal now


cdef int factor_typed(Job* job, Py_ssize_t item, real* l, Report* report) except -1 nogil:
    cdef char room[ROOM]
    cdef System s
    cdef Py_ssize_t n = job.n, i
    cdef void* storage = borrow(room, system_bytes(n, sizeof(real), False))
    open_system(&s, n, sizeof(real), False, storage)
    s.a = item_of(job.a, item, sizeof(real))
    s.form = job.form
    try:
        factor_positive(&s, l, n)
    finally:
        give_back(room, storage)
    report[0] = s.report
    if report.outcome != FINE:
        for i in range(n * n):
            l[i] = NAN
    elif job.clear:
        clear_triangle(n, True, l)
    return 0


cdef int factor_item(void* context, Py_ssize_t item, Report* report) except -1 nogil:
    cdef Job* job = <Job*>context
    if job.single:
        return factor_typed(job, item, <float*>job.l + item * job.n * job.n, report)
    return factor_typed(job, item, <double*>job.l + item * job.n * job.n, report)


cdef Py_ssize_t factor_in_lanes(
    Job* job, Py_ssize_t first, Py_ssize_t count, real* l, unsigned char* doubtful, void* work
) noexcept nogil:
    return cholesky_lanes(
        job.form == POSITIVE, count, job.n, <const real*>item_of(job.a, first, sizeof(real)).data,
        Steps(job.a.item, job.a.row, job.a.column), l + first * job.n * job.n, doubtful, work,
    )


cdef Py_ssize_t factor_group(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* doubtful, void* work
) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        return factor_in_lanes(job, first, count, <float*>job.l, doubtful, work)
    return factor_in_lanes(job, first, count, <double*>job.l, doubtful, work)


def factor_cholesky(a, lower, errors):
    cdef ndarray matrices = as_square(a, "a"), items = flattened(matrices)
    cdef int mode = parse_errors(errors), ndim = cnp.PyArray_NDIM(matrices)
    cdef bint transpose = lower is not None and not lower
    cdef ndarray factor = empty(ndim, cnp.PyArray_DIMS(matrices), is_single(matrices))
    cdef Job job = Job(
        cnp.PyArray_DIM(factor, ndim - 1), operand(items),
        POSITIVE if lower is None else POSITIVE_LOWER,
        cnp.PyArray_DATA(factor), is_single(factor), ndim > 2,
    )
    if transpose:
        job.a.row, job.a.column = job.a.column, job.a.row
    if job.n == 0:
        return factor

    cdef Report report
    cdef Py_ssize_t count = 1 if ndim == 2 else cnp.PyArray_DIM(items, 0)
    cdef Py_ssize_t failed = run_items(count, job.n, 0, factor_group, factor_item, &job, &report)
    if failed >= 0 and (mode != FILL or report.outcome == NO_MEMORY):
        fail(report, batch_of(matrices), failed, matrices, job.form, transpose, None)
    return factor
