"""The size of each variable, by which steps are judged and differences are spaced."""

from libc.math cimport fabs, sqrt

from _fastopt.optimize.state cimport State


cdef struct Scales:
    double resolution  # a relative change in x that the gradient shows clearly
    double largest  # of the sizes
    double spread


cdef inline double own_size(State state, Py_ssize_t i) noexcept nogil:
    """Return |x[i]|, raised towards a thousandth of its peak if it seems to be going to zero."""
    cdef double size = fabs(state.here.x[i]), floor = 1e-3 * state.peak[i]
    if size <= 1e-7 * floor:
        return floor
    return max(size, min(floor, 1e4 * size))


cdef inline Scales measure_scales(State state) noexcept nogil:
    cdef Scales scales
    cdef Py_ssize_t i
    scales.resolution = 1e-3 if state.single else 1e-7
    if 1e-9 * fabs(state.here.f) < state.noise < 1e-6 * fabs(state.here.f):
        scales.resolution = 1e-3  # float32 is somewhere inside f
    scales.largest = 0
    for i in range(state.n):
        scales.largest = max(scales.largest, own_size(state, i))
    if scales.largest < 1e-150:  # zero, for all that differences can tell
        scales.largest = 1
    # Among n variables in the same units, one is n times smaller than the rest by chance alone.
    scales.spread = min(state.n, 1000)
    return scales


cdef inline double size_of(State state, Scales* scales, Py_ssize_t i) noexcept nogil:
    cdef double size = scales.spread * own_size(state, i)
    return size if 1e-150 < size < scales.largest else scales.largest


cdef inline double width_of(State state, Scales* scales, Py_ssize_t i) noexcept nogil:
    """Return the step in x[i] over which to difference the gradient: 0 if a bound holds it."""
    cdef double size = size_of(state, scales, i), spacing
    cdef double width = scales.resolution * size
    if state.objective.spacing and state.objective.spacing[i] > 0:
        spacing = state.objective.spacing[i]
        width = min(max(width, spacing, sqrt(1e-2 * size * spacing)), 100 * spacing)
    if not state.lower:
        return width
    if state.is_held(i) or fabs(room_downhill(state, i)) < 1e-3 * width and state.here.g[i] != 0:
        return 0
    return min(width, (state.upper[i] - state.lower[i]) / 2)


cdef inline double room_downhill(State state, Py_ssize_t i) noexcept nogil:
    """Return the step that takes x[i] to the bound that its gradient sends it towards."""
    return (state.lower[i] if state.here.g[i] > 0 else state.upper[i]) - state.here.x[i]


cdef inline bint is_short(State state, double tolerance) noexcept nogil:
    """Whether the proposed step changes each variable by at most this share of its size."""
    cdef Scales scales = measure_scales(state)
    cdef double x, move, size, tiny
    cdef Py_ssize_t i
    for i in range(state.n):
        x = fabs(state.here.x[i])
        move = fabs(state.step * state.direction[i])
        size = min(scales.spread * x, scales.largest) if x > 0 else scales.largest
        # A zero has no digits to get right: it is enough that it stays tiny beside its peak.
        tiny = 1e-3 * state.peak[i] * (tolerance if move > x / 10 else min(tolerance, 1e-6))
        if not (move <= tolerance * size or x + move <= tiny):
            return False
    return True


cdef inline double scatter(Py_ssize_t i, Py_ssize_t seed) noexcept nogil:
    """Return a fixed number of size ½ to 1 that follows no pattern a problem could share."""
    cdef unsigned long long bits = (i + 1 + 1000003 * seed) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9ULL
    cdef double size = 0.5 + (bits >> 44) / 2097152.0
    return size if (bits >> 43) & 1 else -size
