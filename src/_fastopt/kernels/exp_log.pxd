"""eˣ, eˣ − 1, ln x and ln(1 + x) on vectors, to about one unit in the last place.

Overflow, subnormals, infinities and NaN behave as in C, but raise no error.
"""

from libc.math cimport INFINITY, M_LOG2E, M_SQRT2, NAN

from _fastopt.simd cimport (
    at_most, both, either, equal, filled, invert, larger, less, select, shift_left, shift_right,
    smaller, vdouble, vec,
)


cdef inline vec _by_precision(vec like, double for_double, double for_float) noexcept nogil:
    return filled(like, for_double if vec is vdouble else for_float)


cdef inline vec _integer_shifter(vec like) noexcept nogil:
    """2^(fraction bits): added to a small integer, it leaves that integer in the low bits."""
    return _by_precision(like, 4503599627370496.0, 8388608.0)


cdef inline vec _nearest_integer(vec x) noexcept nogil:
    cdef vec shifter = _integer_shifter(x) * filled(x, 1.5)
    return (x + shifter) - shifter


cdef inline vec _power_of_two(vec k) noexcept nogil:
    """2ᵏ for an integer k in the normal range."""
    cdef vec biased = k + (_integer_shifter(k) + _by_precision(k, 1023, 127))
    return shift_left(biased, 52 if vec is vdouble else 23)


cdef inline vec _ln2_head(vec like) noexcept nogil:
    """The leading 15 bits of ln 2, so that its product with an exponent is exact."""
    return filled(like, 0.693145751953125)


cdef inline vec _ln2_tail(vec like) noexcept nogil:
    return filled(like, 1.4286068203094173e-06)


cdef inline vec _reduced_expm1(vec x, vec k) noexcept nogil:
    """eʳ − 1 for r = x − k ln 2, |r| ≤ ½ ln 2, by Taylor's series up to rounding level."""
    cdef vec r = (x - k * _ln2_head(x)) - k * _ln2_tail(x)
    cdef vec square = r * r

    # The even and the odd terms make two short chains in place of one long one.
    cdef int order = 12 if vec is vdouble else 6
    cdef double factorial = 479001600 if vec is vdouble else 720
    cdef vec even = filled(x, 1 / factorial)
    cdef vec odd = filled(x, 1 / (factorial * (order + 1)))
    cdef int _
    for _ in range(order // 2 - 1):
        factorial /= order * (order - 1)
        order -= 2
        even = even * square + filled(x, 1 / factorial)
        odd = odd * square + filled(x, 1 / (factorial * (order + 1)))
    return r + square * (even + r * odd)


cdef inline vec _times_power_of_two(vec x, vec k) noexcept nogil:
    """x·2ᵏ in two steps, since 2ᵏ may be out of range when the product is not."""
    cdef vec half = _nearest_integer(k * filled(k, 0.5))
    return x * _power_of_two(half) * _power_of_two(k - half)


cdef inline vec vexp(vec x) noexcept nogil:
    cdef vec limit = _by_precision(x, 750, 105)
    x = smaller(limit, larger(-limit, x))
    cdef vec k = _nearest_integer(x * filled(x, M_LOG2E))
    return _times_power_of_two(filled(x, 1) + _reduced_expm1(x, k), k)


cdef inline vec vexpm1(vec x) noexcept nogil:
    x = smaller(_by_precision(x, 750, 105), larger(filled(x, -40), x))
    cdef vec k = _nearest_integer(x * filled(x, M_LOG2E))
    # eˣ − 1 = 2ᵏ (eʳ − 1 + (1 − 2⁻ᵏ)), and 2⁻ᵏ is negligible beyond k = 60.
    cdef vec rest = filled(x, 1) - _power_of_two(-smaller(filled(x, 60), k))
    return _times_power_of_two(_reduced_expm1(x, k) + rest, k)


cdef inline vec _reduced_log(vec f, vec k) noexcept nogil:
    """ln(2ᵏ(1 + f)) for √½ ≤ 1 + f ≤ √2, from ln(1 + f) = 2 atanh s with s = f / (2 + f)."""
    cdef vec s = f / (filled(f, 2) + f)
    cdef vec square = s * s
    cdef int term, terms = 10 if vec is vdouble else 4
    cdef vec series = filled(f, 2.0 / (2 * terms + 1))
    for term in range(terms - 1, 0, -1):
        series = series * square + filled(f, 2.0 / (2 * term + 1))
    # As 2s = f − sf, the exact f leads and the rounding of s touches only the correction.
    return k * _ln2_head(f) + (f - (s * (f - square * series) - k * _ln2_tail(f)))


cdef inline vec vlog(vec x) noexcept nogil:
    cdef vec zero = filled(x, 0), one = filled(x, 1), infinity = filled(x, INFINITY)
    cdef vec tiny = less(x, filled(x, 1e-30))
    cdef vec normal = select(tiny, x * filled(x, 18446744073709551616.0), x)

    # Infinity's bits are those of the exponent field.
    cdef vec m = either(both(normal, invert(infinity)), one)
    cdef vec biased = either(shift_right(normal, 52 if vec is vdouble else 23), _integer_shifter(x))
    cdef vec k = biased - (_integer_shifter(x) + _by_precision(x, 1023, 127))
    cdef vec high = less(filled(x, M_SQRT2), m)
    k += both(high, one) - both(tiny, filled(x, 64))
    cdef vec result = _reduced_log(select(high, m * filled(x, 0.5), m) - one, k)

    result = select(less(x, infinity), result, x)
    return select(at_most(x, zero), select(equal(x, zero), -infinity, filled(x, NAN)), result)


cdef inline vec vlog1p(vec x) noexcept nogil:
    cdef vec one = filled(x, 1)
    cdef vec u = one + x
    # To first order, what rounding dropped from u adds its own size over u.
    cdef vec correction = (x - (u - one)) / u
    return vlog(u) + both(equal(correction, correction), correction)


cdef inline vec vlog1p_unit(vec x) noexcept nogil:
    """ln(1 + x) for 0 ≤ x ≤ 1 only, at half the cost of `vlog1p`."""
    cdef vec high = less(filled(x, M_SQRT2 - 1), x)
    cdef vec f = select(high, x * filled(x, 0.5) - filled(x, 0.5), x)
    return _reduced_log(f, both(high, filled(x, 1)))
