"""A least-squares problem, and the steps that its tall, wide and deficient solvers share."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, ilogb, ldexp, sqrt

from _fastopt.kernels.residuals cimport System
from _fastopt.kernels.vector cimport norm
from _fastopt.linalg.reduction cimport summarise
from _fastopt.linalg.refinement cimport Basis, estimate_condition
from _fastopt.memory cimport allocate

cdef enum:
    MARGIN = 8  # Estimates of singular values are seldom off by a factor of 2.
    ALWAYS_REFINED = 4096  # Up to this many products, refinement costs less than the call.
    FEW_COLUMNS = 4  # Up to this many right-hand sides are best taken one at a time.

cdef enum Outcome:
    SOLVED = 0
    UNSETTLED = 1  # it needs the singular values, and so Python
    NOT_FINITE = 2

cdef struct Problem:
    System system
    void* remote  # see Basis
    double rcond  # singular values on unit columns count above this share of the largest
    double noise  # the share that rounding alone can explain
    double accuracy  # the relative error in x that is not worth refining away
    bint may_use_python

    double* x  # n × k
    Py_ssize_t x_step
    double* rss  # k
    Py_ssize_t rank
    double* core  # if not NULL, receives a square of order min(m, n) with W^½A's singular values

# A system's summary, with the matrix's columns divided by their norms.
cdef struct Reduced:
    System system
    double* summary
    Py_ssize_t rows
    Py_ssize_t step
    double* norms
    double* scales
    double* work  # 2(n + k) doubles


cdef inline int allocate_reduced(Reduced* reduced, System system) except -1 nogil:
    cdef Py_ssize_t rows = min(system.m, system.n), step = system.n + system.k
    cdef double* summary = <double*>allocate((rows + 5.0) * step, 8)
    cdef double* norms = summary + (rows + 1) * step
    reduced[0] = Reduced(system, summary, rows, step, norms, norms + step, norms + 2 * step)
    return 0


cdef inline int reduce(Reduced* reduced) except -1 nogil:
    """Return 0 if the data are not finite."""
    if not summarise(&reduced.system, reduced.summary, reduced.norms, reduced.scales):
        return 0
    normalize(reduced)
    return 1


cdef inline void normalize(Reduced* reduced) noexcept nogil:
    cdef Py_ssize_t n = reduced.system.n, i, j
    for j in range(n):
        if reduced.norms[j] == 0:
            reduced.norms[j] = 1
        reduced.work[j] = 1 / reduced.norms[j]
    for i in range(reduced.rows):
        for j in range(i, n):
            reduced.summary[i * reduced.step + j] *= reduced.work[j]


cdef inline Basis whole_basis(const Reduced* reduced, void* remote) noexcept nogil:
    cdef Basis basis = Basis(
        &reduced.system, remote, reduced.rows, reduced.summary, reduced.step, 1, NULL,
        reduced.norms, 0,
    )
    estimate_condition(&basis, reduced.work)
    return basis


cdef inline void write_core(
    const Reduced* reduced, const double* weights, double* core
) noexcept nogil:
    cdef Py_ssize_t n = reduced.rows, i, j
    for j in range(n if core != NULL else 0):
        reduced.work[j] = reduced.norms[j] / reduced.scales[j]
        reduced.work[j] *= sqrt(weights[j]) if weights != NULL else 1
    for i in range(n if core != NULL else 0):
        for j in range(n):
            core[i * n + j] = reduced.summary[i * reduced.step + j] * reduced.work[j]


cdef inline bint needs_refining(
    const Problem* problem, const Basis* basis, const double* x, double b_norm, double rss
) noexcept nogil:
    """By Wedin's bound, an x on unit columns is off by about εκ(‖b‖ + ‖x‖ + κ‖r‖)."""
    cdef const System* system = &problem.system
    cdef double condition = basis.condition, length = norm(basis.size, x)
    if condition * DBL_EPSILON > 0.05 or length == 0:
        return False
    if <double>system.m * system.n * system.k <= ALWAYS_REFINED and problem.remote == NULL:
        return True

    # With few right-hand sides, it is cheap to care for the small entries of x as well.
    cdef double size = length
    cdef Py_ssize_t j
    for j in range(basis.size if system.k <= FEW_COLUMNS else 0):
        size = min(size, 16 * fabs(x[j]))
    cdef double error = DBL_EPSILON * condition * (b_norm + length + condition * sqrt(rss))
    return condition > MARGIN and error > problem.accuracy * size


cdef inline double unscaled(
    const Reduced* reduced, double x, Py_ssize_t j, Py_ssize_t c
) noexcept nogil:
    """An entry of x in the caller's units. The ratio of two scales may be out of range."""
    if reduced.system.scales == NULL:
        return x
    return ldexp(x, ilogb(reduced.scales[j]) - ilogb(reduced.scales[reduced.system.n + c]))
