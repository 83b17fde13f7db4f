# Robust losses: the cost of a residual r is ½ s² ρ(z), with z = (r / s)² and s the scale of an
# inlier. Its first derivative is r ρ′(z), and its second ρ′(z) + 2 z ρ″(z).

from libc.math cimport atan, log1p, sqrt


cdef enum Loss:
    LINEAR
    SOFT_L1
    HUBER
    CAUCHY
    ARCTAN


cdef inline double loss_value(Loss loss, double z) noexcept nogil:
    if loss == SOFT_L1:
        return 2 * z / (sqrt(1 + z) + 1)  # 2 (√(1 + z) − 1), without the cancellation
    if loss == HUBER:
        return z if z <= 1 else 2 * sqrt(z) - 1
    if loss == CAUCHY:
        return log1p(z)
    if loss == ARCTAN:
        return atan(z)
    return z


cdef inline double loss_weight(Loss loss, double z) noexcept nogil:
    """ρ′(z), the weight of the residual in the reweighted least squares problem."""
    if loss == SOFT_L1:
        return 1 / sqrt(1 + z)
    if loss == HUBER:
        return 1 if z <= 1 else 1 / sqrt(z)
    if loss == CAUCHY:
        return 1 / (1 + z)
    if loss == ARCTAN:
        return 1 / (1 + z * z)
    return 1


cdef inline double loss_softening(Loss loss, double z) noexcept nogil:
    """−2 z ρ″ / ρ′, the share of the weight by which the true curvature falls short of it."""
    if loss == SOFT_L1:
        return z / (1 + z)
    if loss == HUBER:
        return z > 1
    if loss == CAUCHY:
        return 2 * z / (1 + z)
    if loss == ARCTAN:
        return 4 - 4 / (1 + z * z)
    return 0
