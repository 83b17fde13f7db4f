"""The deviance, scores and curvatures of a block of rows: sums of w · d(y, μ(η)) and its slopes."""

from libc.math cimport INFINITY

from _fastopt.kernels.deviances cimport BINOMIAL, MULTINOMIAL, POWER, Terms, unit_terms
from _fastopt.kernels.exp_log cimport vexp, vlog1p
from _fastopt.kernels.links cimport LOG, LOGIT, chances_of, exponential, mean_of
from _fastopt.simd cimport (
    both, either, equal, filled, invert, lane_bits, lane_max, lane_numbers, lane_sum,
    lanes, larger, less, load, load_first, magnitude, select, smaller, splat, store, vdouble, zeros,
)


cdef inline vdouble load_rows(const double* values, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """A vector of rows from i on, with zeros beyond the last. NULL stands for ones."""
    if values == NULL:
        return both(less(lane_numbers(values), splat(<double>(count - i))), splat(<double>1))
    if i + lanes(values) <= count:
        return load(values + i)
    return load_first(values + i, count - i)


cdef inline void exponentiate(int link, Rows rows) noexcept nogil:
    """Leave the link's exponentials where the curvatures will go."""
    cdef Py_ssize_t i = 0
    while i < rows.count and link <= LOG:
        store(rows.curvature + i, exponential(link, load(rows.eta + i)))
        i += lanes(rows.eta)


cdef inline void weigh_single(
    Likelihood family, Rows rows, bint expected, Sums* sums
) noexcept nogil:
    cdef vdouble zero = zeros(rows.y), loss = zero, pearson = zero, total = zero
    cdef vdouble y, weight, counted, curvature
    cdef Terms terms
    cdef Py_ssize_t i = 0
    exponentiate(family.link, rows)
    while i < rows.count:
        y = load_rows(rows.y, i, rows.count)
        terms = unit_terms(&family, y, load(rows.eta + i), load(rows.curvature + i))
        weight = load_rows(rows.weights, i, rows.count)
        counted = less(zero, weight)
        curvature = both(counted, weight * (terms.expected if expected else terms.observed))
        store(rows.score + i, both(counted, weight * terms.score))
        store(rows.curvature + i, curvature)
        loss += both(counted, weight * terms.loss)
        pearson += both(counted, weight * terms.pearson)
        total += curvature
        i += lanes(rows.y)
    sums.deviance += 2 * lane_sum(loss)
    sums.pearson += lane_sum(pearson)
    sums.curvature += lane_sum(total)


cdef inline void weigh_known(
    Likelihood family, int distribution, int link, double power, Rows rows, bint expected,
    Sums* sums,
) noexcept nogil:
    """Given these as constants, the compiler drops every branch from the loop."""
    family.distribution, family.link, family.power, family.barrier = distribution, link, power, 0
    weigh_single(family, rows, expected, sums)


cdef bint weigh_logistic(Rows rows, Sums* sums) noexcept nogil:
    """The commonest case: no weights, and y either 0 or 1. Return False if y is not.

    The loss is Σ ln(1 + e) and a linear term, with e = exp(−|η|) ≤ 1. That sum is the logarithm of
    a product, so a block needs one logarithm.
    """
    cdef vdouble zero = zeros(rows.y), one = filled(zero, 1), product = zero, linear = zero
    cdef vdouble total = zero, fractions = zero, y, present, margin, odds, likely, miss
    cdef Py_ssize_t width = lanes(rows.y), count = (rows.count + width - 1) // width, i
    exponentiate(LOGIT, rows)
    for i in range(count):
        y = load_rows(rows.y, i * width, rows.count)
        present = less(lane_numbers(rows.y), filled(zero, rows.count - i * width))
        fractions += y * (one - y)
        margin = both(present, (y + y - one) * load(rows.eta + i * width))
        odds = both(present, load(rows.curvature + i * width))
        product += odds + product * odds  # less 1, to keep the digits of a tiny loss
        linear += larger(zero, -margin)
        likely = one / (one + odds)
        miss = select(less(margin, zero), likely, odds * likely)
        store(rows.score + i * width, (y + y - one) * miss)
        store(rows.curvature + i * width, odds * likely * likely)
        total += odds * likely * likely
    if lane_bits(less(zero, fractions)):
        return False
    sums.deviance += 2 * lane_sum(vlog1p(product) + linear)
    sums.curvature += lane_sum(total)
    return True


cdef inline vdouble softmax(
    const Likelihood* family, double* eta, Py_ssize_t stride, double* others, vdouble y
) noexcept nogil:
    """Turn predictors into probabilities p, put each 1 − p in `others`, and return −ln p[y]."""
    cdef int first = family.classes - family.predictors, k
    cdef vdouble zero = filled(y, 0), one = filled(y, 1), own = zero, winner = zero, value
    cdef vdouble top = filled(y, 0 if first else -INFINITY)
    for k in range(first, family.classes):
        value = load(eta + (k - first) * stride)
        own = select(equal(y, filled(y, k)), value, own)
        winner = select(less(top, value), filled(y, k), winner)
        top = larger(top, value)

    # The winner's 1 stays out of the sum, so that a small complement keeps its digits.
    cdef vdouble rest = both(less(zero, winner), vexp(-top)) if first else zero
    for k in range(first, family.classes):
        value = vexp(load(eta + (k - first) * stride) - top)
        store(eta + (k - first) * stride, value)
        rest += both(invert(equal(winner, filled(y, k))), value)

    cdef vdouble inverse = one / (one + rest)
    for k in range(family.predictors):
        value = load(eta + k * stride)
        store(eta + k * stride, value * inverse)
        store(others + k * stride, (rest + (one - value)) * inverse)
    return vlog1p(rest) + (top - own)


cdef void weigh_classes(const Likelihood* family, Rows rows, Sums* sums) noexcept nogil:
    cdef vdouble zero = zeros(rows.y), loss = zero, total = zero
    cdef vdouble y, weight, counted, surprise, chance, complement, seen, curvature
    cdef int first = family.classes - family.predictors, k
    cdef Py_ssize_t i = 0, at
    while i < rows.count:
        y = load_rows(rows.y, i, rows.count)
        weight = load_rows(rows.weights, i, rows.count)
        counted = less(zero, weight)
        surprise = softmax(family, rows.eta + i, rows.stride, rows.score + i, y)
        loss += both(counted, weight * surprise)
        for k in range(family.predictors):
            at = k * rows.stride + i
            chance = both(counted, weight * load(rows.eta + at))
            complement = both(counted, load(rows.score + at))
            curvature = chance * complement
            seen = equal(y, filled(y, k + first))
            store(rows.score + at, select(seen, weight * complement, -chance))
            store(rows.curvature + at, curvature)
            total += curvature
        i += lanes(rows.y)
    sums.deviance += 2 * lane_sum(loss)
    sums.curvature += lane_sum(total)


cdef void weigh_rows(
    const Likelihood* likelihood, const Rows* rows, bint expected, Sums* sums
) noexcept nogil:
    cdef Likelihood family = likelihood[0]
    if family.distribution == MULTINOMIAL:
        weigh_classes(likelihood, rows[0], sums)
    elif family.link == LOGIT:
        # A product of 1000 factors up to 2 cannot overflow.
        if rows.weights == NULL and rows.count <= 2000 and weigh_logistic(rows[0], sums):
            return
        weigh_known(family, BINOMIAL, LOGIT, 0, rows[0], True, sums)
    elif family.distribution == POWER and family.link == LOG and family.power == 1:
        weigh_known(family, POWER, LOG, 1, rows[0], True, sums)
    else:
        weigh_single(family, rows[0], expected, sums)


cdef void invert_link(const Likelihood* likelihood, const Rows* rows) noexcept nogil:
    cdef int link = likelihood.link
    cdef Py_ssize_t i = 0
    while i < rows.count:
        eta = load(rows.eta + i)
        if likelihood.distribution == MULTINOMIAL:
            softmax(likelihood, rows.eta + i, rows.stride, rows.score + i, zeros(rows.eta))
        elif link < LOG:
            store(rows.eta + i, chances_of(link, eta, exponential(link, eta)).yes.value)
        else:
            store(rows.eta + i, vexp(eta) if link == LOG else mean_of(link, eta, eta).value)
        i += lanes(rows.eta)


cdef Response describe(Py_ssize_t count, const double* y, const double* weights) noexcept nogil:
    cdef vdouble zero = zeros(y), total = zero, moment = zero, size = zero, positive = zero
    cdef vdouble lowest = filled(zero, INFINITY), highest = -lowest, lightest = zero, broken = zero
    cdef vdouble shifter = filled(zero, 4503599627370496.0), value, weight, present
    cdef Py_ssize_t i = 0
    while i < count:
        value = load_rows(y, i, count)
        weight = load_rows(weights, i, count)
        present = less(lane_numbers(y), filled(zero, count - i))
        total += weight
        moment += weight * value
        size += weight * magnitude(value)
        positive += both(less(zero, weight), filled(zero, 1))
        lowest = smaller(select(present, value, lowest), lowest)
        highest = larger(select(present, value, highest), highest)
        lightest = smaller(weight, lightest)
        # Adding 2⁵² rounds to an integer.
        broken = either(broken, invert(equal((value + shifter) - shifter, value)))
        i += lanes(y)
    cdef double weight_sum = lane_sum(total), divisor = weight_sum if weight_sum else 1
    return Response(
        weight_sum,
        lane_sum(moment) / divisor,
        lane_sum(size) / divisor,
        -lane_max(-lowest),
        lane_max(highest),
        -lane_max(-lightest),
        <Py_ssize_t>lane_sum(positive),
        not lane_bits(broken),
    )
