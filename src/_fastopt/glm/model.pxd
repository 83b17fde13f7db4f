from _fastopt.glm.chunk cimport Chunk
from _fastopt.glm.design cimport Block
from _fastopt.glm.sweep cimport Sweep
from _fastopt.kernels.likelihood cimport Likelihood, Rows, Sums


cpdef enum Want:
    # What a pass gives beside the deviance and the gradient.
    GRADIENT  # nothing
    ROUGH  # the Hessian, to single precision
    OBSERVED  # the Hessian
    EXPECTED  # the expected information
    WEIGHTS  # the rows' curvatures, and nothing of size p × p


cdef class Model:
    # Half the deviance of some data under a family, as a function of the coefficients of Z.
    # These are flat: beta[k * columns + j] belongs to predictor k and column j.
    cdef readonly Py_ssize_t columns, predictors, size
    cdef Chunk chunk  # the rows, or a sample of them
    cdef Likelihood family

    # At the last point evaluated. The deviance is infinite if anything there is not finite.
    cdef readonly double deviance, pearson
    cdef double curvature  # the sum of the rows' curvatures
    cdef double* gradient
    cdef readonly Py_ssize_t passes

    # At the last point where they were wanted, as `kind` says. Only the lower triangle is valid,
    # and only until the next pass.
    cdef Want kind
    cdef double* hessian
    cdef Py_ssize_t stride
    cdef double* row_weights  # [k * rows + i]: the curvature of row i in predictor k
    cdef double* probabilities  # likewise, for a multinomial: between classes it is −w pₖ pₗ

    cdef bint exact  # False if the Hessian only approximates the gradient's derivative
    cdef readonly double hessian_cost  # what a Hessian adds to a pass, in passes without one
    cdef Py_ssize_t sampling  # one row in this many makes a sample worth fitting first
    cdef bint on_sample  # whether passes estimate their sums from that sample
    cdef double* square

    cdef int evaluate(self, const double* beta, Want want) except -1 nogil

    # out = Hv, for the H of the last pass that wanted WEIGHTS.
    cdef int multiply(self, const double* v, double* out) except -1 nogil

    cdef int own_hessian(self) except -1 nogil


cdef class LikelihoodSweep(Sweep):
    cdef Chunk chunk
    cdef Likelihood family
    cdef Want want
    cdef bint multiplies
    cdef double* row_weights
    cdef double* probabilities

    cdef void apply_weights(self, Block* block, Rows* rows) noexcept nogil


cdef class LocalModel(Model):
    cdef LikelihoodSweep sweep

    cdef void collect(self, double factor, double* out) noexcept nogil
    cdef int assemble(self, double factor) except -1 nogil
