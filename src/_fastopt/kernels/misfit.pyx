"""The passes of a nonlinear fit over its m residuals: r = (model − target) / σ, and losses of r."""

from libc.math cimport atan, isfinite, log1p, sqrt

from _fastopt.kernels.vector cimport norm
from _fastopt.simd cimport (
    both, lane_numbers, lane_sum, lanes, larger, less, load, load_first, root, select, splat, store,
    store_first, vdouble,
)


cdef inline vdouble read(const double* p, Py_ssize_t count) noexcept nogil:
    return load(p) if count == lanes(p) else load_first(p, count)


cdef inline vdouble write(double* p, Py_ssize_t count, vdouble a) noexcept nogil:
    """Store the first lanes, and return them with zeros in the rest."""
    if count == lanes(p):
        store(p, a)
        return a
    store_first(p, count, a)
    return both(a, less(lane_numbers(p), splat(<double>count)))


cdef inline vdouble misfit_at(
    const double* values, Misfit* misfit, Py_ssize_t i, Py_ssize_t count, double* out
) noexcept nogil:
    r = read(values + i, count)
    if misfit.target:
        r -= read(misfit.target + i, count)
    if misfit.sigma:
        r /= read(misfit.sigma + i, count)
    if misfit.origin:
        r -= read(misfit.origin + i, count)
    r *= splat(misfit.factor)
    if misfit.weight:
        r *= read(misfit.weight + i, count)
    r = write(out + i, count, r)
    return r * r


cdef double take_misfit(
    Py_ssize_t m, const double* values, Misfit misfit, double* out
) noexcept nogil:
    cdef Py_ssize_t width = lanes(out), block
    total = splat(<double>0)
    for block in range(m // width):
        total += misfit_at(values, &misfit, block * width, width, out)
    total += misfit_at(values, &misfit, m - m % width, m % width, out)
    squares = lane_sum(total)
    # `norm` is for sums that have overflowed, or may have lost squares to underflow.
    return sqrt(squares) if squares > 1e-270 and isfinite(squares) else norm(m, out)


cdef inline vdouble term_of(Loss loss, Term term, vdouble z) noexcept nogil:
    """The term, except that the values of the last two losses still lack their function."""
    cdef vdouble one = splat(<double>1), two = splat(<double>2)
    if loss == SOFT_L1:
        if term == VALUE:
            return two * z / (root(one + z) + one)  # 2 (√(1 + z) − 1), without the cancellation
        return one / root(root(one + z)) if term == ROOT_WEIGHT else z / (one + z)
    if loss == HUBER:
        if term == VALUE:
            return select(less(one, z), two * root(z) - one, z)
        return one / root(root(larger(one, z))) if term == ROOT_WEIGHT else both(less(one, z), one)
    if term == VALUE:
        return z
    if loss == CAUCHY:
        return one / root(one + z) if term == ROOT_WEIGHT else two * z / (one + z)
    return one / root(one + z * z) if term == ROOT_WEIGHT else two * (two - two / (one + z * z))


cdef double take_terms(
    Loss loss, Term term, Py_ssize_t m, const double* r, double s, double* out
) noexcept nogil:
    cdef Py_ssize_t count, i = 0
    cdef double total = 0
    sums = splat(total)
    while i < m:
        count = min(lanes(r), m - i)
        z = read(r + i, count) / splat(s)
        sums += write(out + i, count, term_of(loss, term, z * z))
        i += count
    if term != VALUE or loss < CAUCHY:
        return lane_sum(sums)
    for i in range(m):
        out[i] = log1p(out[i]) if loss == CAUCHY else atan(out[i])
        total += out[i]
    return total
