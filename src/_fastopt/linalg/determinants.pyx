"""The determinants of a stack of small matrices, without keeping their factors."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from numpy cimport ndarray

from _fastopt.arrays cimport empty
from _fastopt.kernels.groups cimport Steps
from _fastopt.kernels.lanes cimport determinant_lanes
from _fastopt.linalg.call cimport flattened, is_single
from _fastopt.linalg.items cimport Group, item_of, run_items
from _fastopt.linalg.outcome cimport SINGULAR, Report
from _fastopt.linalg.stack cimport Operand, operand
from _fastopt.real cimport real

from _fastopt.linalg.parts import part_of
from _fastopt.linalg.pivoted import decompose_systems

cnp.import_array()


cdef struct Job:
    Py_ssize_t n
    Operand a
    bint single
    void* signs
    void* logarithms


cdef Py_ssize_t run_lanes(
    Job* job, Py_ssize_t first, Py_ssize_t count, real* signs, unsigned char* doubtful, void* work
) noexcept nogil:
    return determinant_lanes(
        count, job.n, <const real*>item_of(job.a, first, sizeof(real)).data,
        Steps(job.a.item, job.a.row, job.a.column), signs + first, <real*>job.logarithms + first,
        doubtful, work,
    )


cdef Py_ssize_t run_group(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* doubtful, void* work
) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        return run_lanes(job, first, count, <float*>job.signs, doubtful, work)
    return run_lanes(job, first, count, <double*>job.signs, doubtful, work)


cdef int set_aside(void* context, Py_ssize_t item, Report* report) except -1 nogil:
    cdef Job* job = <Job*>context
    if job.single:
        (<float*>job.signs)[item] = NAN
    else:
        (<double*>job.signs)[item] = NAN
    report[0] = Report(SINGULAR, 0, 0)
    return 0


def stack_slogdet(ndarray a):
    """The signs and the logarithms for a stack from `as_square`. Non-finite items give NaN."""
    cdef ndarray items = flattened(a)
    cdef ndarray signs = empty(a.ndim - 2, a.shape, is_single(a))
    cdef ndarray logarithms = empty(a.ndim - 2, a.shape, is_single(a))
    cdef Job job = Job(
        items.shape[1], operand(items), is_single(a), cnp.PyArray_DATA(signs),
        cnp.PyArray_DATA(logarithms),
    )
    cdef Report report
    cdef Group group = run_group
    if run_items(items.shape[0], job.n, 0, group if job.n else NULL, set_aside, &job, &report) >= 0:
        rest = np.isnan(signs)
        both = part_of(decompose_systems(a[rest], "general", False, "nan"), "sign and logarithm")
        signs[rest], logarithms[rest] = both.T
    return signs, logarithms
