"""Inverse links μ(η) on vectors, with two derivatives of ln μ. Nothing is clipped."""

from libc.math cimport log, log1p, sqrt

from _fastopt.kernels.exp_log cimport vexp, vexpm1, vlog, vlog1p, vlog1p_unit
from _fastopt.simd cimport filled, larger, less, magnitude, root, select, smaller, vdouble


cdef enum:
    # In the order of `LINKS` in families.py.
    LOGIT
    PROBIT
    CLOGLOG
    LOG
    # From here on the mean is a power of the predictor.
    IDENTITY
    INVERSE
    INVERSE_SQUARED
    SQRT


cdef enum:
    FAR = 600  # beyond it, exp(±η) times any datum may be out of range


cdef struct Mean:
    vdouble value
    vdouble slope  # d ln μ / dη
    vdouble bend  # −d² ln μ / dη²


cdef struct Chances:
    # A probability and its complement, each accurate however small it is.
    Mean yes, no
    vdouble log_yes, log_no


cdef inline Chances chances(Mean yes, Mean no, vdouble log_yes, vdouble log_no) noexcept nogil:
    cdef Chances both
    both.yes, both.no, both.log_yes, both.log_no = yes, no, log_yes, log_no
    return both


cdef inline double link_of(int link, double mean) noexcept nogil:
    """η(μ), as closely as a start needs it."""
    if link == LOGIT:
        return log(mean) - log1p(-mean)
    if link == PROBIT:
        return 4.91 * (mean**0.14 - (1 - mean)**0.14)  # Tukey's lambda approximation
    if link == CLOGLOG:
        return log(-log1p(-mean))
    if link == LOG:
        return log(mean)
    if link == SQRT:
        return sqrt(mean)
    return mean if link == IDENTITY else 1 / mean if link == INVERSE else 1 / (mean * mean)


cdef inline vdouble within(vdouble eta, double limit) noexcept nogil:
    return smaller(filled(eta, limit), larger(filled(eta, -limit), eta))


cdef inline vdouble exponential(int link, vdouble eta) noexcept nogil:
    """The exponential that a link starts from. Its own loop runs faster than as part of a chain."""
    if link == LOGIT:
        return vexp(-magnitude(eta))
    if link == PROBIT:
        return vexp(filled(eta, -0.5) * eta * eta)
    return vexp(within(eta, FAR)) if link <= LOG else eta


cdef inline Mean mean_of(int link, vdouble eta, vdouble e) noexcept nogil:
    """The log link, and those where μ = ηᵠ. Here and below, e is `exponential(link, eta)`."""
    cdef vdouble one = filled(eta, 1)
    if link == LOG:
        return Mean(e, one, filled(eta, 0))

    cdef vdouble inverse = one / eta, value = eta * eta
    cdef double power = 2
    if link == IDENTITY:
        value, power = eta, 1
    elif link == INVERSE:
        value, power = inverse, -1
    elif link == INVERSE_SQUARED:
        value, power = root(inverse), -0.5
    cdef vdouble slope = filled(eta, power) * inverse
    return Mean(value, slope, slope * inverse)


cdef inline Chances logistic(vdouble eta, vdouble odds) noexcept nogil:
    cdef vdouble zero = filled(eta, 0), one = filled(eta, 1)
    cdef vdouble likely = one / (one + odds), unlikely = odds * likely
    cdef vdouble log_likely = -vlog1p_unit(odds)
    cdef vdouble yes = select(less(eta, zero), unlikely, likely)
    cdef vdouble no = select(less(eta, zero), likely, unlikely)
    return chances(
        Mean(yes, no, likely * unlikely),
        Mean(no, -yes, likely * unlikely),
        log_likely + smaller(zero, eta),
        log_likely - larger(zero, eta),
    )


