"""The x of least norm among those that minimise ‖W^½(Ax − b)‖.

QR of A settles a tall matrix of full rank, and QR of Aᵀ a wide one. Otherwise a basis among the
columns turns the solutions into those of a wide system of full rank, x_basic + N·x_free = y.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, fabs, frexp, ilogb, ldexp, sqrt
from libc.string cimport memset

from _fastopt.kernels.groups cimport Steps, View, entry_at
from _fastopt.kernels.vector cimport add_scaled, dot, norm
from _fastopt.linalg.rank cimport (
    Table, exchange_columns, factor_pivoted, largest_singular_value, truncate,
)
from _fastopt.linalg.reduction cimport summarise
from _fastopt.linalg.refinement cimport Basis, estimate_condition, refine, solve_transposed
from _fastopt.linalg.triangular cimport substitute, substitute_columns
from _fastopt.memory cimport allocate, release

# The estimates of singular values are seldom off by a factor of 2.
cdef double MARGIN = 8

# Up to this many products, refinement costs less than the call, and the last bit is worth having.
cdef Py_ssize_t ALWAYS_REFINED = 4096
cdef Py_ssize_t FEW_COLUMNS = 4

# Refining a dependency among the columns takes a pass over the data, so only a few are, or as many
# as this many products allow.
cdef Py_ssize_t FEW_DEPENDENCIES = 32
cdef double DEPENDENCY_PRODUCTS = 1e8

# x = Aᵀy loses κ² of twofold precision. Beyond this, as with uneven units, a basis does better.
cdef double LARGEST_WIDE_CONDITION = 1e8

# A system's summary, with the matrix's columns divided by their norms.
cdef struct Reduced:
    System system
    double* summary
    Py_ssize_t rows
    Py_ssize_t step
    double* norms
    double* scales
    double* work  # 2n doubles


cdef int allocate_reduced(Reduced* reduced, System system) except -1 nogil:
    cdef Py_ssize_t rows = min(system.m, system.n), step = system.n + system.k
    cdef double* summary = <double*>allocate((rows + 5.0) * step, 8)
    cdef double* norms = summary + (rows + 1) * step
    reduced[0] = Reduced(system, summary, rows, step, norms, norms + step, norms + 2 * step)
    return 0


cdef int reduce(Reduced* reduced) except -1 nogil:
    """Return 0 if the data are not finite."""
    cdef Py_ssize_t n = reduced.system.n, i, j
    if not summarise(&reduced.system, reduced.summary, reduced.norms, reduced.scales):
        return 0
    for j in range(n):
        if reduced.norms[j] == 0:
            reduced.norms[j] = 1
        reduced.work[j] = 1 / reduced.norms[j]
    for i in range(reduced.rows):
        for j in range(i, n):
            reduced.summary[i * reduced.step + j] *= reduced.work[j]
    return 1


cdef Basis whole_basis(const Reduced* reduced, void* remote) noexcept nogil:
    cdef Basis basis = Basis(
        &reduced.system, remote, reduced.rows, reduced.summary, reduced.step, 1, NULL,
        reduced.norms, 0,
    )
    estimate_condition(&basis, reduced.work)
    return basis


cdef void write_core(const Reduced* reduced, const double* weights, double* core) noexcept nogil:
    cdef Py_ssize_t n = reduced.rows, i, j
    for j in range(n if core != NULL else 0):
        reduced.work[j] = reduced.norms[j] / reduced.scales[j]
        reduced.work[j] *= sqrt(weights[j]) if weights != NULL else 1
    for i in range(n if core != NULL else 0):
        for j in range(n):
            core[i * n + j] = reduced.summary[i * reduced.step + j] * reduced.work[j]


cdef bint needs_refining(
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


cdef inline double unscaled(const Reduced* reduced, double x, Py_ssize_t j, Py_ssize_t c) noexcept nogil:
    """An entry of x in the caller's units. The ratio of two scales may be out of range."""
    if reduced.system.scales == NULL:
        return x
    return ldexp(x, ilogb(reduced.scales[j]) - ilogb(reduced.scales[reduced.system.n + c]))


cdef int solve_tall(Problem* problem, const Reduced* reduced, const Basis* basis) except -1 nogil:
    cdef Py_ssize_t n = reduced.system.n, k = reduced.system.k, step = reduced.step, j, c
    cdef double* solutions = reduced.summary + n
    cdef double* x = reduced.work
    cdef double rss
    cdef bint is_rough
    substitute_columns(n, k, basis.r, step, 1, False, False, solutions, step)
    for c in range(k):
        rss = solutions[n * step + c]
        for j in range(n):
            x[j] = solutions[j * step + c]
        is_rough = needs_refining(problem, basis, x, reduced.norms[n + c], rss)
        for j in range(n):
            x[j] /= reduced.norms[j]
        if is_rough:
            rss = refine(basis, c, x)
        for j in range(n):
            problem.x[j * problem.x_step + c] = unscaled(reduced, x[j], j, c)
        problem.rss[c] = rss / reduced.scales[n + c] / reduced.scales[n + c] if problem.system.m > n else 0
    problem.rank = n
    return SOLVED


