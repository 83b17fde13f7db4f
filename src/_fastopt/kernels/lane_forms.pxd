"""Every form of matrix becomes P·R·A = L·U in its group, so that one solve serves them all.

R scales the rows. A triangular matrix is its own L or U, and a positive definite one has U = Lᵀ.
"""

from _fastopt.forms cimport (
    CHOLESKY_FACTOR, GENERAL, LOWER, POSITIVE, POSITIVE_LOWER, SYMMETRIC, TRIANGULAR, UNIT_LOWER,
    UNIT_TRIANGULAR, UNIT_UPPER, UPPER, Form,
)
from _fastopt.kernels.groups cimport Ahead, Steps, gather
from _fastopt.kernels.lane_factors cimport (
    are_even, equilibrate, factor_cholesky, factor_lu, has_little_growth, inverse_norm, is_moderate,
    is_symmetric,
)
from _fastopt.simd cimport (
    both, either, elements, equal, filled, lane_bits, lanes, less, magnitude, real, root, select,
    vec, zeros,
)

# The scratch space is a row of n vectors for each of these, and then the matrix.
cdef enum:
    SCALES
    SIZES
    PIVOTS
    ORIGINS
    LOWER_RECIPROCALS
    UPPER_RECIPROCALS
    PROBE
    MATRIX


cdef inline Py_ssize_t stride_for(Py_ssize_t n) noexcept nogil:
    """Pad the rows of a large matrix whose columns would fall in a few sets of the cache."""
    return n + (n > 16 and n % 8 == 0)


cdef inline bint is_pivoted(Form form) noexcept nogil:
    return form == GENERAL or form == SYMMETRIC


cdef inline bint is_positive(Form form) noexcept nogil:
    return form == POSITIVE or form == POSITIVE_LOWER or form == CHOLESKY_FACTOR


cdef inline bint is_lower(Form form) noexcept nogil:
    return form == LOWER or form == UNIT_LOWER


cdef inline bint is_upper(Form form) noexcept nogil:
    return form == UPPER or form == UNIT_UPPER


cdef inline bint is_either(Form form) noexcept nogil:
    return form == TRIANGULAR or form == UNIT_TRIANGULAR


