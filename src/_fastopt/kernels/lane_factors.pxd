"""LU, Cholesky and substitution on a group of matrices, one in each lane (see groups.pxd).

The code is that for one matrix, with vectors for numbers and masks for branches. Checks return a
mask of the lanes that are clearly fine, which NaN never is.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON

from _fastopt.kernels.groups cimport Ahead, fetch_ahead
from _fastopt.kernels.probe cimport probe_entry
from _fastopt.simd cimport (
    at_most, binade, both, either, elements, equal, filled, invert, lane, lane_bits, lane_numbers,
    lanes, larger, less, magnitude, root, select, smaller, vdouble, vec, zeros,
)


cdef inline double epsilon(const vec* like) noexcept nogil:
    return DBL_EPSILON if vec is vdouble else FLT_EPSILON


cdef inline double smallest_moderate(const vec* like) noexcept nogil:
    """A product of two numbers between this and its reciprocal is a normal number."""
    return 1e-150 if vec is vdouble else 1e-18


cdef inline vec is_moderate(vec size) noexcept nogil:
    cdef double low = smallest_moderate(&size)
    return both(less(filled(size, low), size), less(size, filled(size, 1 / low)))


cdef inline void subtract_block(
    int size, Py_ssize_t count, Py_ssize_t depth, const vec* u, Py_ssize_t u_step,
    const vec* v, Py_ssize_t v_step, Py_ssize_t next, vec* out, vec factor,
) noexcept nogil:
    """Sums past `count` repeat the last, which is free: a short block waits on latency anyway."""
    cdef vec sums[8]
    cdef Py_ssize_t offsets[8]
    cdef Py_ssize_t c, _
    for c in range(size):
        offsets[c] = min(c, count - 1) * next
        sums[c] = out[offsets[c]]
    for _ in range(depth):
        for c in range(size):
            sums[c] -= u[0] * v[offsets[c]]
        u += u_step
        v += v_step
    for c in range(size):
        if c < count:
            out[offsets[c]] = sums[c] * factor


cdef inline void subtract_products(
    Py_ssize_t count, Py_ssize_t depth, const vec* u, Py_ssize_t u_step,
    const vec* v, Py_ssize_t v_step, Py_ssize_t next, vec* out, vec factor,
) noexcept nogil:
    """out[c·next] ← (out[c·next] − Σⱼ u[j·u_step] · v[j·v_step + c·next]) · factor, c < count."""
    while count > 4:
        subtract_block(8, count, depth, u, u_step, v, v_step, next, out, factor)
        v += 8 * next
        out += 8 * next
        count -= 8
    if count > 1:
        subtract_block(4, count, depth, u, u_step, v, v_step, next, out, factor)
    elif count == 1:
        subtract_block(1, 1, depth, u, u_step, v, v_step, next, out, factor)


cdef inline void substitute(
    Py_ssize_t n, Py_ssize_t k, const vec* t, Py_ssize_t row, Py_ssize_t column,
    const vec* reciprocals, vec* x, Py_ssize_t direction,
) noexcept nogil:
    """X ← T⁻¹X, forward (direction 1) on T's lower triangle or backward (−1) on its upper one.

    X is n × k. The diagonal is given by its `reciprocals`; NULL leaves X as it is.
    """
    cdef Py_ssize_t first = 0 if direction > 0 else n - 1, done, i, j
    cdef vec solved
    if reciprocals == NULL:
        return
    for done in range(n):
        i = first + direction * done
        if k > 1:
            subtract_products(
                k, done, t + i * row + first * column, direction * column,
                x + first * k, direction * k, 1, x + i * k, reciprocals[i],
            )
            continue
        # A lone sum would wait on each of its terms, so add one term to all the sums.
        x[i] = solved = x[i] * reciprocals[i]
        for j in range(i + 1 if direction > 0 else 0, n if direction > 0 else i):
            x[j] -= t[j * row + i * column] * solved


cdef inline void swap_columns(
    int size, vec* top, Py_ssize_t count, const Py_ssize_t* offsets, const vec* masks
) noexcept nogil:
    cdef vec upper[4]
    cdef vec lower
    cdef Py_ssize_t i, c
    for c in range(size):
        upper[c] = top[c]
    for i in range(count):
        for c in range(size):
            lower = top[offsets[i] + c]
            top[offsets[i] + c] = select(masks[i], upper[c], lower)
            upper[c] = select(masks[i], lower, upper[c])
    for c in range(size):
        top[c] = upper[c]


cdef inline void swap_rows(
    Py_ssize_t n, Py_ssize_t columns, Py_ssize_t top, vec pivot, vec* a, Py_ssize_t stride
) noexcept nogil:
    """Swap row `top` with row `pivot`, which differs between lanes and is not above it."""
    cdef Py_ssize_t width = lanes(elements(a)), count = min(n - 1 - top, width), i, j
    cdef Py_ssize_t offsets[16]
    cdef vec masks[16]
    cdef vec numbers = lane_numbers(elements(a))

    # Visit the row of each lane, or every row below if those are fewer.
    if n - 1 - top > width:
        for i in range(width):
            offsets[i] = (<Py_ssize_t>lane(pivot, i) - top) * stride
            masks[i] = equal(numbers, filled(pivot, i))
    else:
        for i in range(count):
            offsets[i] = (i + 1) * stride
            masks[i] = equal(pivot, filled(pivot, top + i + 1))
    for j in range(columns >> 2):
        swap_columns(4, a + top * stride + 4 * j, count, offsets, masks)
    for j in range(columns & -4, columns):
        swap_columns(1, a + top * stride + j, count, offsets, masks)


cdef inline vec equilibrate(
    Py_ssize_t n, vec* a, Py_ssize_t stride, bint below, bint above, vec* scales, vec* column_sizes
) noexcept nogil:
    """Scale each row's largest entry into [1, 2), exactly, and measure the columns after that.

    `below` and `above` say on which sides of the diagonal there are entries.
    """
    cdef vec zero = zeros(elements(a))
    cdef vec clear = equal(zero, zero), size, scale, entry
    cdef Py_ssize_t first, stop, i, j
    for j in range(n):
        column_sizes[j] = zero
    for i in range(n):
        first = 0 if below else i
        stop = n if above else i + 1
        size = zero
        for j in range(first, stop):
            size = larger(magnitude(a[i * stride + j]), size)
        clear = both(clear, is_moderate(size))
        scales[i] = scale = filled(zero, 1) / binade(size)
        for j in range(first, stop):
            a[i * stride + j] = entry = scale * a[i * stride + j]
            column_sizes[j] = larger(magnitude(entry), column_sizes[j])
    for j in range(n):
        clear = both(clear, is_moderate(column_sizes[j]))
    return clear


cdef inline vec are_even(Py_ssize_t n, const vec* sizes) noexcept nogil:
    cdef vec least = sizes[0], most = sizes[0]
    cdef Py_ssize_t i
    for i in range(1, n):
        least = smaller(sizes[i], least)
        most = larger(sizes[i], most)
    return at_most(most, filled(most, 32) * least)


cdef inline void factor_lu(
    Py_ssize_t n, vec* a, Py_ssize_t stride, vec* pivots, vec* reciprocals, Ahead* ahead
) noexcept nogil:
    """Crout's LU with partial pivoting, which writes each entry once."""
    cdef vec one = filled(zeros(elements(a)), 1), best, size, pivot, reciprocal
    cdef vec* row
    cdef Py_ssize_t i, k
    for k in range(n):
        fetch_ahead(ahead)
        row = a + k * stride
        subtract_products(n - k, k, a + k, stride, row, 1, stride, row + k, one)

        best = magnitude(row[k])
        pivot = filled(best, k)
        for i in range(k + 1, n):
            size = magnitude(a[i * stride + k])
            pivot = select(less(best, size), filled(best, i), pivot)
            best = larger(size, best)
        pivots[k] = pivot
        swap_rows(n, n, k, pivot, a, stride)

        reciprocals[k] = reciprocal = one / row[k]
        for i in range(k + 1, n):
            a[i * stride + k] *= reciprocal
        subtract_products(n - 1 - k, k, row, 1, a + k + 1, stride, 1, row + k + 1, one)


