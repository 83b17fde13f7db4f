"""Operations on contiguous vectors, on one thread."""

from libc.math cimport isfinite, sqrt

from _fastopt.simd cimport (
    lane_max, lane_sum, lanes, larger, load, load_first, magnitude, real, splat, store, zeros,
)


cdef real dot(Py_ssize_t n, const real* x, const real* y) noexcept nogil:
    cdef Py_ssize_t width = lanes(x), i = 0

    # Four sums hide the latency of the multiply-add.
    first = second = third = fourth = zeros(x)
    while i + 4 * width <= n:
        first += load(x + i) * load(y + i)
        second += load(x + i + width) * load(y + i + width)
        third += load(x + i + 2 * width) * load(y + i + 2 * width)
        fourth += load(x + i + 3 * width) * load(y + i + 3 * width)
        i += 4 * width
    while i + width <= n:
        first += load(x + i) * load(y + i)
        i += width
    second += load_first(x + i, n - i) * load_first(y + i, n - i)
    return lane_sum((first + second) + (third + fourth))


cdef void add_scaled(Py_ssize_t n, real a, const real* x, real* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * x[i]


cdef void combine(
    Py_ssize_t n, real a, const real* x, real b, const real* y, real* out
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + lanes(x) <= n:
        store(out + i, splat(a) * load(x + i) + splat(b) * load(y + i))
        i += lanes(x)
    while i < n:
        out[i] = a * x[i] + b * y[i]
        i += 1


cdef void scale(Py_ssize_t n, real a, const real* x, real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a * x[i]


cdef real max_abs(Py_ssize_t n, const real* x) noexcept nogil:
    cdef Py_ssize_t i = n % lanes(x)
    largest = magnitude(load_first(x, i))
    # v − v is zero for a finite v and NaN otherwise.
    poison = largest - largest
    while i < n:
        v = load(x + i)
        largest = larger(magnitude(v), largest)
        poison += v - v
        i += lanes(x)
    return lane_max(largest) + lane_sum(poison)


cdef real norm(Py_ssize_t n, const real* x) noexcept nogil:
    # Above this sum, squares that underflowed are below its rounding error.
    cdef real safe = 1e-270 if real is double else 1e-22
    cdef real squares = dot(n, x, x)
    if squares > safe and isfinite(squares):
        return sqrt(squares)

    cdef double largest = max_abs(n, x), total = 0
    cdef Py_ssize_t i
    if not largest > 0:
        return squares
    for i in range(n):
        total += (x[i] / largest) * (x[i] / largest)
    return largest * sqrt(total)


cdef bint all_finite(Py_ssize_t n, const real* x) noexcept nogil:
    return isfinite(max_abs(n, x))
