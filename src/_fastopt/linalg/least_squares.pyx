"""The x of least norm among those that minimise ‖W^½(Ax − b)‖.

For a tall A of clearly full rank it is R⁻¹Qᵀb. Wide and deficient matrices have their own modules.
"""

from libc.math cimport INFINITY, sqrt

from _fastopt.kernels.residuals cimport System
from _fastopt.linalg.deficient cimport solve_deficient
from _fastopt.linalg.normal cimport summarise_by_gram
from _fastopt.linalg.problem cimport (
    FEW_COLUMNS, MARGIN, NOT_FINITE, SOLVED, UNSETTLED, Reduced, allocate_reduced, needs_refining,
    normalize, reduce, unscaled, whole_basis, write_core,
)
from _fastopt.linalg.rank cimport largest_singular_value
from _fastopt.linalg.refinement cimport Basis, refine_columns
from _fastopt.linalg.triangular cimport substitute_columns
from _fastopt.linalg.wide cimport solve_wide
from _fastopt.memory cimport allocate, release

# Up to here, κ²ε is well below the rounding of a float32 result.
cdef double LARGEST_GRAM_CONDITION = 1e3


cdef int solve_tall(
    Problem* problem, const Reduced* reduced, const Basis* basis, double rss_floor
) except -1 nogil:
    """A residual sum below `rss_floor` times ‖b‖² is measured again."""
    cdef Py_ssize_t n = reduced.system.n, k = reduced.system.k, step = reduced.step, count = 0, j, c
    cdef double* solutions = reduced.summary + n
    cdef double* rss = solutions + n * step
    substitute_columns(n, k, basis.r, step, 1, False, False, solutions, step)
    cdef double* twofold = <double*>allocate((2.0 * n + 1) * k, 8)
    cdef Py_ssize_t* rough = <Py_ssize_t*>(twofold + 2 * n * k)
    cdef double* x
    cdef double size
    for c in range(k):
        x, size = twofold + 2 * n * c, reduced.norms[n + c]
        for j in range(n):
            x[j] = solutions[j * step + c]
        if needs_refining(problem, basis, x, size, rss[c]) or rss[c] < rss_floor * size * size:
            rough[count] = c
            count += 1
        for j in range(n):
            x[j] /= reduced.norms[j]
    try:
        refine_columns(basis, count, rough, twofold, rss)
        for c in range(k):
            for j in range(n):
                problem.x[j * problem.x_step + c] = unscaled(reduced, twofold[2 * n * c + j], j, c)
            size = reduced.scales[n + c]
            problem.rss[c] = rss[c] / size / size if problem.system.m > n else 0
    finally:
        release(twofold)
    problem.rank = n
    return SOLVED


cdef bint suits_gram(const Problem* problem) noexcept nogil:
    """With few columns, reading the data is the cost, and a failed attempt would double it."""
    cdef const System* system = &problem.system
    cdef bint is_large = system.n >= 32 and system.m >= max(4 * system.n, 1024)
    return system.a.single and system.b.single and is_large and system.k <= FEW_COLUMNS


cdef int solve_by_gram(Problem* problem, Reduced* reduced) except -1 nogil:
    """Return whether the normal equations were accurate enough."""
    cdef Py_ssize_t j
    if not summarise_by_gram(&reduced.system, reduced.summary, reduced.norms):
        return False
    for j in range(reduced.step):
        reduced.scales[j] = 1
    normalize(reduced)
    cdef Basis basis = whole_basis(reduced, NULL)
    cdef double rank_limit = 1 / (MARGIN * problem.rcond * sqrt(basis.size))
    if not basis.condition < min(LARGEST_GRAM_CONDITION, rank_limit):
        return False
    write_core(reduced, NULL, problem.core)
    solve_tall(problem, reduced, &basis, 1e-6)
    return True


cdef int solve_problem(Problem* problem) except -1 nogil:
    cdef Py_ssize_t m = problem.system.m, n = problem.system.n
    cdef int outcome = solve_wide(problem) if m < n else UNSETTLED
    if outcome != UNSETTLED:
        return outcome

    cdef double doubt = INFINITY, largest
    cdef Reduced reduced
    cdef Basis basis
    allocate_reduced(&reduced, problem.system)
    try:
        if suits_gram(problem) and solve_by_gram(problem, &reduced):
            return SOLVED
        if not reduce(&reduced):
            return NOT_FINITE
        if m >= n:
            write_core(&reduced, NULL, problem.core)
            basis = whole_basis(&reduced, problem.remote)
            doubt = MARGIN * problem.rcond * basis.condition
        if doubt * sqrt(n) < 1:
            return solve_tall(problem, &reduced, &basis, 0)
        largest = largest_singular_value(
            reduced.rows, n, reduced.summary, reduced.step, reduced.work
        )
        if doubt * largest < 1:
            return solve_tall(problem, &reduced, &basis, 0)
        return solve_deficient(problem, &reduced, largest)
    finally:
        release(reduced.summary)
