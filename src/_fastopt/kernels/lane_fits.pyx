"""Cholesky on AᵀWA, then x ← x − (AᵀWA)⁻¹AᵀW(Ax − b) with the gradient in twofold precision.

Each step shrinks the error by about κ²ε, and the limit is the exact solution, rounded. So the
normal equations cost no accuracy, as long as the steps are seen to converge.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from _fastopt.kernels.groups cimport Steps, flag_doubts, gather, gather_widened, scatter, shifted
from _fastopt.kernels.lane_factors cimport (
    factor_cholesky, inverse_norm, is_moderate, substitute, subtract_products,
)
from _fastopt.kernels.twofold cimport add_row_gradient
from _fastopt.simd cimport (
    VECTOR_BYTES, at_most, both, either, elements, equal, filled, invert, lane_bits, lanes, larger,
    less, magnitude, root, select, smaller, vdouble, vectors, zeros,
)

# At this κ², a step gains four digits or more.
cdef double LARGEST_CONDITION = 1e11
cdef int MOST_STEPS = 5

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


cdef Py_ssize_t fit_lanes_work(Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    return (m * (n + 3) + n * (n + 6)) * VECTOR_BYTES


cdef Group carve(Py_ssize_t m, Py_ssize_t n, vdouble* a) noexcept nogil:
    b = a + m * n
    factor = b + 3 * m
    rest = factor + n * n
    return Group(m, n, a, b, b + m, b + 2 * m, factor, rest, rest + n, rest + 2 * n, rest + 4 * n)


cdef void project(
    Group* g, const vdouble* v, Py_ssize_t v_step, Py_ssize_t count, vdouble* out
) noexcept nogil:
    """out ← the first `count` entries of AᵀWv."""
    cdef Py_ssize_t i
    zero = zeros(elements(out))
    for i in range(g.m):
        g.weighted[i] = zero - g.weights[i] * v[i * v_step]
    for i in range(count):
        out[i] = zero
    subtract_products(count, g.m, g.weighted, 1, g.a, g.n, 1, out)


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
    cdef Py_ssize_t n = g.n, j
    zero = zeros(elements(g.a))
    for j in range(n):
        project(g, g.a + j, n, j + 1, g.factor + j * n)
        g.sizes[j] = root(g.factor[j * n + j])
    clear = both(factor_cholesky(n, g.factor, n, g.reciprocals), is_in_range(g.m, g.weights))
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
    project(g, g.b, 1, g.n, g.x)
    solve_normal(g, g.x)
    for j in range(g.n):
        g.x[g.n + j] = zeros(elements(rss))
    running = clear = both(clear, is_in_range(g.m, g.b))
    for _ in range(MOST_STEPS):
        if not lane_bits(running):
            break
        running = both(running, invert(take_step(g, running, condition, rss)))
    return both(clear, invert(running))


cdef void fit_lanes(
    const System* system, Py_ssize_t weights_step, Py_ssize_t count, double rcond,
    double* x, double* rss, unsigned char* doubtful, void* work,
) noexcept nogil:
    cdef Py_ssize_t m = system.m, n = system.n, k = system.k, first = 0, active, i, c
    cdef Group g = carve(m, n, vectors(<double*>work))
    cdef Steps weights_steps = Steps(weights_step, 1, 1)
    cdef Steps x_steps = Steps(n * k, k, 1), rss_steps = Steps(k, 1, 1)
    cdef vdouble squares = zeros(x)
    limit = filled(squares, min(LARGEST_CONDITION, 1 / (64 * n * rcond * rcond)))
    for i in range(m):
        g.weights[i] = filled(limit, 1)

    while first < count:
        active = min(lanes(x), count - first)
        gather_widened(active, m, n, shifted(system.a, first, 0, 0), elements(g.a))
        if system.weights != NULL:
            weights = system.weights + first * weights_step
            gather(active, m, 1, weights, &weights_steps, elements(g.weights), 1)
        condition = factor_normal(&g)
        clear = less(condition, limit)
        for c in range(k):
            gather_widened(active, m, 1, shifted(system.b, first, 0, c), elements(g.b))
            clear = fit_column(&g, clear, condition, &squares)
            scatter(active, n, 1, elements(g.x), 1, x + first * n * k + c, &x_steps)
            scatter(active, 1, 1, elements(&squares), 1, rss + first * k + c, &rss_steps)
        flag_doubts(active, lane_bits(clear), doubtful + first)
        first += active
