"""The passes of a nonlinear fit over its m residuals."""

cdef enum Loss:
    LINEAR
    SOFT_L1
    HUBER
    CAUCHY
    ARCTAN
    CUSTOM  # the caller's own, which these kernels never see

# A robust cost is ½ s² ρ(z) for each residual r, with z = (r / s)² and s the scale of an inlier.
cdef enum Term:
    VALUE  # ρ
    ROOT_WEIGHT  # √ρ′, which multiplies the row in the reweighted least squares problem
    SOFTENING  # −2 z ρ″ / ρ′, the share of ρ′ by which the true curvature falls short of it


# out = ((values − target) / sigma − origin) · factor · weight, leaving out whatever is NULL.
cdef struct Misfit:
    const double* target
    const double* sigma
    const double* origin
    const double* weight
    double factor


# Return the norm of `out`, which may be `values`.
cdef double take_misfit(
    Py_ssize_t m, const double* values, Misfit misfit, double* out
) noexcept nogil

# Return the sum of the terms.
cdef double take_terms(
    Loss loss, Term term, Py_ssize_t m, const double* r, double s, double* out
) noexcept nogil
