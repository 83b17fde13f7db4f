"""Vectors measured against a width for each variable. Widths need few digits, so are float32."""

from _fastopt.simd cimport (
    lane_max, lane_sum, lanes, larger, load, load_widened, magnitude, splat, store, zeros,
)


cdef double weighted_size(Py_ssize_t n, const double* r, const float* w) noexcept nogil:
    cdef Py_ssize_t i = 0
    total = zeros(r)
    while i < n:
        total += magnitude(load(r + i)) * load_widened(w + i)
        i += lanes(r)
    return lane_sum(total)


cdef double longest_share(Py_ssize_t n, const double* p, const float* w) noexcept nogil:
    cdef Py_ssize_t i = 0
    longest = zeros(p)
    while i < n:
        # Where the width is zero so is p, and `larger` drops the NaN.
        longest = larger(magnitude(load(p + i)) / load_widened(w + i), longest)
        i += lanes(p)
    return lane_max(longest)


cdef void weigh(
    Py_ssize_t n, double a, const double* r, const float* w, double* out
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n:
        width = load_widened(w + i)
        store(out + i, (splat(a) * load(r + i)) * width * width)
        i += lanes(r)
