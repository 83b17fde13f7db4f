"""Factor a matrix, and find out whether the factors can be trusted.

Small pivots do not reveal every singular matrix, so a fixed pseudo-random column, the probe, is
solved too. Nearly every matrix is evenly scaled and leaves the probe small, and is then done.
The rest are hard: they are scaled, their condition is estimated, and their solves may be refined
or go through QR.
"""

from libc.math cimport INFINITY, cbrt, ilogb, ldexp, pow, sqrt

from _fastopt.forms cimport (
    CHOLESKY_FACTOR, DIAGONAL, GENERAL, PERMUTATION, POSITIVE, POSITIVE_LOWER, SYMMETRIC,
    SYMMETRIC_LOWER, TRIANGULAR, UNIT_LOWER, UNIT_TRIANGULAR, UNIT_UPPER, UNKNOWN, UPPER,
)
from _fastopt.kernels.pack cimport copy_block
from _fastopt.kernels.vector cimport all_finite, max_abs
from _fastopt.linalg.cholesky cimport cholesky, cholesky_strided
from _fastopt.linalg.condition cimport fill_probe, inverse_norm, product_norm
from _fastopt.linalg.ldl cimport factor_ldl
from _fastopt.linalg.lu cimport factor_lu
from _fastopt.linalg.outcome cimport (
    FINE, NOT_FINITE, NOT_POSITIVE, NOT_SYMMETRIC, NOT_TRIANGULAR, SINGULAR, Report,
)
from _fastopt.linalg.scaling cimport (
    COLUMNS_FIRST, LOGARITHMS, ROWS_FIRST, Scaling, equilibrate, load, survey,
)
from _fastopt.linalg.square_qr cimport qr_bytes, qr_factor_square
from _fastopt.linalg.structure cimport (
    detect, find_triangle, is_symmetric, is_symmetric_indefinite, weigh_diagonal,
)
from _fastopt.linalg.system cimport (
    drop_copies, epsilon, in_safe_range, is_unit, reserve_values, solve_vectors,
)
from _fastopt.memory cimport allocate


cdef enum:
    # Elimination is trusted while its entries stay within this multiple of ‖B‖∞. Random matrices
    # stay below 1, and Wilkinson's passes it at order 9.
    GROWTH = 16


cdef inline bint has_pivots(Form form) noexcept nogil:
    return form == GENERAL or form == SYMMETRIC or form == SYMMETRIC_LOWER


cdef inline int factor_pivoted(System* s, Matrix a, real* values) except -1 nogil:
    if s.form == GENERAL:
        return factor_lu(s.n, <const real*>a.data, a.row, a.column, values, s.swaps)
    return factor_ldl(s.n, values, s.step, s.swaps, <real*>s.couplings)


cdef inline double solve_probe(System* s, const real* b, Py_ssize_t b_step) noexcept nogil:
    """Solve the probe, with b as its rider, and return the largest entry of the factors."""
    cdef real* probe = <real*>s.probe
    cdef real* rider = <real*>s.rider
    cdef Py_ssize_t i
    fill_probe(s.n, probe)
    for i in range(s.n):
        rider[i] = 0 if b == NULL else b[i * b_step]
    return solve_vectors(s, False, rider, probe)


cdef double judge(System* s, real* probe) noexcept nogil:
    """B's reciprocal condition number, as roughly as the solved probe allows."""
    # A singular matrix leaves the probe small only if its null vector is orthogonal to the probe to
    # eight digits. Single precision has no such margin and takes a second look, except at a
    # triangle, which is exact data and shows on its diagonal if it is truly singular.
    cdef bint exact = not has_pivots(s.form) and s.form != CHOLESKY_FACTOR
    cdef double condition = s.norm * max_abs(s.n, probe)
    cdef double eps = epsilon(probe), margin = 1e-3 if exact and sizeof(real) == 4 else 1e-8
    if margin <= condition * eps < 100 * s.n * s.n:
        condition = s.norm * inverse_norm(s, 1 / (32 * eps * s.norm), probe)
    return 1 / condition if condition < INFINITY else 0


cdef int try_as_given(System* s, bint check, const real* b, Py_ssize_t b_step) except -1 nogil:
    """Factor without scaling, and return whether that is enough."""
    cdef real* like = NULL
    cdef Py_ssize_t i
    cdef double largest
    if has_pivots(s.form):
        reserve_values(s, sizeof(real))
        if s.form != GENERAL:
            load(s, like)
        if not survey(s, s.a if s.form == GENERAL else s.factors, like):
            return False
        s.original_norm = s.norm
        factor_pivoted(s, s.a, <real*>s.values)
        if not solve_probe(s, b, b_step) <= GROWTH * s.row_norm:
            return False
    else:
        s.factors = s.a
        for i in range(0 if is_unit(s.form) else s.n):
            if not in_safe_range(abs((<const real*>s.a.data)[i * (s.a.row + s.a.column)])):
                return False
        if not check:
            return True
        # A bound on the norm comes with the sweep, and saves a second pass over the triangle.
        largest = solve_probe(s, b, b_step)
        s.norm = s.n * largest * (largest if s.form == CHOLESKY_FACTOR else 1)
    s.rider_solved = b != NULL and all_finite(s.n, <real*>s.rider)
    return judge(s, <real*>s.probe) >= 4 * epsilon(like)


