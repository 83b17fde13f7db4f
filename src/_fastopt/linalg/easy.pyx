"""Solves that need no elimination: x = b / d, x[p] = b, and x = Qᵀb."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, sqrt
from libc.string cimport memset
from numpy cimport ndarray, npy_intp

from _fastopt.arrays cimport as_double, as_real, require_finite
from _fastopt.forms cimport DIAGONAL, ORTHOGONAL, PERMUTATION
from _fastopt.kernels.probe cimport probe_entry
from _fastopt.kernels.substitution cimport divide_rows, subtract_pair
from _fastopt.kernels.vector cimport add_scaled, all_finite, max_abs
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back
from _fastopt.linalg.call cimport FILL, batch_of, count_of, is_single, parse_errors, parse_form
from _fastopt.linalg.items cimport item_of
from _fastopt.linalg.outcome cimport BAD_SOLUTION, Report
from _fastopt.linalg.product cimport multiply
from _fastopt.linalg.solve cimport Job, solve_job
from _fastopt.linalg.system cimport Matrix
from _fastopt.real cimport real

from _fastopt.linalg.broadcast import locate

cnp.import_array()


cdef enum:
    GIL_LIMIT = 16384  # for fewer entries, releasing the GIL costs more than it gives


cdef inline void permute(
    Py_ssize_t n, Py_ssize_t k, const npy_intp* p, bint transpose, Matrix b, real* x
) noexcept nogil:
    cdef const real* sides = <const real*>b.data
    cdef Py_ssize_t i, j, source, target
    for i in range(n):
        source, target = p[i] if transpose else i, i if transpose else p[i]
        if k == 1:
            x[target] = sides[source * b.row]
        else:
            for j in range(k):
                x[target * k + j] = sides[source * b.row + j * b.column]


cdef inline int rotate(
    Py_ssize_t n, Py_ssize_t k, const real* q, bint transpose, Matrix b, real* x
) except -1 nogil:
    """X = QᵀB, or with `transpose` QB."""
    cdef const real* sides = <const real*>b.data
    cdef Py_ssize_t row = n if transpose else 1, column = 1 if transpose else n, i, j, inner
    cdef real total
    if n * n * k < 200:
        for j in range(k):
            for i in range(n):
                total = 0
                for inner in range(n):
                    total += q[i * row + inner * column] * sides[inner * b.row + j * b.column]
                x[i * k + j] = total
        return 0

    memset(x, 0, n * k * sizeof(real))
    if k > 1 or b.row != 1:
        return multiply(n, k, n, <real>1, q, row, column, sides, b.row, b.column, x, k)
    subtract_pair(n, n, q, row, column, sides, <real*>NULL, x, <real*>NULL)
    for i in range(n):
        x[i] = 0 - x[i]
    return 0


cdef Py_ssize_t solve_typed(Job* job, Py_ssize_t count, real* x) except -2 nogil:
    cdef const real* held = <const real*>job.a.data
    cdef Py_ssize_t n = job.n, k = job.k, size = n * k, item
    cdef Matrix b

    # Diagonals end to end are one longer diagonal.
    cdef bint joined = job.form == DIAGONAL and job.b.item == n * job.b.row
    for item in range(1 if joined else count):
        b = item_of(job.b, item, sizeof(real))
        if job.form == DIAGONAL:
            divide_rows(
                count * n if joined else n, k, held + item * n,
                <const real*>b.data, b.row, b.column, x + item * size,
            )
        elif job.form == PERMUTATION:
            permute(n, k, <npy_intp*>held + item * n, job.transpose, b, x + item * size)
        else:
            rotate(n, k, held + item * n * n, job.transpose, b, x + item * size)

    if all_finite(count * size, x):
        return -1
    item = 0
    while all_finite(size, x + item * size):
        item += 1
    return item


cdef Py_ssize_t solve_all(Job* job, Py_ssize_t count) except -2 nogil:
    if job.single:
        return solve_typed(job, count, <float*>job.x)
    return solve_typed(job, count, <double*>job.x)


cdef Py_ssize_t run_easy(Job* job, Py_ssize_t count, Report* report) except -2:
    cdef Py_ssize_t failed
    report.outcome = BAD_SOLUTION
    if count * job.n * job.k * (job.n if job.form == ORTHOGONAL else 1) < GIL_LIMIT:
        return solve_all(job, count)
    with nogil:
        failed = solve_all(job, count)
    return failed


def solve_easy(ndarray held, str form, b, bint transpose, errors):
    """Solve with d, p or q, which is in C order."""
    cdef ndarray sides = as_real(b, "b")
    cdef Job job
    job.form = parse_form(form)
    if job.form != PERMUTATION and is_single(held) != is_single(sides):
        held, sides = as_double(held, "a"), as_double(sides, "b")
    cdef int axes = cnp.PyArray_NDIM(held) - 1 - (job.form == ORTHOGONAL)
    job.n = cnp.PyArray_DIM(held, axes)
    job.single = is_single(sides)
    job.errors = parse_errors(errors)
    job.transpose = transpose
    job.a.data = <char*>cnp.PyArray_DATA(held)
    return solve_job(&job, run_easy, (<object>held).shape[:axes] if axes else (), None, sides)


cdef double orthogonality_gap(Py_ssize_t n, const real* q, real* work) except? -1 nogil:
    """The largest entry of QᵀQv − v, for two fixed pseudo-random v."""
    cdef real* turned = work + 2 * n
    cdef real* back = work + 3 * n
    cdef Py_ssize_t i
    for i in range(2 * n):
        work[i] = probe_entry(i)
    for i in range(2):
        rotate(n, 1, q, True, Matrix(work + i * n, 1, 1), turned)
        rotate(n, 1, q, False, Matrix(turned, 1, 1), back + i * n)
    add_scaled(2 * n, <real>-1, work, back)
    return max_abs(2 * n, back)


cdef int check_typed(ndarray matrices, int errors, real* q) except -1:
    cdef char room[ROOM]
    cdef Py_ssize_t n = cnp.PyArray_DIM(matrices, cnp.PyArray_NDIM(matrices) - 1), item, i
    cdef double gap, tolerance = (6.4e-6 if real is float else 1.8e-12) * (1 + sqrt(n))  # ε^¾
    cdef real* work = <real*>borrow(room, 5 * n * sizeof(real))
    try:
        for item in range(count_of(matrices, 2)):
            gap = orthogonality_gap(n, q + item * n * n, work)
            if gap <= tolerance:
                continue
            if errors != FILL:
                require_finite(matrices, "q")
                raise ValueError(
                    f"{locate('q', batch_of(matrices), item)} is not orthogonal: q.T @ q differs "
                    f"from the identity by about {np.nan_to_num(gap, nan=np.inf):.1g}. Use LU or "
                    "solve for a general matrix."
                )
            for i in range(n * n):
                q[item * n * n + i] = NAN
    finally:
        give_back(room, work)
    return 0


def check_orthogonal(ndarray q, errors):
    """Raise for an item of q, in C order, that is not orthogonal, or else fill it with NaN."""
    if is_single(q):
        check_typed(q, parse_errors(errors), <float*>cnp.PyArray_DATA(q))
    else:
        check_typed(q, parse_errors(errors), <double*>cnp.PyArray_DATA(q))
