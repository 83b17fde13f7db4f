"""Each family's unit deviance d(y, μ) and its derivatives in η, on vectors.

Families of positive means are written in t = ln μ, and the chain rule takes them to η.
"""

from libc.math cimport NAN

from _fastopt.kernels.exp_log cimport vexp, vexpm1, vlog
from _fastopt.kernels.facts cimport Likelihood
from _fastopt.kernels.links cimport (
    FAR, IDENTITY, INVERSE, LOG, SQRT, Chances, Mean, chances_of, mean_of, within,
)
from _fastopt.simd cimport both, filled, lane_bits, larger, less, magnitude, select, splat, vdouble


cdef enum:
    # As numbered in families.py.
    BINOMIAL
    MULTINOMIAL
    GAUSSIAN
    POWER  # variance μᵖ with p ≥ 1: Poisson, Gamma, inverse Gaussian, Tweedie
    NEGATIVE_BINOMIAL


cdef struct Terms:
    vdouble loss  # d / 2
    vdouble score
    vdouble observed
    vdouble expected
    vdouble pearson


cdef inline vdouble times_log(vdouble x, vdouble y) noexcept nogil:
    """x ln y, and 0 where x is."""
    return both(less(filled(x, 0), x), x * vlog(y))


cdef inline Terms binomial(
    int link, double barrier, vdouble y, vdouble eta, vdouble e
) noexcept nogil:
    cdef Chances p = chances_of(link, eta, e)
    cdef vdouble zero = filled(y, 0), failures = filled(y, 1) - y, saturated = zero
    if lane_bits(less(zero, y * failures)):
        saturated = times_log(y, y) + times_log(failures, failures)
    if barrier:
        failures += splat(barrier)
        y += splat(barrier if link == IDENTITY or link == SQRT else 0)
    return Terms(
        saturated - y * p.log_yes - failures * p.log_no,
        y * p.yes.slope + failures * p.no.slope,
        y * p.yes.bend + failures * p.no.bend,
        -p.yes.slope * p.no.slope,
        zero,
    )


cdef inline Terms gaussian(int link, vdouble y, vdouble eta, vdouble e) noexcept nogil:
    cdef vdouble residual = y - eta, first = filled(y, 1), second = filled(y, 0)
    cdef Mean mean
    if link != IDENTITY:
        mean = mean_of(link, eta, e)
        residual = y - mean.value
        first = mean.value * mean.slope
        second = mean.value * (mean.slope * mean.slope - mean.bend)
    cdef vdouble square = residual * residual, expected = first * first
    return Terms(
        filled(y, 0.5) * square, residual * first, expected - residual * second, expected, square
    )


cdef inline Terms poisson(vdouble y, vdouble mu) noexcept nogil:
    # In u = y / μ alone, rounding costs ε|y − μ| rather than εy.
    cdef vdouble u = y / mu, excess = u - filled(y, 1)
    return Terms(mu * (times_log(u, u) - excess), y - mu, mu, mu, (y - mu) * excess)


cdef inline Terms tweedie(
    double power, int link, vdouble y, vdouble mu, vdouble eta
) noexcept nogil:
    cdef vdouble one = filled(y, 1), a = splat(1 - power), b = splat(2 - power)
    cdef vdouble u = y / mu, excess = u - one
    cdef vdouble size, shape  # the loss is their product, and size is μ²⁻ᵖ
    if power == 2:
        size, shape = one, excess - vlog(u)
    elif power == 3:
        size, shape = one / mu, filled(y, 0.5) * excess * excess / u
    else:
        size = vexp(b * (eta if link == LOG else vlog(mu)))
        shape = (vexpm1(b * vlog(u)) - b * excess) * splat(1 / ((1 - power) * (2 - power)))
    return Terms(size * shape, size * excess, size * (b - a * u), size, size * excess * excess)


cdef inline vdouble log_ratio(vdouble ratio, vdouble excess) noexcept nogil:
    """ln(ratio), given also ratio − 1, which holds the digits that a ratio near 1 has lost."""
    cdef vdouble near = less(magnitude(excess), filled(ratio, 0.25))
    return vlog(ratio) + both(near, (excess - (ratio - filled(ratio, 1))) / ratio)


cdef inline Terms negative_binomial(double theta, vdouble y, vdouble mu) noexcept nogil:
    # Grouped so that nothing cancels, whether y or θ is the larger.
    cdef vdouble size = splat(theta), inverse = filled(y, 1) / (size + mu)
    cdef vdouble ratio = (size + y) * inverse, excess = (y - mu) * inverse
    cdef vdouble other = filled(y, 1) / (mu * ratio), expected = mu * size * inverse
    cdef vdouble own = both(less(filled(y, 0), y), y * log_ratio(y * other, size * excess * other))
    cdef vdouble loss = own - size * log_ratio(ratio, excess)
    return Terms(loss, size * excess, expected * ratio, expected, filled(y, 0))


cdef inline Terms positive(
    const Likelihood* family, vdouble y, vdouble eta, vdouble e
) noexcept nogil:
    # A far row's exp(η) may be out of range at the optimum. Out there a loss is either linear in η,
    # to rounding, or too large for the point to be accepted.
    cdef vdouble inside = within(eta, FAR)
    cdef Mean mean = mean_of(family.link, eta, e)
    cdef Terms terms
    if family.distribution == NEGATIVE_BINOMIAL:
        terms = negative_binomial(family.theta, y, mean.value)
    elif family.power == 1:
        terms = poisson(y, mean.value)
    else:
        terms = tweedie(family.power, family.link, y, mean.value, inside)

    if family.link == LOG:
        terms.loss -= terms.score * (eta - inside)
    else:
        terms.observed = terms.observed * mean.slope * mean.slope + terms.score * mean.bend
        terms.expected *= mean.slope * mean.slope
        terms.score *= mean.slope
    return terms


cdef inline Terms unit_terms(
    const Likelihood* family, vdouble y, vdouble eta, vdouble e
) noexcept nogil:
    """e is `exponential(family.link, eta)`."""
    cdef Terms terms
    cdef bint counts = family.distribution != GAUSSIAN and family.power < 2
    if family.distribution == BINOMIAL:
        terms = binomial(family.link, family.barrier, y, eta, e)
    elif family.distribution == GAUSSIAN:
        terms = gaussian(family.link, y, eta, e)
        if family.link <= INVERSE:
            return terms
    else:
        terms = positive(family, y + splat(family.barrier if counts else 0), eta, e)

    if family.link >= IDENTITY:
        terms.loss = select(less(filled(y, 0), eta), terms.loss, filled(y, NAN))
    cdef vdouble push
    if family.barrier:
        if not counts:
            push = splat(family.barrier) / eta
            terms.loss -= splat(family.barrier) * vlog(eta)
            terms.score += push
            terms.observed += push / eta
        # All that is asked of it here is to be a safe Hessian.
        terms.expected = larger(terms.observed, filled(y, 0.01) * terms.expected)
    return terms
