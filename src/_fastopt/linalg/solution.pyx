"""X = C·B⁻¹·R·b, refined where the system asks for it: x ← x + B⁻¹(Rb − Bx).

Refinement in working precision makes the error small in every entry of B and not only in its
norm (Skeel, 1980), and that measure does not depend on the scaling.
"""

from libc.math cimport isfinite
from libc.string cimport memcpy

from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.substitution cimport subtract_pair
from _fastopt.kernels.vector cimport add_scaled, all_finite, scale
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back
from _fastopt.linalg.strips cimport solve_strips
from _fastopt.linalg.system cimport solve_strip


cdef struct Job:
    const System* system
    bint transpose
    double shrink  # B is multiplied by this and X divided
    bint single


cdef inline void scale_rows(
    const Job* job, bint before, Py_ssize_t width, real* x, Py_ssize_t step
) noexcept nogil:
    cdef const System* s = job.system
    cdef const real* factors = <real*>(s.row_scale if before != job.transpose else s.column_scale)
    cdef Py_ssize_t i, j
    if before and job.shrink != 1:
        scale(s.n * step, <real>job.shrink, x, x)
    for i in range(s.n if s.scaled else 0):
        for j in range(width):
            x[i * step + j] *= factors[i]
    if not before and job.shrink != 1:
        scale(s.n * step, <real>(1 / job.shrink), x, x)


cdef void solve_refined(const Job* job, Py_ssize_t width, real* x, Py_ssize_t step) noexcept nogil:
    cdef const System* s = job.system
    cdef Py_ssize_t n = s.n, size = n * step
    cdef Py_ssize_t row = 1 if job.transpose else n, column = n if job.transpose else 1
    cdef real* spare = x + size
    cdef real* b = x + 2 * size
    cdef real* residual = x + 3 * size
    cdef int _
    scale_rows(job, True, width, x, step)
    if s.refinements:
        memcpy(b, x, size * sizeof(real))
    solve_strip(s, job.transpose, width, x, step, spare)
    for _ in range(s.refinements):
        memcpy(residual, b, size * sizeof(real))
        if step == 1:
            subtract_pair(n, n, <real*>s.kept, row, column, x, <real*>NULL, residual, <real*>NULL)
        else:
            add_product(n, width, n, <real>-1, <real*>s.kept, row, column, x, step, residual, step)
        solve_strip(s, job.transpose, width, residual, step, spare)
        add_scaled(size, <real>1, residual, x)
    scale_rows(job, False, width, x, step)


cdef void run_strip(void* context, Py_ssize_t width, void* strip, Py_ssize_t step) noexcept nogil:
    if (<Job*>context).single:
        solve_refined(<Job*>context, width, <float*>strip, step)
    else:
        solve_refined(<Job*>context, width, <double*>strip, step)


cdef int solve_once(Job* job, Py_ssize_t k, Matrix b, real* x) except -1 nogil:
    cdef const System* s = job.system
    cdef const real* sides = <const real*>b.data
    cdef int spares = 3 * (s.kept != NULL)
    if k != 1 or sides == NULL:
        return solve_strips(s.n, k, sides, b.row, b.column, x, k, spares, run_strip, job)

    cdef char room[ROOM]
    cdef real* column = <real*>borrow(room, (1 + spares) * s.n * sizeof(real))
    cdef Py_ssize_t i
    for i in range(s.n):
        column[i] = sides[i * b.row]
    solve_refined(job, 1, column, 1)
    memcpy(x, column, s.n * sizeof(real))
    give_back(room, column)
    return all_finite(s.n, x)


cdef int solve_columns(
    const System* s, bint transpose, Py_ssize_t k, Matrix b, real* x
) except -1 nogil:
    cdef Job job = Job(s, transpose, 1, real is float)
    cdef Py_ssize_t i, j
    if solve_once(&job, k, b, x):
        return True
    for i in range(0 if b.data == NULL else s.n):
        for j in range(k):
            if not isfinite((<const real*>b.data)[i * b.row + j * b.column]):
                return False

    # A partial sum can overflow on the way to a solution that does not.
    job.shrink = 2.0**-24 if real is float else 2.0**-64
    return solve_once(&job, k, b, x)
