"""The end of a search for a pivot that ran in every lane."""

from libc.math cimport INFINITY

from _fastopt.simd cimport equal, filled, lane, lane_bits, lane_max, select, splat, vec


cdef extern from * nogil:
    int trailing_zeros "__builtin_ctz"(unsigned int bits)


cdef inline double first_largest(vec sizes, vec places) noexcept nogil:
    """The least of the places whose size is the largest. No size may be NaN."""
    is_largest = equal(sizes, splat(lane_max(sizes)))
    cdef int bits = lane_bits(is_largest)
    if bits & (bits - 1):
        return -lane_max(select(is_largest, -places, filled(sizes, -INFINITY)))
    return lane(places, trailing_zeros(bits))