cdef inline vec has_little_growth(
    Py_ssize_t n, const vec* u, Py_ssize_t stride, const vec* column_sizes
) noexcept nogil:
    """Whether U stays within 2n times A, by columns. Random matrices reach about √n times."""
    cdef vec growth = zeros(elements(u)), size
    cdef Py_ssize_t i, j
    # Column j can grow by 2ʲ at most.
    for j in range(4, n):
        size = zeros(elements(u))
        for i in range(j + 1):
            size = larger(magnitude(u[i * stride + j]), size)
        growth = larger(size - filled(size, 2 * n) * column_sizes[j], growth)
    return at_most(growth, zeros(elements(u)))


cdef inline vec is_symmetric(
    Py_ssize_t n, const vec* a, Py_ssize_t stride, vec* weights
) noexcept nogil:
    """To a little less than ε^¾ of √|aᵢᵢaⱼⱼ|, which is what a single matrix is allowed."""
    cdef vec zero = zeros(elements(a))
    cdef vec gaps = zero
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i):
            gaps = either(gaps, a[i * stride + j] - a[j * stride + i])
    cdef vec close = equal(gaps, zero)
    if not lane_bits(invert(close)):
        return close

    cdef vec tolerance_root = filled(zero, 1e-6 if vec is vdouble else 2e-3)
    close = equal(zero, zero)
    for i in range(n):
        weights[i] = tolerance_root * root(magnitude(a[i * stride + i]))
        for j in range(i):
            gaps = magnitude(a[i * stride + j] - a[j * stride + i])
            close = both(close, at_most(gaps, weights[i] * weights[j]))
    return close


