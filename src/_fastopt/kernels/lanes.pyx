"""X = U⁻¹L⁻¹P·R·B for each group of a run, from the factors of lane_forms.pxd.

Where rows or columns differ in size, the simple scaling R may have misled the pivoting. There X is
refined until its residual is at rounding level entry by entry, which no scaling affects (Skeel).
"""

from libc.math cimport M_LN2, log, pow

from _fastopt.forms cimport GENERAL, POSITIVE, POSITIVE_LOWER
from _fastopt.kernels.groups cimport Ahead, flag_doubts, gather, look_ahead, scatter
from _fastopt.kernels.lane_factors cimport (
    epsilon, factor_cholesky, is_moderate, is_symmetric, substitute, swap_rows,
)
from _fastopt.kernels.lane_forms cimport (
    LOWER_RECIPROCALS, MATRIX, ORIGINS, PIVOTS, SCALES, SIZES, factor_group, gather_matrices,
    is_evenly_scaled, is_lower, is_pivoted, is_positive, lower_reciprocals, stride_for,
    upper_reciprocals,
)
from _fastopt.simd cimport (
    VECTOR_BYTES, at_most, binade, both, either, elements, equal, filled, invert, lane, lane_bits,
    lanes, magnitude, real, select, shift_right, vdouble, vec, vectors, zeros,
)

cdef enum:
    COLUMNS_AT_ONCE = 16
    MOST_REFINEMENTS = 2

cdef struct Run:
    Form form
    Py_ssize_t count
    Py_ssize_t k
    Steps a_steps
    Steps b_steps
    unsigned char* doubtful


cdef Py_ssize_t lanes_work(Py_ssize_t n) noexcept nogil:
    """After the factors come X and, for refinement, the residual, B and A."""
    return n * (MATRIX + stride_for(n) + 3 * COLUMNS_AT_ONCE + n) * VECTOR_BYTES


cdef inline void permute(Form form, Py_ssize_t n, Py_ssize_t k, vec* work, vec* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n - 1 if is_pivoted(form) else 0):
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


cdef inline vec find_residual(
    Py_ssize_t n, Py_ssize_t k, const vec* a, const vec* b, const vec* x, vec* residual
) noexcept nogil:
    """Write B − AX, and return where every entry of it is at the level of rounding."""
    cdef Py_ssize_t i, j, c
    zero = zeros(elements(x))
    small = equal(zero, zero)
    for i in range(n):
        for c in range(k):
            total = b[i * k + c]
            size = magnitude(total)
            for j in range(n):
                total -= a[i * n + j] * x[j * k + c]
                size += magnitude(a[i * n + j]) * magnitude(x[j * k + c])
            residual[i * k + c] = total
            small = both(small, at_most(magnitude(total), filled(zero, 2 * epsilon(x)) * size))
            small = both(small, either(is_moderate(size), equal(size, zero)))
    return small


