"""A basis among the columns makes the least-squares solutions those of x_basic + N·x_free = y.

That is a wide system of full rank, so its solution of least norm is easy to find. The basis is
chosen on unit columns, and only this last step is in the caller's units.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from _fastopt.kernels.groups cimport Steps, View
from _fastopt.kernels.residuals cimport System
from _fastopt.kernels.vector cimport add_scaled, dot, norm
from _fastopt.linalg.problem cimport (
    MARGIN, NOT_FINITE, SOLVED, UNSETTLED, needs_refining, unscaled,
)
from _fastopt.linalg.rank cimport Table, exchange_columns, factor_pivoted
from _fastopt.linalg.refinement cimport Basis, estimate_condition, refine
from _fastopt.linalg.triangular cimport substitute
from _fastopt.linalg.truncation cimport truncate
from _fastopt.linalg.wide cimport solve_wide
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport poll_interrupt

# Refining a dependency among the columns takes a pass over the data, so only a few are, or as many
# as this many products allow.
cdef Py_ssize_t FEW_DEPENDENCIES = 32
cdef double DEPENDENCY_PRODUCTS = 1e8

# Beyond a gap of this ratio and a rank of this size, iteration is quicker than an SVD.
cdef double WIDE_GAP = 0.01
cdef Py_ssize_t SMALL_SVD = 16


cdef double choose_basis(
    const Reduced* reduced, Table* table, Basis* basis, Py_ssize_t most, double floor
) except -1 nogil:
    cdef Py_ssize_t i, j
    for j in range(reduced.step):
        table.order[j] = j
        for i in range(table.rows):
            table.data[j * table.rows + i] = reduced.summary[i * reduced.step + j]
    table.rank = 0
    cdef double remainder = factor_pivoted(table, most, floor, reduced.work)
    basis.size = table.rank
    estimate_condition(basis, reduced.work)
    return remainder


cdef double size_ratio(const Reduced* reduced) noexcept nogil:
    """The longest column over the shortest, by which the caller's units magnify errors."""
    cdef double least = INFINITY, most = 0
    cdef Py_ssize_t j
    for j in range(reduced.system.n):
        least = min(least, reduced.norms[j] / reduced.scales[j])
        most = max(most, reduced.norms[j] / reduced.scales[j])
    return most / least


cdef int express_in_basis(
    Problem* problem, const Reduced* reduced, Table* table, const Basis* basis, bint refinable
) except -1 nogil:
    """Overwrite the free columns with N and the right-hand sides with Y, and set the residuals."""
    cdef Py_ssize_t n = table.n, rank = table.rank, i, j
    cdef double* x = reduced.work
    cdef double* column
    cdef double rss, length
    cdef bint is_rough
    cdef double affordable = max(FEW_DEPENDENCIES, DEPENDENCY_PRODUCTS / reduced.system.m / n)
    cdef double loss = DBL_EPSILON * basis.condition * size_ratio(reduced)
    cdef bint refine_dependencies = n - rank <= affordable and loss > 16 * problem.accuracy
    for j in range(rank, n + table.k):
        column = table.data + j * table.rows
        rss = dot(table.rows - rank, <const double*>column + rank, <const double*>column + rank)
        rss += reduced.summary[table.rows * reduced.step + j]
        substitute(rank, basis.r, 1, table.rows, False, False, column)
        if rank > 64:
            poll_interrupt()

        if j < n:
            is_rough = refine_dependencies and needs_refining(problem, basis, column, 1, rss)
        else:
            is_rough = needs_refining(problem, basis, column, reduced.norms[j], rss)
        if refinable and is_rough:
            memset(x, 0, n * sizeof(double))
            if j < n:
                x[table.order[j]] = -1 / reduced.norms[table.order[j]]
            for i in range(rank):
                x[table.order[i]] = column[i] / reduced.norms[table.order[i]]
            rss = refine(basis, max(j - n, -1), x)
            for i in range(rank):
                column[i] = x[table.order[i]] * reduced.norms[table.order[i]]

        if j >= n:
            problem.rss[j - n] = rss / reduced.scales[j] / reduced.scales[j]
            continue
        # A column that takes no part in a dependency must not lend it a share of its own units.
        length = norm(rank, <const double*>column)
        for i in range(rank):
            if fabs(column[i]) <= problem.noise * length:
                column[i] = 0
    return 0