cdef int solve_wide(Problem* problem) except -1 nogil:
    """Solve if the rows are clearly independent, when the weights do not matter."""
    cdef const System* system = &problem.system
    cdef Py_ssize_t m = system.m, n = system.n, i
    cdef View transposed = system.a
    transposed.steps = Steps(0, system.a.steps.column, system.a.steps.row)
    cdef double least = INFINITY
    cdef Reduced reduced
    cdef Basis basis
    allocate_reduced(&reduced, System(n, m, 0, transposed, transposed, NULL, NULL))
    try:
        if not reduce(&reduced):
            return NOT_FINITE
        write_core(&reduced, system.weights, problem.core)
        basis = whole_basis(&reduced, NULL)

        # On unit columns, σ₁ ≤ √n and σₘ ≥ (the shortest row) / (condition · ‖A‖).
        for i in range(m):
            reduced.work[i] = reduced.norms[i] / reduced.scales[i]
            reduced.work[i] *= sqrt(system.weights[i]) if system.weights != NULL else 1
            least = min(least, reduced.work[i])
        least /= basis.condition * norm(m, <const double*>reduced.work) * sqrt(n)
        if not least > MARGIN * problem.rcond or basis.condition > LARGEST_WIDE_CONDITION:
            return UNSETTLED
        problem.rank = m
        return interpolate(problem, &reduced, &basis)
    finally:
        release(reduced.summary)


cdef int interpolate(Problem* problem, const Reduced* reduced, const Basis* basis) except -1 nogil:
    cdef Py_ssize_t m = problem.system.m, n = problem.system.n, i, j, c
    cdef double* b = reduced.work
    cdef double* x = <double*>allocate(n, 8)
    cdef double largest
    cdef int exponent
    try:
        for c in range(problem.system.k):
            largest = 0
            for i in range(m):
                b[i] = entry_at(problem.system.b, i, c) * reduced.scales[i]
                largest = max(largest, fabs(b[i]))
                if b[i] - b[i] != 0:
                    return NOT_FINITE
            frexp(largest, &exponent)
            exponent = min(max(exponent, -1000), 1000)
            largest = ldexp(1, exponent)
            for i in range(m):
                b[i] /= largest
            solve_transposed(basis, b, x)
            for j in range(n):
                problem.x[j * problem.x_step + c] = x[j] * largest
            problem.rss[c] = 0
    finally:
        release(x)
    return SOLVED


cdef double choose_basis(
    const Reduced* reduced, Table* table, Basis* basis, double floor
) except -1 nogil:
    cdef Py_ssize_t i, j
    for j in range(reduced.step):
        table.order[j] = j
        for i in range(table.rows):
            table.data[j * table.rows + i] = reduced.summary[i * reduced.step + j]
    cdef double remainder = factor_pivoted(table, floor)
    basis.size = table.rank
    estimate_condition(basis, reduced.work)
    return remainder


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
    cdef bint refine_dependencies = n - rank <= affordable and basis.condition > MARGIN
    for j in range(rank, n + table.k):
        column = table.data + j * table.rows
        rss = dot(table.rows - rank, <const double*>column + rank, <const double*>column + rank)
        rss += reduced.summary[table.rows * reduced.step + j]
        substitute(rank, basis.r, 1, table.rows, False, False, column)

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
        System(rank, n, k, matrix, targets, NULL, NULL), NULL, 0, 0, 0, False, x, k, x + n * k, 0, NULL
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
            for j in range(n):
                problem.x[table.order[j] * problem.x_step + c] = column[j] if j < rank else x[j * k + c]
    finally:
        release(x)
    return SOLVED


cdef int solve_deficient(Problem* problem, const Reduced* reduced, double largest) except -1 nogil:
    cdef Py_ssize_t n = reduced.system.n, k = reduced.system.k, rows = reduced.rows
    cdef double* data = <double*>allocate((rows + 1.0) * (n + k), 8)
    cdef Table table = Table(rows, n, k, data, <Py_ssize_t*>(data + rows * (n + k)), rows)
    cdef Basis basis = Basis(
        &reduced.system, problem.remote, 0, data, 1, rows, table.order, reduced.norms, 0
    )
    cdef double floor = problem.rcond * largest
    cdef bint refinable = True
    try:
        if (
            choose_basis(reduced, &table, &basis, floor) > problem.noise * largest
            or not MARGIN * floor * basis.condition < 1
        ):
            if not problem.may_use_python:
                return UNSETTLED
            table.rank = truncate(rows, n, k, reduced.summary, problem.rcond)
            choose_basis(reduced, &table, &basis, 0)
            refinable = table.rank == n
        problem.rank = table.rank
        express_in_basis(problem, reduced, &table, &basis, refinable)
        return shorten(problem, reduced, &table)
    finally:
        release(data)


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
        if not reduce(&reduced):
            return NOT_FINITE
        if m >= n:
            write_core(&reduced, NULL, problem.core)
            basis = whole_basis(&reduced, problem.remote)
            doubt = MARGIN * problem.rcond * basis.condition
        if doubt * sqrt(n) < 1:
            return solve_tall(problem, &reduced, &basis)
        largest = largest_singular_value(reduced.rows, n, reduced.summary, reduced.step, reduced.work)
        if doubt * largest < 1:
            return solve_tall(problem, &reduced, &basis)
        return solve_deficient(problem, &reduced, largest)
    finally:
        release(reduced.summary)
