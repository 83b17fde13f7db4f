"""A fixed pseudo-random vector, for estimating the norms of inverses."""

from libc.stdint cimport int64_t, uint64_t


cdef inline double probe_entry(Py_ssize_t i) noexcept nogil:
    """A number in [−1, 1). Squaring the hash keeps short sums of entries from cancelling."""
    cdef uint64_t bits = <uint64_t>(i + 1) * 0x9E3779B97F4A7C15ULL
    bits ^= bits >> 29
    return <int64_t>(bits * bits) * 1.0842021724855044e-19
