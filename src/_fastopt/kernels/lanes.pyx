"""Every form of matrix becomes P·R·A = L·U in its group, so that one solve serves them all.

R scales the rows. A triangular matrix is its own L or U, and a positive definite one has U = Lᵀ.
"""

from _fastopt.forms cimport (
    CHOLESKY_FACTOR, GENERAL, LOWER, POSITIVE, POSITIVE_LOWER, TRIANGULAR, UNIT_LOWER,
    UNIT_TRIANGULAR, UNIT_UPPER, UPPER,
)
from _fastopt.kernels.groups cimport Steps, flag_doubts, gather, scatter
from _fastopt.kernels.lane_factors cimport (
    are_even, epsilon, equilibrate, factor_cholesky, factor_lu, has_little_growth, inverse_norm,
    is_moderate, substitute, swap_rows,
)
from _fastopt.simd cimport (
    VECTOR_BYTES, at_most, both, either, elements, equal, filled, lane_bits, lanes, less,
    magnitude, real, root, select, vec, vectors, zeros,
)

# The scratch space is a row of n vectors for each of these, then the matrix, then X.
cdef enum:
    SCALES
    SIZES
    PIVOTS
    ORIGINS
    LOWER_RECIPROCALS
    UPPER_RECIPROCALS
    PROBE
    MATRIX

cdef enum:
    COLUMNS_AT_ONCE = 16

cdef struct Run:
    Form form
    Py_ssize_t count
    Py_ssize_t k
    Steps a_steps
    Steps b_steps
    unsigned char* doubtful


cdef inline Py_ssize_t stride_for(Py_ssize_t n) noexcept nogil:
    """Pad the rows of a large matrix whose columns would fall in a few sets of the cache."""
    return n + (n > 16 and n % 8 == 0)


cdef Py_ssize_t lanes_work(Py_ssize_t n) noexcept nogil:
    return n * (MATRIX + stride_for(n) + COLUMNS_AT_ONCE) * VECTOR_BYTES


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
    cdef bint whole = form == GENERAL or form == POSITIVE or is_either(form) or n < 2 * lanes(a)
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


