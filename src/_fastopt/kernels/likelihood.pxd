"""A block of rows under a family and a link: deviance, score and curvature, from predictors."""

from _fastopt.kernels.facts cimport Likelihood


cdef struct Rows:
    # The last three hold one line for each predictor, `stride` apart and padded to whole vectors.
    Py_ssize_t count
    Py_ssize_t stride
    const double* y
    const double* weights  # NULL for ones
    double* eta  # a multinomial leaves its probabilities here
    double* score  # −∂(deviance / 2)/∂η
    double* curvature  # ∂²(deviance / 2)/∂η², or its expectation


cdef struct Sums:
    double deviance  # not finite if a mean is outside its domain
    double pearson  # only for the families that have a dispersion
    double curvature


cdef struct Response:
    double total  # Σw
    double mean  # Σwy / Σw
    double magnitude  # Σw|y| / Σw
    double lowest, highest, lightest  # min y, max y, min w
    Py_ssize_t count  # of positive weights
    bint whole  # whether every y is an integer


# Fill the rows' score and curvature, and add to the sums.
cdef void weigh_rows(
    const Likelihood* likelihood, const Rows* rows, bint expected, Sums* sums
) noexcept nogil

# Replace the rows' predictors by their means.
cdef void invert_link(const Likelihood* likelihood, const Rows* rows) noexcept nogil

cdef Response describe(Py_ssize_t count, const double* y, const double* weights) noexcept nogil
