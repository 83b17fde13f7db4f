"""Least-squares residuals in twice the working precision, each number a sum of two doubles.

Products and sums keep their rounding errors, as in Dot2 of Ogita, Rump and Oishi.
"""

from _fastopt.simd cimport elements, product_error, rounded, vdouble, zeros


cdef inline void add_twofold(vdouble* high, vdouble* low, vdouble a, vdouble a_low) noexcept nogil:
    cdef vdouble total = high[0] + a
    cdef vdouble taken = total - high[0]
    low[0] += ((high[0] - (total - taken)) + (a - taken)) + a_low
    high[0] = total


cdef inline void add_twofold_product(
    vdouble* high, vdouble* low, vdouble a, vdouble b, vdouble b_low
) noexcept nogil:
    cdef vdouble product = rounded(a * b)
    add_twofold(high, low, product, product_error(a, b, product) + a * b_low)


cdef inline vdouble add_row_gradient(
    Py_ssize_t n, const vdouble* a, vdouble b, vdouble weight, const vdouble* x, vdouble* gradient
) noexcept nogil:
    """Add w·(aᵀx − b)·a to the gradient, and return aᵀx − b.

    x and the gradient are n high parts followed by n low parts.
    """
    cdef vdouble zero = zeros(elements(a))
    cdef vdouble high = zero - b, low = zero, rest = zero
    cdef Py_ssize_t j
    for j in range(n):
        add_twofold_product(&high, &low, a[j], x[j], x[n + j])
    # The sum has cancelled, so its low part need not be small beside its high one.
    add_twofold(&high, &rest, low, zero)

    cdef vdouble weighted = rounded(weight * high)
    cdef vdouble weighted_low = product_error(weight, high, weighted) + weight * rest
    for j in range(n):
        add_twofold_product(gradient + j, gradient + n + j, a[j], weighted, weighted_low)
    return high