cdef inline vec prepare_positive(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    """Leave L in the lower triangle, and the square roots of A's diagonal as the sizes."""
    cdef Py_ssize_t stride = stride_for(n), i, j
    cdef vec* a = work + MATRIX * n
    cdef vec* sizes = work + SIZES * n
    zero = zeros(elements(work))
    clear = equal(zero, zero)
    if form == CHOLESKY_FACTOR:
        for i in range(n):
            squares = zero
            for j in range(i + 1):
                squares += a[i * stride + j] * a[i * stride + j]
            clear = both(clear, is_moderate(squares))
            sizes[i] = root(squares)
            work[LOWER_RECIPROCALS * n + i] = filled(zero, 1) / a[i * stride + i]
        return clear

    for i in range(n):
        sizes[i] = root(a[i * stride + i])
        rounding = filled(zero, 4 * epsilon(a)) * sizes[i]
        for j in range(i if form == POSITIVE else 0):
            gap = magnitude(a[i * stride + j] - a[j * stride + i])
            clear = both(clear, at_most(gap, rounding * sizes[j]))
    return both(clear, factor_cholesky(n, a, stride, work + LOWER_RECIPROCALS * n))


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


cdef inline vec prepare_general(Py_ssize_t n, vec* work) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(n), i
    cdef vec* a = work + MATRIX * n
    clear = equilibrate(n, a, stride, True, True, work + SCALES * n, work + SIZES * n)
    factor_lu(n, a, stride, work + PIVOTS * n, work + UPPER_RECIPROCALS * n)
    for i in range(n):
        work[LOWER_RECIPROCALS * n + i] = filled(clear, 1)
    return both(clear, has_little_growth(n, a, stride, work + SIZES * n))


cdef inline vec factor_group(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    """Factor the gathered matrices, and return which of them are safe to solve with."""
    cdef bint symmetric = is_positive(form)
    cdef vec* lower = lower_reciprocals(form, n, work)
    cdef vec* upper = upper_reciprocals(form, n, work)
    cdef vec clear
    if symmetric:
        clear = prepare_positive(form, n, work)
    elif form == GENERAL:
        clear = prepare_general(n, work)
    elif is_either(form):
        clear = prepare_either_triangle(form, n, work)
    else:
        clear = prepare_triangle(form, n, work)

    cdef vec limit = filled(clear, 1 / (16 * n * epsilon(work)))
    if form == GENERAL:
        # Where the rows or the columns differ in size, a poor condition may be the fault of this
        # simple scaling, and so may the pivots. Where both do, only a residual could tell.
        rows = are_even(n, work + SCALES * n)
        columns = are_even(n, work + SIZES * n)
        limit = select(both(rows, columns), limit, filled(clear, 8 * n))
        clear = both(clear, either(rows, columns))

    # A random probe misses a null vector by a factor of 1e9 about once in as many times.
    estimate = inverse_norm(
        n, work + MATRIX * n, stride_for(n), symmetric, lower, upper, work + SIZES * n,
        filled(limit, 1e-9) * limit, work + PROBE * n,
    )
    return both(clear, less(estimate, limit))


cdef inline void permute(Form form, Py_ssize_t n, Py_ssize_t k, vec* work, vec* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n - 1 if form == GENERAL else 0):
        swap_rows(n, k, i, work[PIVOTS * n + i], x, k)


cdef inline void trace_origins(Form form, Py_ssize_t n, vec* work) noexcept nogil:
    """Find the row of A that each row of the factors came from."""
    cdef Py_ssize_t i
    for i in range(n):
        work[ORIGINS * n + i] = filled(zeros(elements(work)), i)
    permute(form, n, 1, work, work + ORIGINS * n)


cdef inline void prepare_identity(
    Form form, Py_ssize_t n, Py_ssize_t start, Py_ssize_t k, vec* work, vec* x
) noexcept nogil:
    """X ← k columns of P·R."""
    cdef Py_ssize_t i, c
    zero = zeros(elements(work))
    for c in range(k):
        scale = filled(zero, 1) if is_positive(form) else work[SCALES * n + start + c]
        for i in range(n):
            x[i * k + c] = both(equal(work[ORIGINS * n + i], filled(zero, start + c)), scale)


cdef inline vec prepare_columns(
    Form form, Py_ssize_t n, Py_ssize_t k, vec* work, vec* x
) noexcept nogil:
    """X ← P·R·X, and return where that is free of underflow."""
    cdef Py_ssize_t i, c
    zero = zeros(elements(work))
    clear = equal(zero, zero)
    for c in range(k):
        size = zero
        for i in range(n):
            size += magnitude(x[i * k + c])
            if not is_positive(form):
                x[i * k + c] *= work[SCALES * n + i]
        clear = both(clear, either(is_moderate(size), equal(size, zero)))
    permute(form, n, k, work, x)
    return clear


cdef inline vec solve_columns(
    Form form, Py_ssize_t n, Py_ssize_t k, vec* work, vec* x
) noexcept nogil:
    """X ← U⁻¹L⁻¹X, and return where that is finite."""
    cdef Py_ssize_t stride = stride_for(n), c
    cdef vec* a = work + MATRIX * n
    cdef Py_ssize_t row = 1 if is_positive(form) else stride
    substitute(n, k, a, stride, 1, lower_reciprocals(form, n, work), x, 1)
    substitute(n, k, a, row, stride + 1 - row, upper_reciprocals(form, n, work), x, -1)

    # Any overflow has reached the row that was solved last.
    cdef vec* last = x + (n - 1) * k if is_lower(form) else x
    poison = zeros(elements(work))
    for c in range(k):
        poison += last[c] - last[c]
    return equal(poison, poison)


cdef inline Py_ssize_t solve_run(
    const Run* run, Py_ssize_t n, const real* a, const real* b, real* out, real* scratch
) noexcept nogil:
    cdef Py_ssize_t first = 0, doubts = 0, active, start, k
    cdef Steps steps = Steps(n * run.k, run.k, 1)
    cdef Form form = run.form
    work = vectors(scratch)
    matrix = elements(work + MATRIX * n)
    x = work + (MATRIX + stride_for(n)) * n
    while first < run.count:
        active = min(lanes(a), run.count - first)
        gather_matrices(form, active, n, a + first * run.a_steps.item, &run.a_steps, matrix)
        clear = factor_group(form, n, work)
        if b == NULL:
            trace_origins(form, n, work)

        start = 0
        while start < run.k:
            k = min(<Py_ssize_t>COLUMNS_AT_ONCE, run.k - start)
            if b == NULL:
                prepare_identity(form, n, start, k, work, x)
            else:
                source = b + first * run.b_steps.item + start * run.b_steps.column
                gather(active, n, k, source, &run.b_steps, elements(x), k)
                clear = both(clear, prepare_columns(form, n, k, work, x))
            if k == 1:
                clear = both(clear, solve_columns(form, n, 1, work, x))
            else:
                clear = both(clear, solve_columns(form, n, k, work, x))
            scatter(active, n, k, elements(x), k, out + first * steps.item + start, &steps)
            start += k
        doubts += flag_doubts(active, lane_bits(clear), run.doubtful + first)
        first += active
    return doubts


cdef Py_ssize_t solve_lanes(
    Form form, Py_ssize_t count, Py_ssize_t n, Py_ssize_t k, const real* a, Steps a_steps,
    const real* b, Steps b_steps, real* x, unsigned char* doubtful, void* work,
) noexcept nogil:
    cdef Run run = Run(form, count, k, a_steps, b_steps, doubtful)
    # With a constant order the loops unroll, and the entries stay in registers.
    if n == 2:
        return solve_run(&run, 2, a, b, x, <real*>work)
    if n == 3:
        return solve_run(&run, 3, a, b, x, <real*>work)
    if n == 4:
        return solve_run(&run, 4, a, b, x, <real*>work)
    return solve_run(&run, n, a, b, x, <real*>work)


cdef Py_ssize_t cholesky_lanes(
    bint check_symmetry, Py_ssize_t count, Py_ssize_t n, const real* a, Steps steps,
    real* l, unsigned char* doubtful, void* work,
) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(n), first = 0, doubts = 0, active, i, j
    cdef Steps l_steps = Steps(n * n, n, 1)
    cdef Form form = POSITIVE if check_symmetry else POSITIVE_LOWER
    matrix = vectors(<real*>work) + MATRIX * n
    while first < count:
        active = min(lanes(a), count - first)
        gather_matrices(form, active, n, a + first * steps.item, &steps, elements(matrix))
        clear = prepare_positive(form, n, vectors(<real*>work))
        for i in range(n):
            for j in range(i):
                matrix[j * stride + i] = zeros(a)
        scatter(active, n, n, elements(matrix), stride, l + first * n * n, &l_steps)
        doubts += flag_doubts(active, lane_bits(clear), doubtful + first)
        first += active
    return doubts
