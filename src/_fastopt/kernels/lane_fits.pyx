"""Cholesky on AᵀWA, then x ← x − (AᵀWA)⁻¹AᵀW(Ax − b) with the gradient in twofold precision.

Each step shrinks the error by about κ²ε, and the limit is the exact solution, rounded. So the
normal equations cost no accuracy, as long as the steps are seen to converge.

A wide A is held transposed, and its x of least norm is Aᵀy, where AAᵀy = b.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt

from _fastopt.kernels.groups cimport (
    Ahead, Steps, View, flag_doubts, gather, gather_widened, scatter, shifted, transposed,
)
from _fastopt.kernels.lane_factors cimport (
    factor_cholesky, inverse_norm, is_moderate, substitute, subtract_products,
)
from _fastopt.kernels.twofold cimport add_row_gradient
from _fastopt.simd cimport (
    VECTOR_BYTES, VECTOR_REGISTERS, at_most, both, either, elements, equal, filled, invert,
    lane_bits, lanes, larger, less, magnitude, root, select, smaller, vdouble, vectors, zeros,
)

# At this κ², a step gains four digits or more.
cdef double LARGEST_CONDITION = 1e11
cdef int MOST_STEPS = 5

# Up to this κ², one step is enough for a wide problem.
cdef double LARGEST_WIDE_CONDITION = 1e6

cdef enum:
    BLOCK = 4

cdef struct Group:
    Py_ssize_t m
    Py_ssize_t n
    vdouble* a
    vdouble* b
    vdouble* weights
    vdouble* weighted
    vdouble* factor
    vdouble* reciprocals
    vdouble* sizes
    vdouble* x  # twofold, with low parts of zero
    vdouble* step  # twofold
    Ahead ahead


cdef Py_ssize_t fit_lanes_work(Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    m, n = max(m, n), min(m, n)
    return (m * (n + 3) + n * (n + 6)) * VECTOR_BYTES


cdef Group carve(Py_ssize_t m, Py_ssize_t n, vdouble* a) noexcept nogil:
    b = a + m * n
    factor = b + 3 * m
    rest = factor + n * n
    return Group(
        m, n, a, b, b + m, b + 2 * m, factor, rest, rest + n, rest + 2 * n, rest + 4 * n,
        Ahead(NULL, NULL, 0, 0),
    )


cdef inline void form_block(Group* g, Py_ssize_t top, int rows, Py_ssize_t left) noexcept nogil:
    """Write a block of AᵀWA. At the edges, it repeats the last row or column."""
    cdef vdouble sums[BLOCK][BLOCK]
    cdef Py_ssize_t n = g.n, r, c, _
    cdef const vdouble* row = g.a
    cdef const vdouble* weight = g.weights
    for r in range(rows):
        for c in range(BLOCK):
            sums[r][c] = zeros(elements(row))
    for _ in range(g.m):
        for r in range(rows):
            weighted = weight[0] * row[min(top + r, n - 1)]
            for c in range(BLOCK):
                sums[r][c] += weighted * row[min(left + c, n - 1)]
        row += n
        weight += 1
    for r in range(rows):
        for c in range(BLOCK):
            g.factor[min(top + r, n - 1) * n + min(left + c, n - 1)] = sums[r][c]


cdef void solve_normal(Group* g, vdouble* x) noexcept nogil:
    substitute(g.n, 1, g.factor, g.n, 1, g.reciprocals, x, 1)
    substitute(g.n, 1, g.factor, 1, g.n, g.reciprocals, x, -1)


cdef vdouble is_in_range(Py_ssize_t m, const vdouble* v) noexcept nogil:
    cdef Py_ssize_t i
    size = zero = zeros(elements(v))
    for i in range(m):
        size += magnitude(v[i])
    return either(is_moderate(size * size), equal(size, zero))


cdef vdouble factor_normal(Group* g) noexcept nogil:
    """Return an estimate of κ² on unit columns, or infinity where the factorisation failed."""
    cdef Py_ssize_t n = g.n, rows = VECTOR_REGISTERS // 8, i, j
    zero = zeros(elements(g.a))
    for i in range((n + rows - 1) // rows):
        for j in range(i * rows // BLOCK + 1):
            form_block(g, i * rows, rows, j * BLOCK)
    for j in range(n):
        g.sizes[j] = root(g.factor[j * n + j])
    clear = factor_cholesky(n, g.factor, n, g.reciprocals, &g.ahead)
    clear = both(clear, is_in_range(g.m, g.weights))
    estimate = inverse_norm(
        n, g.factor, n, True, g.reciprocals, g.reciprocals, g.sizes, zero, g.step
    )
    return select(clear, estimate, filled(clear, INFINITY))


cdef vdouble take_step(Group* g, vdouble running, vdouble condition, vdouble* rss) noexcept nogil:
    """Refine the lanes that are running, and return where x is now exact to rounding."""
    cdef Py_ssize_t n = g.n, i, j
    squares = change = size = zero = zeros(elements(rss))
    least = filled(zero, INFINITY)
    for j in range(2 * n):
        g.step[j] = zero
    for i in range(g.m):
        residual = add_row_gradient(n, g.a + i * n, g.b[i], g.weights[i], g.x, g.step)
        squares += g.weights[i] * residual * residual
    for j in range(n):
        g.step[j] = g.step[n + j] = g.step[j] + g.step[n + j]
    solve_normal(g, g.step)

    for j in range(n):
        g.x[j] -= both(running, g.step[j])
        squares -= g.step[j] * g.step[n + j]
        change += magnitude(g.step[j]) * g.sizes[j]
        size += magnitude(g.x[j]) * g.sizes[j]
        least = smaller(magnitude(g.x[j]) * g.sizes[j], least)
    rss[0] = select(running, larger(squares, zero), rss[0])
    return either(
        at_most(filled(zero, 8) * condition * change, least),
        at_most(change, filled(zero, 2 * DBL_EPSILON) * size),
    )


cdef vdouble fit_column(Group* g, vdouble clear, vdouble condition, vdouble* rss) noexcept nogil:
    """Solve for the gathered b in the lanes that are clear, and return those that stay so."""
    cdef Py_ssize_t j, _
    zero = zeros(elements(rss))
    for j in range(g.m):
        g.weighted[j] = zero - g.weights[j] * g.b[j]
    for j in range(2 * g.n):
        g.x[j] = zero
    subtract_products(g.n, g.m, g.weighted, 1, g.a, g.n, 1, g.x, filled(zero, 1))
    solve_normal(g, g.x)
    running = clear = both(clear, is_in_range(g.m, g.b))
    for _ in range(MOST_STEPS):
        if not lane_bits(running):
            break
        running = both(running, invert(take_step(g, running, condition, rss)))
    return both(clear, invert(running))


cdef vdouble has_even_rows(const Group* g, double rcond) noexcept nogil:
    """Whether a wide matrix whose unit rows are well-conditioned has full rank on unit columns."""
    cdef Py_ssize_t j
    least = g.sizes[0]
    total = zeros(elements(g.a))
    for j in range(g.n):
        least = smaller(g.sizes[j], least)
        total += g.sizes[j]
    return less(filled(least, 8 * rcond * sqrt(g.m * LARGEST_WIDE_CONDITION)) * total, least)


cdef vdouble interpolate_column(Group* g) noexcept nogil:
    """Replace the gathered b of a wide problem by x, and return where b was in range."""
    cdef Py_ssize_t n = g.n, i, j
    zero = zeros(elements(g.a))
    clear = is_in_range(n, g.b)
    for j in range(n):
        g.x[j] = g.b[j]
        g.step[j] = zero - g.b[j]
        g.x[n + j] = g.step[n + j] = zero
    solve_normal(g, g.x)
    for j in range(n):
        clear = both(clear, is_in_range(1, g.x + j))
    for i in range(g.m):
        g.b[i] = add_row_gradient(n, g.a + i * n, zero, g.weights[i], g.x, g.step)
    for j in range(n):
        g.step[j] += g.step[n + j]
    solve_normal(g, g.step)
    for i in range(g.m):
        subtract_products(1, n, g.step, 1, g.a + i * n, 1, 1, g.b + i, filled(zero, 1))
    return clear


cdef void fit_lanes(
    const System* system, Py_ssize_t weights_step, Py_ssize_t count, double rcond,
    double* x, double* rss, unsigned char* doubtful, void* work,
) noexcept nogil:
    cdef Py_ssize_t m = system.m, n = system.n, k = system.k, first = 0, active, i, c
    cdef Group g = carve(max(m, n), min(m, n), vectors(<double*>work))
    cdef View a = system.a if m >= n else transposed(system.a)
    cdef Steps weights_steps = Steps(weights_step, 1, 1)
    cdef Steps x_steps = Steps(n * k, k, 1), rss_steps = Steps(k, 1, 1)
    cdef vdouble squares = zeros(x)
    cdef double limit = min(LARGEST_CONDITION, 1 / (64 * n * rcond * rcond))
    for i in range(g.m):
        g.weights[i] = filled(squares, 1)

    while first < count:
        active = min(lanes(x), count - first)
        gather_widened(active, g.m, g.n, shifted(a, first, 0, 0), elements(g.a))
        if a.steps.item == m * n:
            g.ahead.read = shifted(a, first + active, 0, 0).data
            g.ahead.read_part = g.m * lanes(x) * (4 if a.single else 8)
        if system.weights != NULL:
            weights = system.weights + first * weights_step
            gather(active, m, 1, weights, &weights_steps, elements(g.weights), 1)
        condition = factor_normal(&g)
        clear = less(condition, filled(condition, limit if m >= n else LARGEST_WIDE_CONDITION))
        if m < n:
            clear = both(clear, has_even_rows(&g, rcond))
        for c in range(k):
            gather_widened(active, m, 1, shifted(system.b, first, 0, c), elements(g.b))
            if m >= n:
                clear = fit_column(&g, clear, condition, &squares)
            else:
                clear = both(clear, interpolate_column(&g))
            solution = elements(g.x if m >= n else g.b)
            scatter(active, n, 1, solution, 1, x + first * n * k + c, &x_steps)
            scatter(active, 1, 1, elements(&squares), 1, rss + first * k + c, &rss_steps)
        flag_doubts(active, lane_bits(clear), doubtful + first)
        first += active