cdef inline vec factor_cholesky(
    Py_ssize_t n, vec* a, Py_ssize_t stride, vec* reciprocals, Ahead* ahead
) noexcept nogil:
    """Overwrite the lower triangle with L. A pivot at the level of rounding is not clear."""
    cdef vec zero = zeros(elements(a))
    cdef vec clear = equal(zero, zero), one = filled(zero, 1), noise, reciprocal
    cdef vec* row
    cdef Py_ssize_t i, k
    for k in range(n):
        fetch_ahead(ahead)
        row = a + k * stride
        noise = filled(zero, 4 * n * epsilon(a)) * row[k]
        clear = both(clear, is_moderate(row[k]))
        subtract_products(n - k, k, row, 1, row, 1, stride, row + k, one)
        clear = both(clear, less(noise, row[k]))

        row[k] = root(row[k])
        reciprocals[k] = reciprocal = one / row[k]
        for i in range(k + 1, n):
            a[i * stride + k] *= reciprocal
    return clear


cdef inline vec inverse_norm(
    Py_ssize_t n, const vec* a, Py_ssize_t stride, bint symmetric,
    const vec* lower, const vec* upper, const vec* sizes, vec enough, vec* probe,
) noexcept nogil:
    """Estimate ‖Â⁻¹‖ by a solve and a transposed solve, which is one step of inverse iteration.

    Â is LU with its columns divided by `sizes`, or LLᵀ with its rows so divided too. `lower` and
    `upper` are the reciprocal diagonals. Even a probe that is orthogonal to a null vector gains a
    share of it by rounding in the first solve, which the second one magnifies. A first estimate
    below `enough` stands.
    """
    cdef Py_ssize_t row = 1 if symmetric else stride
    cdef Py_ssize_t column = stride if symmetric else 1
    cdef vec first = zeros(elements(a)), second = first
    cdef Py_ssize_t i
    for i in range(n):
        probe[i] = filled(first, probe_entry(i))
        if symmetric:
            probe[i] *= sizes[i]
    substitute(n, 1, a, stride, 1, lower, probe, 1)
    substitute(n, 1, a, row, column, upper, probe, -1)
    for i in range(n):
        probe[i] *= sizes[i]
        first += magnitude(probe[i])
    if not lane_bits(invert(less(first, enough))):
        return first

    for i in range(n):
        probe[i] *= sizes[i]
    substitute(n, 1, a, column, row, upper, probe, 1)
    substitute(n, 1, a, 1, stride, lower, probe, -1)
    for i in range(n):
        second += magnitude(probe[i] * sizes[i] if symmetric else probe[i])
    return select(less(first, enough), first, second / first)