cdef int shorten(Problem* problem, const Reduced* reduced, Table* table) except -1 nogil:
    """Write the solution of least norm in the caller's units."""
    cdef Py_ssize_t n = table.n, k = table.k, rank = table.rank, rows = table.rows, i, j, c
    cdef double* sizes = reduced.work
    cdef double* column
    for j in range(n):
        sizes[j] = min(reduced.norms[j] / reduced.scales[j], DBL_MAX)
    exchange_columns(table, sizes, problem.noise)
    for j in range(n + k):
        column = table.data + j * rows
        for i in range(rank):
            if j < rank:
                column[i] = i == j
            elif j < n:
                column[i] = column[i] * sizes[table.order[j]] / sizes[table.order[i]]
            else:
                column[i] = unscaled(
                    reduced, column[i] / reduced.norms[table.order[i]], table.order[i], j - n
                )

    cdef View matrix = View(<const char*>table.data, Steps(0, 1, rows), False)
    cdef View targets = View(<const char*>(table.data + n * rows), Steps(0, 1, rows), False)
    cdef double* x = <double*>allocate((n + 1.0) * k, 8)
    cdef Problem wide = Problem(
        system=System(rank, n, k, matrix, targets, NULL, NULL), remote=NULL, rcond=0, noise=0,
        accuracy=problem.accuracy, may_use_python=False, x=x, x_step=k, rss=x + n * k, rank=0,
        core=NULL,
    )
    try:
        memset(x, 0, n * k * sizeof(double))
        if 0 < rank < n and solve_wide(&wide) != SOLVED:
            return NOT_FINITE
        for c in range(k):
            # Taken from the equations, the basic entries keep the fit however they differ in size.
            column = table.data + (n + c) * rows
            for j in range(rank, n):
                add_scaled(rank, -x[j * k + c], <const double*>table.data + j * rows, column)
            for j in range(rank):
                x[j * k + c] = column[j]
            for j in range(n):
                problem.x[table.order[j] * problem.x_step + c] = x[j * k + c]
    finally:
        release(x)
    return SOLVED


cdef int solve_deficient(Problem* problem, const Reduced* reduced, double largest) except -1 nogil:
    cdef Py_ssize_t n = reduced.system.n, k = reduced.system.k, rows = reduced.rows, rank
    cdef double* data = <double*>allocate((rows + 1.0) * (n + k), 8)
    cdef Table table = Table(rows, n, k, data, <Py_ssize_t*>(data + rows * (n + k)), 0)
    cdef Basis basis = Basis(
        &reduced.system, problem.remote, 0, data, 1, rows, table.order, reduced.norms, 0
    )
    cdef double floor = problem.rcond * largest, remainder, gap
    cdef double rounding = min(4 * DBL_EPSILON * largest, floor / 16)
    cdef bint refinable = True, is_clear
    try:
        remainder = choose_basis(reduced, &table, &basis, rows, floor)
        is_clear = MARGIN * floor * basis.condition < 1
        if remainder > problem.noise * largest or not is_clear:
            if not problem.may_use_python:
                return UNSETTLED
            remainder *= sqrt(n - table.rank)  # now a bound on the next singular value
            gap = MARGIN * remainder * basis.condition
            if not (is_clear and remainder < floor and gap < WIDE_GAP and table.rank > SMALL_SVD):
                gap = 0
                factor_pivoted(&table, rows, rounding, reduced.work)
            rank = truncate(&table, gap, problem.rcond, reduced.summary)
            choose_basis(reduced, &table, &basis, rank, 0)
            refinable = table.rank == n
        problem.rank = table.rank
        express_in_basis(problem, reduced, &table, &basis, refinable)
        return shorten(problem, reduced, &table)
    finally:
        release(data)
