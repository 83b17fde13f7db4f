"""The x of least norm with Ax = b is Aᵀ(RᵀR)⁻¹b, where R comes from the QR of Aᵀ."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, frexp, isfinite, ldexp, sqrt
from libc.string cimport memset

from _fastopt.kernels.groups cimport Steps, View, entry_at
from _fastopt.kernels.residuals cimport System
from _fastopt.kernels.vector cimport norm, scale
from _fastopt.linalg.problem cimport (
    FEW_COLUMNS, MARGIN, NOT_FINITE, SOLVED, UNSETTLED, Reduced, allocate_reduced, reduce,
    whole_basis, write_core,
)
from _fastopt.linalg.product cimport multiply
from _fastopt.linalg.refinement cimport Basis, solve_transposed
from _fastopt.linalg.triangular cimport substitute_columns
from _fastopt.memory cimport allocate, release

# x = Aᵀy loses κ² of twofold precision. Beyond this, as with uneven units, a basis does better.
cdef double LARGEST_CONDITION = 1e8


cdef int solve_wide(Problem* problem) except -1 nogil:
    """Independent rows are fitted exactly, whatever their weights."""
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
        if not least > MARGIN * problem.rcond or basis.condition > LARGEST_CONDITION:
            return UNSETTLED
        problem.rank = m
        if suits_products(problem, &basis):
            return interpolate_together(problem, &basis)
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
                if not isfinite(b[i]):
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


cdef bint suits_products(const Problem* problem, const Basis* basis) noexcept nogil:
    return (
        problem.system.k > FEW_COLUMNS
        and DBL_EPSILON * basis.condition < problem.accuracy / 4
        and basis.system.scales == NULL
        and not problem.system.a.single
        and has_moderate_columns(&problem.system)
    )


cdef bint has_moderate_columns(const System* system) noexcept nogil:
    cdef Py_ssize_t i, c
    cdef double size
    for c in range(system.k):
        size = 0
        for i in range(system.m):
            size += fabs(entry_at(system.b, i, c))
        if not (size == 0 or 1e-100 < size < 1e100):
            return False
    return True


cdef int interpolate_together(Problem* problem, const Basis* basis) except -1 nogil:
    """X ← X + Aᵀ(AAᵀ)⁻¹(B − AX) in plain doubles. A second step takes κ²ε down to κε."""
    cdef Py_ssize_t m = problem.system.m, n = problem.system.n, k = problem.system.k, i, c, step
    cdef const double* a = <const double*>problem.system.a.data
    cdef Steps at = problem.system.a.steps
    cdef double* x = problem.x
    cdef Py_ssize_t x_step = problem.x_step
    cdef double* y = <double*>allocate(<double>m * k, 8)
    for i in range(n):
        memset(x + i * x_step, 0, k * sizeof(double))
    memset(problem.rss, 0, k * sizeof(double))
    try:
        for step in range(1 + (basis.condition > MARGIN)):
            for i in range(m):
                for c in range(k):
                    y[i * k + c] = entry_at(problem.system.b, i, c)
            if step > 0:
                multiply(m, k, n, -1.0, a, at.row, at.column, <const double*>x, x_step, 1, y, k)
            divide_by_gram(basis, k, y)
            multiply(n, k, m, 1.0, a, at.column, at.row, <const double*>y, k, 1, x, x_step)
    finally:
        release(y)
    return SOLVED


cdef int divide_by_gram(const Basis* basis, Py_ssize_t k, double* y) except -1 nogil:
    cdef Py_ssize_t m = basis.size, i
    for i in range(m):
        scale(k, 1 / basis.norms[i], <const double*>y + i * k, y + i * k)
    substitute_columns(m, k, basis.r, basis.column_step, basis.row_step, True, False, y, k)
    substitute_columns(m, k, basis.r, basis.row_step, basis.column_step, False, False, y, k)
    for i in range(m):
        scale(k, 1 / basis.norms[i], <const double*>y + i * k, y + i * k)
    return 0