cdef inline vec* lower_reciprocals(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    return <vec*>NULL if is_upper(form) else work + LOWER_RECIPROCALS * n


cdef inline vec* upper_reciprocals(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    if is_lower(form):
        return NULL
    return work + (LOWER_RECIPROCALS if is_positive(form) else UPPER_RECIPROCALS) * n


cdef inline void gather_matrices(
    Form form, Py_ssize_t active, Py_ssize_t n, const real* a, const Steps* steps, real* matrix
) noexcept nogil:
    """Where only a triangle is used, leave out the whole blocks that lie beyond it."""
    cdef bint whole = is_pivoted(form) or form == POSITIVE or is_either(form) or n < 2 * lanes(a)
    cdef Py_ssize_t stride = stride_for(n), top = 0, rows, left, right
    while top < n:
        rows = n if whole else min(lanes(a), n - top)
        left = top if is_upper(form) else 0
        right = n if is_upper(form) else top + rows
        gather(
            active, rows, right - left, a + top * steps.row + left * steps.column, steps,
            matrix + (top * stride + left) * lanes(a), stride,
        )
        top += rows


cdef inline vec prepare_positive(Form form, Py_ssize_t n, vec* work, Ahead* ahead) noexcept nogil:
    """Leave L in the lower triangle, and the square roots of A's diagonal as the sizes."""
    cdef Py_ssize_t stride = stride_for(n), i, j
    cdef vec* a = work + MATRIX * n
    cdef vec* reciprocals = work + LOWER_RECIPROCALS * n
    zero = zeros(elements(work))
    clear = equal(zero, zero)
    if form == CHOLESKY_FACTOR:
        for i in range(n):
            squares = zero
            for j in range(i + 1):
                squares += a[i * stride + j] * a[i * stride + j]
            clear = both(clear, is_moderate(squares))
            work[SIZES * n + i] = root(squares)
            reciprocals[i] = filled(zero, 1) / a[i * stride + i]
        return clear

    for i in range(n):
        work[SIZES * n + i] = root(a[i * stride + i])
    return factor_cholesky(n, a, stride, reciprocals, ahead)


cdef inline vec prepare_either_triangle(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    """Lanes may differ in which triangle is zero. That one becomes an identity factor."""
    cdef Py_ssize_t stride = stride_for(n), i, j
    cdef vec* a = work + MATRIX * n
    below = above = zero = zeros(elements(work))
    one = filled(zero, 1)
    for i in range(n):
        if form == UNIT_TRIANGULAR:
            a[i * stride + i] = one
        for j in range(i):
            below += magnitude(a[i * stride + j])
            above += magnitude(a[j * stride + i])

    in_lower = equal(above, zero)
    clear = equilibrate(
        n, a, stride, lane_bits(less(zero, below)), lane_bits(less(zero, above)),
        work + SCALES * n, work + SIZES * n,
    )
    for i in range(n):
        reciprocal = one / a[i * stride + i]
        work[LOWER_RECIPROCALS * n + i] = select(in_lower, reciprocal, one)
        work[UPPER_RECIPROCALS * n + i] = select(in_lower, one, reciprocal)
    return both(clear, either(in_lower, equal(below, zero)))


cdef inline vec prepare_triangle(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(n), i
    cdef vec* a = work + MATRIX * n
    cdef vec* reciprocals = work + (UPPER_RECIPROCALS if is_upper(form) else LOWER_RECIPROCALS) * n
    one = filled(zeros(elements(work)), 1)
    for i in range(n if form == UNIT_LOWER or form == UNIT_UPPER else 0):
        a[i * stride + i] = one
    clear = equilibrate(
        n, a, stride, is_lower(form), is_upper(form), work + SCALES * n, work + SIZES * n
    )
    for i in range(n):
        reciprocals[i] = one / a[i * stride + i]
    return clear


cdef inline vec prepare_general(Py_ssize_t n, vec* work, Ahead* ahead) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(n), i
    cdef vec* a = work + MATRIX * n
    clear = equilibrate(n, a, stride, True, True, work + SCALES * n, work + SIZES * n)
    factor_lu(n, a, stride, work + PIVOTS * n, work + UPPER_RECIPROCALS * n, ahead)
    for i in range(n):
        work[LOWER_RECIPROCALS * n + i] = filled(clear, 1)
    return both(clear, has_little_growth(n, a, stride, work + SIZES * n))


cdef inline vec factor_group(
    Form form, Py_ssize_t n, double limit, vec* work, Ahead* ahead
) noexcept nogil:
    """Factor the gathered matrices, and return which have a condition number below the limit."""
    cdef vec* a = work + MATRIX * n
    cdef vec clear = equal(zeros(elements(a)), zeros(elements(a)))
    if form == POSITIVE or form == SYMMETRIC:
        clear = is_symmetric(n, a, stride_for(n), work + SIZES * n)
    if is_positive(form):
        clear = both(clear, prepare_positive(form, n, work, ahead))
    elif is_pivoted(form):
        clear = both(clear, prepare_general(n, work, ahead))
    elif is_either(form):
        clear = prepare_either_triangle(form, n, work)
    else:
        clear = prepare_triangle(form, n, work)

    # A random probe misses a null vector by a factor of 1e9 about once in as many times.
    estimate = inverse_norm(
        n, a, stride_for(n), is_positive(form), lower_reciprocals(form, n, work),
        upper_reciprocals(form, n, work), work + SIZES * n, filled(clear, 1e-9 * limit),
        work + PROBE * n,
    )
    return both(clear, less(estimate, filled(clear, limit)))


cdef inline vec is_evenly_scaled(Py_ssize_t n, const vec* work) noexcept nogil:
    return both(are_even(n, work + SCALES * n), are_even(n, work + SIZES * n))
