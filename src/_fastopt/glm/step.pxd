from _fastopt.glm.model cimport Model


cdef enum Curvature:
    DEFINITE = 0
    INDEFINITE = 1  # unusable: the loop repeats the pass for the expected information
    DEPENDENT = 2  # usable, but some column is nearly a combination of the others
    SINGULAR = 3  # usable only after damping


cdef class Step:
    # How the loop gets from the model's gradient and curvature to a step. It owns the penalty.
    cdef bint matrix_free  # whether the curvature it needs is WEIGHTS, and not a matrix
    cdef bint needs_digits  # whether ROUGH curvature is of no use to it
    cdef double decrease  # what the last step promised: −(gᵀd + P(β + d) − P(β)) ≥ 0

    cdef double penalty(self, const double* beta) noexcept nogil

    # The model has fresh curvature: keep what is needed of it. Returns a `Curvature`.
    cdef int prepare(self, Model model) except -1 nogil

    # Write the step from beta, the model's last point, by the curvature last prepared.
    # Return 1 to forbid convergence here, and otherwise 0.
    cdef int solve(self, Model model, const double* beta, double* direction) except -1 nogil

    # The next gradient is not comparable with the last.
    cdef void forget(self) noexcept nogil


cdef class NewtonStep(Step):
    cdef Py_ssize_t size, columns, predictors
    cdef double* memory
    cdef double* ridge  # for each column
    cdef double* free  # for each column: 1, or 0 where the coefficient stays as it is
    cdef double coupling
    cdef bint penalised, pinned
    cdef double* factor
    cdef double* diagonal
    cdef double factor_curvature, ridge_share

    cdef double* gradient
    cdef double* last_beta
    cdef double* last_gradient
    cdef double* spare  # two vectors
    cdef double* secants
    cdef Py_ssize_t secant_count
    cdef bint has_last

    cdef void fill(self, Model model, double damping) noexcept nogil
    cdef void add_ridge_gradient(self, const double* beta) noexcept nogil
    cdef void remember(self, const double* beta) noexcept nogil
    cdef double* secant(self, Py_ssize_t age) noexcept nogil

    # Write the size × size matrix whose row j is column j of L⁻¹, so that root rootᵀ = H⁻¹.
    # Return the largest variance inflation Hⱼⱼ(H⁻¹)ⱼⱼ.
    cdef double invert(self, double* root) except -1 nogil
