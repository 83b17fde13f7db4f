"""Facts about a family that need no design: starts, units, null and saturated fits, row terms."""

import numpy as np

from libc.math cimport NAN, fabs, isnan, lgamma, log, log1p
from libc.string cimport memcpy, memset
from numpy cimport PyArray_DATA, PyArray_SIZE, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.glm.design cimport padded
from _fastopt.kernels.deviances cimport BINOMIAL, GAUSSIAN, MULTINOMIAL, NEGATIVE_BINOMIAL
from _fastopt.kernels.likelihood cimport Rows, Sums, invert_link, weigh_rows
from _fastopt.kernels.links cimport IDENTITY, INVERSE, LOG, link_of
from _fastopt.memory cimport allocate, release

import_array()

cdef enum:
    BLOCK = 256


cdef Likelihood unpack(tuple code) except *:
    return Likelihood(
        code[0], code[1], code[2], code[3], code[4], code[5], code[6], code[7], code[8], code[9],
        code[10], code[11],
    )


cdef bint admits(const Likelihood* family, Chunk chunk) noexcept nogil:
    if family.classes and not (chunk.response.whole and chunk.offset_data == NULL):
        return False
    return chunk.response.lowest >= family.least and chunk.response.highest <= family.most


cdef bint is_binomial(const Likelihood* family) noexcept nogil:
    return family.distribution == BINOMIAL


cdef double typical_mean(const Likelihood* family, Chunk chunk) noexcept nogil:
    """The mean of y if the link takes it, and otherwise a mean near it."""
    cdef double mean = chunk.response.mean
    if family.distribution == BINOMIAL:
        return mean if 0 < mean < 1 else 0.5
    if mean > 0 or family.distribution == GAUSSIAN and (
        family.link == IDENTITY or family.link == INVERSE and mean < 0
    ):
        return mean
    return chunk.response.magnitude or 1


cdef double predictor_unit(const Likelihood* family, Chunk chunk) noexcept nogil:
    if family.link <= LOG:
        return 1
    return fabs(link_of(family.link, chunk.response.magnitude or 1))


cdef void null_start(const Likelihood* family, Chunk chunk, double* beta) noexcept nogil:
    cdef Py_ssize_t columns = chunk.design.columns, i, k
    memset(beta, 0, family.predictors * columns * sizeof(double))
    if not chunk.design.intercept:
        return
    if family.distribution != MULTINOMIAL:
        beta[0] = link_of(family.link, typical_mean(family, chunk)) - chunk.mean_offset
        return

    cdef Py_ssize_t first = family.classes - family.predictors
    cdef double base = 0, weight, least = 0.5 * chunk.response.total / chunk.response.count
    for i in range(chunk.design.rows):
        weight = chunk.weights_data[i] if chunk.weights_data else 1
        k = <Py_ssize_t>chunk.y_data[i]
        if k == 0:
            base += weight
        elif 0 < k < family.classes:
            beta[(k - first) * columns] += weight
    for k in range(1 - first, family.predictors):
        beta[k * columns] = log((beta[k * columns] or least) / (base or least))


def constant_deviance(tuple code, Chunk chunk not None):
    """Return the deviance when every mean is the mean of y, for a family with one predictor."""
    cdef Likelihood family = unpack(code)
    cdef double mean = chunk.response.mean
    if chunk.response.lowest >= chunk.response.highest:
        return 0.0
    if family.distribution != GAUSSIAN and (
        mean == 0 or family.distribution == BINOMIAL and mean >= 1
    ):
        return 0.0
    if family.distribution == BINOMIAL and chunk.response.whole:
        return -2 * chunk.response.total * (mean * log(mean) + (1 - mean) * log1p(-mean))

    cdef double lines[3][BLOCK]
    cdef Sums sums = Sums(0, 0, 0)
    cdef Rows rows = Rows(BLOCK, BLOCK, NULL, NULL, &lines[0][0], &lines[1][0], &lines[2][0])
    cdef Py_ssize_t start = 0, i
    family.link = IDENTITY
    family.barrier = 0
    for i in range(BLOCK):
        rows.eta[i] = mean
    with nogil:
        while start < chunk.design.rows:
            rows.count = min(BLOCK, chunk.design.rows - start)
            rows.y = chunk.y_data + start
            rows.weights = chunk.weights_data + start if chunk.weights_data else NULL
            weigh_rows(&family, &rows, True, &sums)
            start += BLOCK
    return sums.deviance


cdef inline double stirling_excess(double y) noexcept nogil:
    """ln y! − (y ln y − y), by its series where the difference would cancel."""
    if y < 100:
        return lgamma(y + 1) - (y * log(y) - y) if y > 0 else 0
    return 0.5 * log(6.283185307179586 * y) + (1 / 12.0 - 1 / (360 * y * y)) / y


cdef inline double saturated_count(const Likelihood* family, double y) noexcept nogil:
    cdef double theta = family.theta
    if family.distribution != NEGATIVE_BINOMIAL:
        return -stirling_excess(y)
    cdef double excess = stirling_excess(y + theta) - stirling_excess(theta) - stirling_excess(y)
    return excess - log1p(y / theta)


