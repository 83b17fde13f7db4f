"""‖M‖₁ = max ‖Meⱼ‖₁, estimated from a few products with M and Mᵀ (Hager, 1984).

Each round climbs the gradient Mᵀ·sign(Mx) to a better column. The start is pseudo-random, not the
usual vector of ones, to which structured null vectors are often orthogonal.
"""

from libc.math cimport INFINITY, copysign
from libc.string cimport memset

from _fastopt.forms cimport CHOLESKY_FACTOR, LOWER, UPPER
from _fastopt.kernels.probe cimport probe_entry
from _fastopt.kernels.vector cimport add_scaled, dot, max_abs
from _fastopt.linalg.system cimport is_lower, is_unit, solve_vectors


cdef enum Operator:
    PRODUCT  # B
    INVERSE  # B⁻¹
    ORIGINAL_INVERSE  # ‖A‖₁·A⁻¹, which is in range whatever A's units


cdef void fill_probe(Py_ssize_t n, real* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = probe_entry(i) + copysign(0.5, probe_entry(i))


cdef void multiply_triangle(const System* s, bint transpose, real* x) noexcept nogil:
    """x ← Tx or Tᵀx, along whichever of T's rows and columns are contiguous."""
    cdef bint by_rows = (s.factors.row if transpose else s.factors.column) == 1
    cdef bint lower = is_lower(s.form) != transpose
    cdef Py_ssize_t step = s.factors.row + s.factors.column - 1, count, i, start, length
    cdef const real* line
    cdef real diagonal
    for count in range(s.n):
        i = s.n - 1 - count if lower else count
        line = <const real*>s.factors.data + i * step
        diagonal = 1 if is_unit(s.form) else line[i]
        start = 0 if lower == by_rows else i + 1
        length = i if lower == by_rows else s.n - start
        if by_rows:
            x[i] = diagonal * x[i] + dot(length, line + start, x + start)
        else:
            add_scaled(length, x[i], line + start, x + start)
            x[i] *= diagonal


cdef void apply(const System* s, Operator operator, bint transpose, real* x) noexcept nogil:
    cdef const real* before = <const real*>(s.column_scale if transpose else s.row_scale)
    cdef const real* after = <const real*>(s.row_scale if transpose else s.column_scale)
    cdef Py_ssize_t i
    if operator == PRODUCT and s.form == CHOLESKY_FACTOR:
        multiply_triangle(s, True, x)
        multiply_triangle(s, False, x)
    elif operator == PRODUCT:
        multiply_triangle(s, transpose, x)
    elif operator == INVERSE:
        solve_vectors(s, transpose, x, <real*>NULL)
    else:
        for i in range(s.n):
            x[i] *= s.original_norm * (before[i] if s.scaled else 1)
        solve_vectors(s, transpose, x, <real*>NULL)
        for i in range(s.n if s.scaled else 0):
            x[i] *= after[i]


cdef double climb(const System* s, Operator operator, double harmless, real* x) noexcept nogil:
    """Estimate the operator's norm, starting from its product x with the probe."""
    cdef Py_ssize_t n = s.n, column = -1, i
    cdef real largest = max_abs(n, x)
    cdef double estimate = 0, total
    cdef int _

    # The first round keeps x's sizes: its signs alone could be orthogonal to a null vector.
    for i in range(n):
        x[i] /= largest if largest != 0 else 1
    for _ in range(5):
        apply(s, operator, True, x)
        largest = max_abs(n, x)
        if not largest < INFINITY:
            return INFINITY
        estimate = max(estimate, <double>largest)
        if estimate < harmless or (column >= 0 and abs(x[column]) == largest):
            break
        column = 0
        while abs(x[column]) < largest:
            column += 1

        memset(x, 0, n * sizeof(real))
        x[column] = 1
        apply(s, operator, False, x)
        total = 0
        for i in range(n):
            total += abs(x[i])
            x[i] = copysign(1, x[i])
        estimate = max(estimate, total) if total < INFINITY else INFINITY
    return estimate


cdef double estimate_norm(const System* s, Operator operator, real* x) noexcept nogil:
    fill_probe(s.n, x)
    apply(s, operator, False, x)
    return climb(s, operator, 0, x)


cdef double inverse_norm(const System* s, double harmless, real* x) noexcept nogil:
    return climb(s, INVERSE, harmless, x)


cdef double product_norm(const System* s, real* x) noexcept nogil:
    return estimate_norm(s, PRODUCT, x)


cdef double original_rcond(const System* s, real* x) noexcept nogil:
    return min(1 / estimate_norm(s, ORIGINAL_INVERSE, x), 1.0) if s.n else 1


cdef double triangle_rcond(Py_ssize_t n, Form form, Matrix t, real* x) noexcept nogil:
    cdef System s
    memset(&s, 0, sizeof(System))
    s.n = n
    s.form = form
    s.factors = t
    s.original_norm = product_norm(&s, x) if n else 0
    return original_rcond(&s, x)


cdef double triangular_rcond(
    Py_ssize_t n, const real* t, Py_ssize_t row_step, Py_ssize_t column_step, bint lower, real* x
) noexcept nogil:
    return triangle_rcond(n, LOWER if lower else UPPER, Matrix(t, row_step, column_step), x)
