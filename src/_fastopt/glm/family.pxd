from _fastopt.glm.chunk cimport Chunk
from _fastopt.kernels.likelihood cimport Likelihood

# From a `Family`'s code.
cdef Likelihood unpack(tuple code) except *

# Write the coefficients of a fit with one mean for all rows.
cdef void null_start(const Likelihood* family, Chunk chunk, double* beta) noexcept nogil

# The size of a change in η that changes the mean by its own size.
cdef double predictor_unit(const Likelihood* family, Chunk chunk) noexcept nogil

# Whether the family can produce every y.
cdef bint admits(const Likelihood* family, Chunk chunk) noexcept nogil

cdef bint is_binomial(const Likelihood* family) noexcept nogil
