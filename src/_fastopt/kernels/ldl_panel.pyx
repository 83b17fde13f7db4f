"""PᵀAP = LDLᵀ with the pivoting of Bunch and Kaufman (1977), a panel of rows at a time.

The rest of A is not updated until the panel ends, so each candidate row is brought up to date
when it is needed. D's diagonal takes the place of L's, and `couplings` holds its off-diagonal.
"""

from libc.string cimport memcpy

from _fastopt.kernels.pivot cimport first_largest
from _fastopt.simd cimport (
    at_most, both, equal, filled, invert, lane_max, lane_numbers, lanes, larger, less, load,
    magnitude, select, splat, store, zeros,
)


# (1 + √17) / 8 gives a 2 × 2 pivot the same bound on growth as two 1 × 1 pivots.
cdef double THRESHOLD = 0.6403882032022076


cdef inline void subtract_rows(
    int vectors, Py_ssize_t count, const real* factors, const real* w, Py_ssize_t step,
    const real* row, real* out,
) noexcept nogil:
    cdef real rest[4 * 16]
    cdef Py_ssize_t width = lanes(w), q
    cdef int v
    for v in range(vectors):
        store(&rest[v * width], load(row + v * width))
    for q in range(count):
        for v in range(vectors):
            term = splat(factors[q * step]) * load(w + q * step + v * width)
            store(&rest[v * width], load(&rest[v * width]) - term)
    for v in range(vectors):
        store(out + v * width, load(&rest[v * width]))


cdef Py_ssize_t update_row(
    Py_ssize_t n, Py_ssize_t first, Py_ssize_t k, Py_ssize_t i, const real* a, Py_ssize_t step,
    const real* w, real* out, real* largest,
) noexcept nogil:
    """Write row i as it is after k pivots, and find its largest entry off the diagonal."""
    cdef Py_ssize_t width = lanes(a), start = k & -width, j = start
    cdef const real* factors = a + first * step + i
    while n - j > 3 * width:
        subtract_rows(4, k - first, factors, w + j, step, a + i * step + j, out + j)
        j += 4 * width
    while j < n:
        subtract_rows(1, k - first, factors, w + j, step, a + i * step + j, out + j)
        j += width

    columns = lane_numbers(a) + splat(<real>start)
    best = zeros(a)
    best_columns = splat(<real>k)
    while start < n:
        wanted = both(at_most(splat(<real>k), columns), invert(equal(columns, splat(<real>i))))
        sizes = both(wanted, magnitude(load(out + start)))
        best_columns = select(less(best, sizes), columns, best_columns)
        best = larger(sizes, best)
        columns += filled(columns, width)
        start += width
    largest[0] = lane_max(best)
    return <Py_ssize_t>first_largest(best, best_columns)


cdef inline void exchange_columns(
    Py_ssize_t rows, real* a, Py_ssize_t step, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(rows):
        a[i], a[j] = a[j], a[i]
        a += step


cdef inline void move_row(
    Py_ssize_t n, Py_ssize_t i, Py_ssize_t p, real* a, Py_ssize_t step
) noexcept nogil:
    """Put row and column i of the upper triangle in the place of a later p."""
    cdef Py_ssize_t j
    for j in range(i + 1, p):
        a[j * step + p] = a[i * step + j]
    memcpy(a + p * step + p, a + i * step + p, (n - p) * sizeof(real))
    a[p * step + p] = a[i * step + i]


cdef inline void divide_single(Py_ssize_t n, Py_ssize_t k, const real* w, real* row) noexcept nogil:
    cdef Py_ssize_t j = k & -lanes(w)
    divisor = splat(w[k] if w[k] != 0 else <real>1)
    while j < n:
        store(row + j, load(w + j) / divisor)
        j += lanes(w)
    row[k] = w[k]


cdef inline void divide_double(
    Py_ssize_t n, Py_ssize_t k, const real* w, real* row, Py_ssize_t step
) noexcept nogil:
    # Dividing the block by its off-diagonal entry, which is its largest, avoids overflow.
    cdef real coupling = w[k + 1], upper = w[k] / coupling, lower = w[step + k + 1] / coupling
    cdef Py_ssize_t j = k & -lanes(w)
    divisor = splat(<real>((upper * lower - 1) * coupling))
    while j < n:
        store(row + j, (splat(lower) * load(w + j) - load(w + step + j)) / divisor)
        store(row + step + j, (splat(upper) * load(w + step + j) - load(w + j)) / divisor)
        j += lanes(w)
    row[k] = w[k]
    row[k + 1] = 0
    row[step + k + 1] = w[step + k + 1]


cdef Py_ssize_t factor_symmetric_panel(
    Py_ssize_t n, Py_ssize_t first, Py_ssize_t last, real* a, Py_ssize_t step, real* w,
    int* swaps, real* couplings,
) noexcept nogil:
    cdef Py_ssize_t k = first, p, size, j
    cdef real largest = 0, rival = 0
    cdef real* row
    while k < last:
        row = w + (k - first) * step
        size = 1
        p = update_row(n, first, k, k, a, step, w, row, &largest)
        if not abs(row[k]) < THRESHOLD * largest:
            p = k
        else:
            # The unused triangle has room to lay the rest of row p out contiguously.
            for j in range(k, p):
                a[p * step + j] = a[j * step + p]
            update_row(n, first, k, p, a, step, w, row + step, &rival)
            if row[k] != 0 and abs(row[k]) >= THRESHOLD * largest * (largest / max(rival, largest)):
                p = k
            elif abs(row[step + p]) >= THRESHOLD * rival:
                memcpy(row + k, row + step + k, ((n + lanes(a) - 1 & -lanes(a)) - k) * sizeof(real))
            else:
                size = 2

        j = k + size - 1
        swaps[k] = k
        swaps[j] = p
        couplings[j] = 0
        if p != j:
            move_row(n, j, p, a, step)
            exchange_columns(k - first, a + first * step, step, j, p)
            exchange_columns(j + 1 - first, w, step, j, p)
        if size == 1:
            divide_single(n, k, row, a + k * step)
        else:
            couplings[k] = row[k + 1]
            divide_double(n, k, row, a + k * step, step)
        k += size
    return k