cdef double try_scaled(System* s, Scaling scaling, real* like) except -1 nogil:
    """Scale and factor the loaded values, and return the reciprocal condition number."""
    drop_copies(s)
    equilibrate(s, scaling, like)
    if has_pivots(s.form):
        s.kept = allocate(<double>s.n * s.n, sizeof(real))
        copy_block(s.n, s.n, <real*>s.values, s.step, 1, <real*>s.kept, s.n)
        factor_pivoted(s, Matrix(s.kept, s.n, 1), <real*>s.values)
    elif s.form == CHOLESKY_FACTOR:
        s.norm *= s.row_norm

    if not solve_probe(s, like, 0) <= GROWTH * s.row_norm and has_pivots(s.form):
        s.qr = allocate(qr_bytes(s.n), 1)
        qr_factor_square(s.n, <real*>s.kept, s.n, s.qr)
        solve_probe(s, like, 0)
    cdef double rcond = judge(s, <real*>s.probe)
    if s.form == CHOLESKY_FACTOR and rcond < epsilon(like):
        # The bound ‖L‖₁‖L‖∞ was not good enough.
        rcond *= s.norm / product_norm(s, <real*>s.probe)
    return rcond


cdef int decompose_hard(System* s, real* like) except -1 nogil:
    cdef Form form = s.form
    cdef Py_ssize_t i
    s.rider_solved = False
    load(s, like)
    cdef bint even = survey(s, s.factors, like)
    s.original_norm = s.norm
    if not s.norm < INFINITY:
        for i in range(s.n):
            if not all_finite(s.n, <real*>s.values + i * s.step):
                s.report.outcome = NOT_FINITE
                return 0
        s.original_norm = 3.4e38 if real is float else 1.79e308

    # Refinement makes up for a mediocre scaling, and to a triangle scaling is only a verdict. A
    # rival must win clearly, or a singular matrix could pass by the luck of its rounding errors.
    cdef double eps = epsilon(like), enough = pow(eps, 0.75) if has_pivots(form) else eps
    cdef double best = try_scaled(s, ROWS_FIRST, like), rcond
    cdef Scaling chosen = ROWS_FIRST, latest = ROWS_FIRST
    cdef bint symmetric = form == SYMMETRIC or form == SYMMETRIC_LOWER
    while best < enough and latest != LOGARITHMS and not even and form != CHOLESKY_FACTOR:
        latest = LOGARITHMS if latest == COLUMNS_FIRST or symmetric else COLUMNS_FIRST
        load(s, like)
        rcond = try_scaled(s, latest, like)
        if rcond > max(16 * best, 16 * eps):
            best, chosen = rcond, latest
    if latest != chosen:
        load(s, like)
        try_scaled(s, chosen, like)

    if best < eps:
        s.report = Report(SINGULAR, 0, best)
    elif has_pivots(form) and (best < 1 / 8.0 or s.qr != NULL):
        s.refinements = 1 if best > cbrt(eps) else 2 if best > sqrt(eps) else 4
    if s.refinements == 0 and s.qr == NULL:
        drop_copies(s)
    return 0


cdef int factor_positive(System* s, real* l, Py_ssize_t step) except -1 nogil:
    cdef const real* a = <const real*>s.a.data
    cdef Py_ssize_t n = s.n, row = s.a.row, column = s.a.column, pivots, i, j
    cdef real tiny = 1e-28 if real is float else 1e-280
    cdef real diagonal
    cdef real* weights = <real*>s.probe if s.form == POSITIVE else NULL
    cdef bint underflows = False
    for i in range(n):
        underflows |= 0 < a[i * (row + column)] < tiny

    if not underflows:
        if weights != NULL:
            weigh_diagonal(s, weights)
        pivots = cholesky_strided(n, a, row, column, weights, l, step)
    else:
        # L is in range even when A is subnormal, but products of its entries are not.
        for i in range(n):
            diagonal = a[i * (row + column)]
            s.swaps[i] = ilogb(diagonal) // 2 if 0 < diagonal < tiny else 0
            for j in range(i + 1):
                l[i * step + j] = ldexp(a[i * row + j * column], -s.swaps[i] - s.swaps[j])
        pivots = cholesky(n, l, step, l, step)
        for i in range(min(pivots + 1, n)):
            for j in range(i + 1):
                l[i * step + j] = ldexp(l[i * step + j], s.swaps[i] * (1 + (j == pivots)))
    if weights != NULL and (pivots < n or underflows) and not is_symmetric(s, l):
        s.report.outcome = NOT_SYMMETRIC
    elif pivots < n:
        s.report = Report(NOT_POSITIVE, pivots, l[pivots * step + pivots])
    return 0


cdef int decompose(System* s, bint check, const real* b, Py_ssize_t b_step) except -1 nogil:
    cdef real* like = NULL
    cdef Form found
    cdef bint guessed = s.form == UNKNOWN
    if guessed:
        s.form = <Form>detect(s, like)
    elif s.form == TRIANGULAR or s.form == UNIT_TRIANGULAR:
        found = find_triangle(s.n, s.a, like)
        if found == GENERAL:
            s.report.outcome = NOT_TRIANGULAR
        s.form = found if s.form == TRIANGULAR else UNIT_UPPER if found == UPPER else UNIT_LOWER
    elif s.form == SYMMETRIC and not is_symmetric_indefinite(s, like):
        s.report.outcome = NOT_SYMMETRIC

    if s.form == POSITIVE or s.form == POSITIVE_LOWER:
        reserve_values(s, sizeof(real))
        factor_positive(s, <real*>s.values, s.step)
        if s.report.outcome == FINE:
            s.form = CHOLESKY_FACTOR
            s.a = s.factors
        elif guessed:
            s.form = SYMMETRIC
            s.report = Report(FINE, 0, 0)
    if guessed and s.form == SYMMETRIC and s.n > 200 and (<real*>s.a.data)[s.n - 1] == 0:
        s.form = GENERAL  # perhaps banded, which only LU gains from

    if s.report.outcome != FINE or s.form == DIAGONAL or s.form == PERMUTATION:
        return 0
    if not try_as_given(s, check, b, b_step):
        decompose_hard(s, like)
    return 0