cdef void refine(
    const Run* run, Py_ssize_t n, Py_ssize_t active, Py_ssize_t start, Py_ssize_t k,
    const real* a, const real* b, real* mask, real* scratch,
) noexcept nogil:
    """Refine k columns from `start` in the lanes of the mask, and leave in it those that fail."""
    cdef Py_ssize_t i, step
    work = vectors(scratch)
    x = work + (MATRIX + stride_for(n)) * n
    residual = x + n * k
    sides = x + 2 * n * k
    matrix = x + 3 * n * k
    gather(active, n, n, a, &run.a_steps, elements(matrix), n)
    if b == NULL:
        for i in range(n * k):
            sides[i] = filled(zeros(a), i // k == start + i % k)
    else:
        gather(active, n, k, b, &run.b_steps, elements(sides), k)

    rough = vectors(mask)[0]
    for step in range(MOST_REFINEMENTS + 1):
        rough = both(rough, invert(find_residual(n, k, matrix, sides, x, residual)))
        if step == MOST_REFINEMENTS or not lane_bits(rough):
            break
        prepare_columns(GENERAL, n, k, work, residual)
        solve_columns(GENERAL, n, k, work, residual)
        for i in range(n * k):
            x[i] = select(rough, x[i] + residual[i], x[i])
    vectors(mask)[0] = rough


cdef inline Py_ssize_t solve_run(
    const Run* run, Py_ssize_t n, const real* a, const real* b, real* out, real* scratch
) noexcept nogil:
    cdef Py_ssize_t first = 0, doubts = 0, active, start, k
    cdef Steps steps = Steps(n * run.k, run.k, 1)
    cdef Form form = run.form
    cdef const real* sides = NULL
    cdef Ahead ahead
    work = vectors(scratch)
    x = work + (MATRIX + stride_for(n)) * n
    while first < run.count:
        active = min(lanes(a), run.count - first)
        matrices = a + first * run.a_steps.item
        gather_matrices(form, active, n, matrices, &run.a_steps, elements(work + MATRIX * n))
        ahead = look_ahead(n, matrices, run.a_steps.item, out + first * steps.item, min(run.k, n))
        clear = factor_group(form, n, 1 / (16 * n * epsilon(work)), work, &ahead)
        uneven = invert(is_evenly_scaled(n, work)) if is_pivoted(form) else zeros(a)
        if b == NULL:
            trace_origins(form, n, work)

        start = 0
        while start < run.k:
            k = min(<Py_ssize_t>COLUMNS_AT_ONCE, run.k - start)
            if b == NULL:
                prepare_identity(form, n, start, k, work, x)
            else:
                sides = b + first * run.b_steps.item + start * run.b_steps.column
                gather(active, n, k, sides, &run.b_steps, elements(x), k)
                clear = both(clear, prepare_columns(form, n, k, work, x))
            if k == 1:
                clear = both(clear, solve_columns(form, n, 1, work, x))
            else:
                clear = both(clear, solve_columns(form, n, k, work, x))
            rough = both(clear, uneven)
            if lane_bits(rough):
                refine(run, n, active, start, k, matrices, sides, elements(&rough), scratch)
                clear = both(clear, invert(rough))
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
    cdef Ahead ahead
    while first < count:
        active = min(lanes(a), count - first)
        gather_matrices(form, active, n, a + first * steps.item, &steps, elements(matrix))
        ahead = look_ahead(n, a + first * steps.item, steps.item, l + first * n * n, n)
        clear = equal(zeros(a), zeros(a))
        if check_symmetry:
            clear = is_symmetric(n, matrix, stride, vectors(<real*>work) + SIZES * n)
        reciprocals = vectors(<real*>work) + LOWER_RECIPROCALS * n
        clear = both(clear, factor_cholesky(n, matrix, stride, reciprocals, &ahead))
        for i in range(n):
            for j in range(i):
                matrix[j * stride + i] = zeros(a)
        scatter(active, n, n, elements(matrix), stride, l + first * n * n, &l_steps)
        doubts += flag_doubts(active, lane_bits(clear), doubtful + first)
        first += active
    return doubts


cdef inline vec exponent_of(vec power) noexcept nogil:
    """log₂ of a power of two, by moving its exponent to the low bits of a large whole number."""
    cdef vec large = filled(power, 1 / epsilon(&power))
    cdef vec biased = either(shift_right(power, 52 if vec is vdouble else 23), large)
    return biased - (large + filled(power, 1023 if vec is vdouble else 127))


cdef inline vec multiply_pivots(Py_ssize_t n, const vec* work, vec* exponent) noexcept nogil:
    """Return the determinant as a fraction, whose size is from 1 to 2, times 2^exponent."""
    cdef vec zero = zeros(elements(work))
    cdef vec fraction = filled(zero, 1), stays
    cdef Py_ssize_t i
    exponent[0] = zero
    for i in range(n):
        fraction *= work[MATRIX * n + i * stride_for(n) + i]
        stays = equal(work[PIVOTS * n + i], filled(zero, i))
        exponent[0] += exponent_of(binade(fraction)) - exponent_of(work[SCALES * n + i])
        fraction = select(stays, fraction, zero - fraction) / binade(fraction)
    return fraction


cdef Py_ssize_t determinant_lanes(
    Py_ssize_t count, Py_ssize_t n, const real* a, Steps steps,
    real* signs, real* logarithms, unsigned char* doubtful, void* work,
) noexcept nogil:
    cdef Py_ssize_t first = 0, doubts = 0, active, i
    cdef Ahead ahead
    rows = vectors(<real*>work)
    matrix = rows + MATRIX * n
    exponent = zeros(a)
    while first < count:
        active = min(lanes(a), count - first)
        gather_matrices(GENERAL, active, n, a + first * steps.item, &steps, elements(matrix))
        ahead = look_ahead(n, a + first * steps.item, steps.item, signs, 0)
        clear = factor_group(GENERAL, n, pow(epsilon(rows), -0.75), rows, &ahead)
        fraction = multiply_pivots(n, rows, &exponent)
        for i in range(active):
            signs[first + i] = 1 if lane(fraction, i) > 0 else -1
            logarithms[first + i] = log(abs(lane(fraction, i))) + lane(exponent, i) * M_LN2
        doubts += flag_doubts(active, lane_bits(clear), doubtful + first)
        first += active
    return doubts
