"""The sums across several vectors at once, by a transpose that adds as it goes."""

from _fastopt.simd cimport lanes, load, real, store, zip_high, zip_low


cdef inline void fold_pairs(real* square, int half) noexcept nogil:
    cdef int i
    for i in range(half if half < lanes(square) else 0):
        first, second = load(square + i * lanes(square)), load(square + (half + i) * lanes(square))
        sums = zip_low(first, second, half) + zip_high(first, second, half)
        store(square + i * lanes(square), sums)


cdef inline void fold(real* square, real* out) noexcept nogil:
    """out[i] = the sum of vector i, for `lanes` vectors, which this destroys."""
    fold_pairs(square, 8)
    fold_pairs(square, 4)
    fold_pairs(square, 2)
    fold_pairs(square, 1)
    store(out, load(square))
