"""L-BFGS's sweeps over its history: inner products with it, and a weighted sum of it.

Both are bound by memory, so each reads the history once, four rows at a time, while the vectors
that they meet stay in the cache.
"""

from _fastopt.kernels.slabs cimport MAX_SLABS, Sweep, padded, sweep
from _fastopt.simd cimport (
    both, equal, invert, lane_sum, lanes, less, load, magnitude, select, splat,
    store, vdouble, zeros,
)


cdef struct Products:
    const double** rows
    Py_ssize_t stride
    const double** vectors
    Py_ssize_t vector_count
    const double* mask


cdef int inner_products(
    Py_ssize_t n, const double** rows, Py_ssize_t row_count, const double** vectors,
    Py_ssize_t vector_count, const double* mask, double* out, double* partial,
) except -1 nogil:
    cdef Products job = Products(rows, (row_count + 3) // 4 * 4, vectors, vector_count, mask)
    cdef Py_ssize_t sums = job.stride * vector_count
    return sweep(Sweep(products_span, &job, padded(n), sums // 2, sums, partial, False), out)


cdef void products_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Products* job = <Products*>context
    cdef Py_ssize_t group, pair
    for group in range(job.stride // 4):
        for pair in range(job.vector_count // 2):
            four_by_two(job.rows + 4 * group, job.vectors + 2 * pair, job.mask, i, stop,
                        sums + 2 * pair * job.stride + 4 * group, job.stride)


cdef inline void four_by_two(
    const double** rows, const double** vectors, const double* mask, Py_ssize_t i, Py_ssize_t stop,
    double* sums, Py_ssize_t stride,
) noexcept nogil:
    cdef vdouble[4] first, second
    cdef int r
    for r in range(4):
        first[r] = second[r] = zeros(mask)
    while i < stop:
        u = load(vectors[0] + i)
        v = load(vectors[1] + i)
        if mask:
            u = both(u, load(mask + i))
            v = both(v, load(mask + i))
        for r in range(4):
            row = load(rows[r] + i)
            first[r] += row * u
            second[r] += row * v
        i += lanes(mask)
    for r in range(4):
        sums[r] = lane_sum(first[r])
        sums[stride + r] = lane_sum(second[r])


cdef struct Mixture:
    const double** rows
    Py_ssize_t groups
    const double* weights
    double a
    const double* g
    double* out


cdef int weighted_sum(
    Py_ssize_t n, const double** rows, Py_ssize_t row_count, const double* weights, double a,
    const double* g, double* out, double* slope,
) except -1 nogil:
    cdef Mixture job = Mixture(rows, (row_count + 3) // 4, weights, a, g, out)
    cdef double[MAX_SLABS] partial
    return sweep(Sweep(sum_span, &job, padded(n), row_count + 2, 1, &partial[0], True), slope)


cdef void sum_span(void* context, Py_ssize_t start, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Mixture job = (<Mixture*>context)[0]
    cdef const double* source = job.g
    cdef const double* rows[4]
    cdef vdouble[4] weights
    cdef Py_ssize_t group, i, r
    factor = splat(job.a)
    slope = zeros(source)
    for group in range(max(job.groups, 1)):
        for r in range(4):
            rows[r] = job.rows[4 * group + r]
            weights[r] = splat(job.weights[4 * group + r])
        i = start
        while i < stop:
            total = factor * load(source + i)
            for r in range(4):
                total += weights[r] * load(rows[r] + i)
            store(job.out + i, total)
            if group >= job.groups - 1:
                slope += total * load(job.g + i)
            i += lanes(source)
        source = job.out
        factor = splat(<double>1)
    sums[0] = lane_sum(slope)


cdef struct Faces:
    Box box
    double reach
    double* d


cdef int choose_free(Py_ssize_t n, Box box, double reach, double* changes) except -1 nogil:
    cdef Faces job = Faces(box, reach, NULL)
    cdef double[MAX_SLABS] partial
    return sweep(Sweep(free_span, &job, padded(n), 6, 1, &partial[0], False), changes)


cdef void free_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Faces job = (<Faces*>context)[0]
    changes = zero = zeros(job.d)
    while i < stop:
        g = load(job.box.g + i)
        lower, upper = load(job.box.lower + i), load(job.box.upper + i)
        room = select(less(zero, g), lower, upper) - load(job.box.x + i)
        free = both(less(splat(job.reach) * magnitude(g), magnitude(room)), less(lower, upper))
        was_free = load(job.box.free + i)
        changes += both(splat(<double>1), select(free, invert(was_free), was_free))
        store(job.box.free + i, free)
        i += lanes(job.d)
    sums[0] = lane_sum(changes)


cdef int confine(Py_ssize_t n, Box box, double* d, double* slope) except -1 nogil:
    cdef Faces job = Faces(box, 0, d)
    cdef double[MAX_SLABS] partial
    return sweep(Sweep(confine_span, &job, padded(n), 6, 1, &partial[0], False), slope)


cdef void confine_span(void* context, Py_ssize_t i, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Faces job = (<Faces*>context)[0]
    slope = zero = zeros(job.d)
    while i < stop:
        x, g, d = load(job.box.x + i), load(job.box.g + i), load(job.d + i)
        lower, upper = load(job.box.lower + i), load(job.box.upper + i)
        blocked = equal(x, select(less(d, zero), lower, upper))
        room = select(less(zero, g), lower, upper) - x
        d = select(load(job.box.free + i), select(blocked, zero, d), room)
        store(job.d + i, d)
        slope += g * d
        i += lanes(job.d)
    sums[0] = lane_sum(slope)