def saturated_loglike(tuple code, Chunk chunk not None):
    """Return a discrete family's log-likelihood when each mean equals its y."""
    cdef Likelihood family = unpack(code)
    cdef double known[BLOCK]
    cdef double total = 0, y, weight
    cdef Py_ssize_t i, k
    if family.classes or family.distribution == BINOMIAL and chunk.response.whole:
        return 0.0

    # Counts repeat, and lgamma is slow.
    for k in range(BLOCK):
        known[k] = NAN
    with nogil:
        for i in range(chunk.design.rows):
            y = chunk.y_data[i]
            weight = chunk.weights_data[i] if chunk.weights_data else 1
            if family.distribution == BINOMIAL:
                total += recalled(known, weight) - recalled(known, weight * y)
                total -= recalled(known, weight - weight * y)
            elif chunk.response.whole and 0 <= y < BLOCK:
                k = <Py_ssize_t>y
                if isnan(known[k]):
                    known[k] = saturated_count(&family, y)
                total += weight * known[k]
            else:
                total += weight * saturated_count(&family, y)
    return total


cdef inline double recalled(double* known, double count) noexcept nogil:
    """`stirling_excess` of a count that a product may have rounded."""
    cdef Py_ssize_t k = <Py_ssize_t>(min(max(count, 0), BLOCK - 1) + 0.5)
    if fabs(count - k) > 1e-12:
        return stirling_excess(count)
    if isnan(known[k]):
        known[k] = stirling_excess(k)
    return known[k]


cdef void fill_lines(
    const Rows* rows, Py_ssize_t lines, const double* source, Py_ssize_t step, double* target
) noexcept nogil:
    """Copy lines that are `step` apart, and pad them with zeros."""
    cdef Py_ssize_t k
    for k in range(lines):
        memcpy(target + k * rows.stride, source + k * step, rows.count * sizeof(double))
        memset(target + k * rows.stride + rows.count, 0, (-rows.count & 7) * sizeof(double))


def means(tuple code, eta, bint overwrite=False):
    """Return the means, shaped as eta, whose memory they may take if `overwrite`.

    A multinomial takes a line for each class, or for each after the first, and gives all.
    """
    cdef Likelihood family = unpack(code)
    cdef ndarray given = as_double(eta, "eta"), out = given
    cdef Py_ssize_t lines = given.shape[0] if family.classes and given.ndim == 2 else 1, k
    family.predictors = family.classes or 1
    cdef Py_ssize_t first = family.predictors - lines, start = 0
    if first != 0 and first != 1:
        raise ValueError(f"eta has {lines} predictors, for {family.classes} classes.")
    cdef npy_intp[2] shape = [family.predictors, PyArray_SIZE(given) // lines]
    if first:
        out = empty(2, shape, False)
    elif not overwrite:
        out = empty(given.ndim, given.shape, False)

    cdef const double* source = <const double*>PyArray_DATA(given)
    cdef double* target = <double*>PyArray_DATA(out)
    cdef Rows rows = Rows(0, padded(min(BLOCK, shape[1])), NULL, NULL, NULL, NULL, NULL)
    rows.eta = <double*>allocate(2.0 * shape[0] * rows.stride + 1, sizeof(double))
    rows.score = rows.eta + shape[0] * rows.stride
    with nogil:
        while start < shape[1]:
            rows.count = min(BLOCK, shape[1] - start)
            memset(rows.eta, 0, first * rows.stride * sizeof(double))
            fill_lines(&rows, lines, source + start, shape[1], rows.eta + first * rows.stride)
            invert_link(&family, &rows)
            for k in range(shape[0]):
                memcpy(
                    target + k * shape[1] + start, rows.eta + k * rows.stride,
                    rows.count * sizeof(double),
                )
            start += BLOCK
    release(rows.eta)
    return out


def terms(tuple code, eta, y, weights, bint expected):
    """Return the deviance, and each row's score and curvature, at predictors (predictors, n)."""
    cdef Likelihood family = unpack(code)
    cdef Sums sums = Sums(0, 0, 0)
    cdef ndarray given = as_double(eta, "eta")
    if given.ndim != 2 or given.shape[0] != family.predictors:
        raise ValueError(f"eta has shape {np.shape(given)}, for {family.predictors} predictors.")
    cdef npy_intp[3] shape = [3, family.predictors, padded(given.shape[1])]
    cdef ndarray lines = empty(3, shape, False)
    cdef double* first = <double*>PyArray_DATA(lines)
    cdef Py_ssize_t step = shape[2], size = shape[1] * step
    cdef Rows rows = Rows(given.shape[1], step, NULL, NULL, first, first + size, first + 2 * size)
    fill_lines(&rows, shape[1], <const double*>PyArray_DATA(given), rows.count, rows.eta)
    y = as_double(np.broadcast_to(y, rows.count), "y")
    rows.y = <const double*>PyArray_DATA(y)
    if weights is not None:
        weights = as_double(np.broadcast_to(weights, rows.count), "weights")
        rows.weights = <const double*>PyArray_DATA(weights)
    with nogil:
        weigh_rows(&family, &rows, expected, &sums)
    return sums.deviance, lines[1, :, :rows.count], lines[2, :, :rows.count]
