"""The sweeps that every minimiser makes, each fused into one pass over its vectors."""

from libc.string cimport memcpy

from _fastopt.kernels.slabs cimport MAX_SLABS, Span, Sweep, padded, sweep
from _fastopt.simd cimport (
    both, lane_sum, lanes, larger, less, load, magnitude, smaller, splat, store, zeros,
)


# Up to this length a second core costs more than it saves: the function wants these vectors next,
# in the cache of its own.
cdef Py_ssize_t ALONE = 500_000


cdef struct Operands:
    const double* x
    const double* g
    const double* d
    const double* lower
    const double* upper
    double a
    double b
    double* out


cdef inline int run(
    Span span, void* job, Py_ssize_t n, Py_ssize_t streams, Py_ssize_t count, double* sums
) except -1 nogil:
    cdef double[3 * MAX_SLABS] partial
    return sweep(Sweep(span, job, n, streams if n > ALONE else 0, count, &partial[0], False), sums)


cdef int advance(
    Py_ssize_t n, const double* x, const double* g, double step, const double* d,
    const double* lower, const double* upper, double* out, double* sums,
) except -1 nogil:
    cdef Operands job = Operands(x, g, d, lower, upper, step, 0, out)
    return run(advance_span, &job, padded(n), 3, 2, sums)


cdef void advance_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Operands job = (<Operands*>context)[0]
    distance = change = zeros(job.x)
    while i < stop:
        x = load(job.x + i)
        moved = x + splat(job.a) * load(job.d + i)
        if job.lower:
            moved = smaller(load(job.upper + i), larger(load(job.lower + i), moved))
            change += load(job.g + i) * (moved - x)
        distance += magnitude(moved - x)
        store(job.out + i, moved)
        i += lanes(job.x)
    sums[0] = lane_sum(distance)
    sums[1] = lane_sum(change)


cdef int slope_along(
    Py_ssize_t n, const double* x, const double* g, const double* d,
    const double* lower, const double* upper, double* slope,
) except -1 nogil:
    cdef Operands job = Operands(x, g, d, lower, upper, 0, 0, NULL)
    return run(slope_span, &job, padded(n), 2, 1, slope)


cdef void slope_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Operands job = (<Operands*>context)[0]
    total = other = zeros(job.g)
    while i < stop:
        d = load(job.d + i)
        if job.lower:
            x = load(job.x + i)
            d = both(d, both(less(load(job.lower + i), x), less(x, load(job.upper + i))))
        # Two sums take turns, to hide the latency of the multiply-add.
        total, other = other, total + load(job.g + i) * d
        i += lanes(job.g)
    sums[0] = lane_sum(total + other)


cdef struct Ends:
    const double* x
    const double* old_x
    const double* g
    const double* old_g
    double* s
    double* y


cdef int secant_pair(
    Py_ssize_t n, const double* x, const double* old_x, const double* g, const double* old_g,
    double* s, double* y, double* sums,
) except -1 nogil:
    cdef Ends job = Ends(x, old_x, g, old_g, s, y)
    return run(secant_span, &job, padded(n), 6, 3, sums)


cdef void secant_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Ends job = (<Ends*>context)[0]
    sy = yy = sg = zeros(job.x)
    while i < stop:
        old_g = load(job.old_g + i)
        s = load(job.x + i) - load(job.old_x + i)
        y = load(job.g + i) - old_g
        store(job.s + i, s)
        store(job.y + i, y)
        sy += s * y
        yy += y * y
        sg += s * old_g
        i += lanes(job.x)
    sums[0] = lane_sum(sy)
    sums[1] = lane_sum(yy)
    sums[2] = lane_sum(sg)


cdef int blend(
    Py_ssize_t n, double a, const double* v, double b, const double* g, double* out, double* slope
) except -1 nogil:
    cdef Operands job = Operands(NULL, g, v, NULL, NULL, a, b, out)
    return run(blend_span, &job, padded(n), 3, 1, slope)


cdef void blend_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Operands job = (<Operands*>context)[0]
    total = zeros(job.g)
    while i < stop:
        g = load(job.g + i)
        mixed = splat(job.a) * load(job.d + i) + splat(job.b) * g
        store(job.out + i, mixed)
        total += g * mixed
        i += lanes(job.g)
    sums[0] = lane_sum(total)


cdef int copy(Py_ssize_t n, const double* x, double* out) except -1 nogil:
    cdef Operands job = Operands(x, NULL, NULL, NULL, NULL, 0, 0, out)
    return run(copy_span, &job, n, 2, 0, NULL) if n else 0


cdef void copy_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Operands* job = <Operands*>context
    memcpy(job.out + i, job.x + i, (stop - i) * sizeof(double))