cdef inline vdouble scaled_normal_tail(vdouble x) noexcept nogil:
    """Φ(−x) exp(x²/2) for x ≥ 0, to rounding.

    Times x + 5 it is smooth in t = (x − 5) / (x + 5) on all of [−1, 1]. The coefficients are
    those of its Chebyshev interpolant, from `mpmath.chebyfit`, highest power first.
    """
    cdef double[24] coefficients = [
        -1.4191921893580604e-10, -7.842796363635921e-10, 1.322102962781694e-09,
        9.268659037027118e-09, -7.068045653980906e-09, -6.740161179772032e-08,
        3.87533092243584e-08, 4.334561019475754e-07, -3.337060350835977e-07,
        -2.768861633372941e-06, 3.979457180792049e-06, 1.6680843519640492e-05,
        -4.976236467507681e-05, -5.9375585163440916e-05, 0.0005448989774454366,
        -0.0007978694284287862, -0.002993376760347635, 0.02079506680331947,
        -0.06911863870695671, 0.16502036617018967, -0.31353315667128584,
        0.49530561596998063, -0.6653825028900568, 0.769193049750063,
    ]
    cdef vdouble inverse = filled(x, 1) / (x + filled(x, 5))
    cdef vdouble t = (x - filled(x, 5)) * inverse, square = t * t
    cdef vdouble odd = filled(x, coefficients[0]), even = filled(x, coefficients[1])
    cdef int term
    for term in range(1, 12):
        odd = odd * square + filled(x, coefficients[2 * term])
        even = even * square + filled(x, coefficients[2 * term + 1])
    return (even + t * odd) * inverse


cdef inline Chances normal(vdouble eta, vdouble bell) noexcept nogil:
    cdef vdouble one = filled(eta, 1), peak = filled(eta, 0.3989422804014327)  # 1 / √(2π)
    cdef vdouble x = magnitude(eta), exponent = filled(eta, -0.5) * x * x
    cdef vdouble scaled = scaled_normal_tail(x)
    cdef vdouble tail = scaled * bell, body = one - tail
    cdef vdouble log_tail = vlog(scaled) + exponent, log_body = -vlog1p_unit(tail / body)
    cdef vdouble tail_hazard = peak / scaled, body_hazard = peak * bell / body

    cdef vdouble low = less(eta, filled(eta, 0))
    cdef vdouble up = select(low, tail_hazard, body_hazard)
    cdef vdouble down = select(low, body_hazard, tail_hazard)
    return chances(
        Mean(select(low, tail, body), up, up * (up + eta)),
        Mean(select(low, body, tail), -down, down * (down - eta)),
        select(low, log_tail, log_body),
        select(low, log_body, log_tail),
    )


cdef inline Chances extreme_value(vdouble eta, vdouble u) noexcept nogil:
    """1 − μ = exp(−u), with u = exp(η)."""
    cdef vdouble one = filled(eta, 1)
    cdef vdouble no = vexp(-u), yes = -vexpm1(-u)
    cdef vdouble slope = u * no / yes
    # ln μ = ln(rounded μ) + what was dropped, by rounding near 1 or by the limit on η.
    cdef vdouble below = smaller(filled(eta, 0), eta + filled(eta, FAR))
    cdef vdouble dropped = select(less(no, yes), (one - yes) - no, below)
    return chances(
        Mean(yes, slope, slope * (u + (slope - one))), Mean(no, -u, u), vlog(yes) + dropped, -u
    )


cdef inline Chances chances_of(int link, vdouble eta, vdouble e) noexcept nogil:
    if link == LOGIT:
        return logistic(eta, e)
    if link == PROBIT:
        return normal(eta, e)
    if link == CLOGLOG:
        return extreme_value(eta, e)

    cdef Mean yes = mean_of(link, eta, e)
    cdef vdouble no = -vexpm1(eta) if link == LOG else filled(eta, 1) - yes.value
    cdef vdouble odds = yes.value / no, slope = -odds * yes.slope
    cdef vdouble bend = slope * slope + odds * (yes.slope * yes.slope - yes.bend)
    cdef vdouble log_yes = eta if link == LOG else vlog(yes.value)
    return chances(yes, Mean(no, slope, bend), log_yes, -vlog1p(odds))
