from _fastopt.glm.design cimport Block, Design
from _fastopt.kernels.likelihood cimport Rows, Sums


cdef enum Matrix:
    NO_MATRIX
    ROUGH_GRAM
    GRAM
    TRIANGLE  # the R of a QR factorisation of √W Z, for one predictor and weights ≥ 0


cdef class Sweep:
    cdef Design design
    cdef Py_ssize_t predictors
    cdef Py_ssize_t stride  # between the lines of `beta` and `gradient`, and the rows of a matrix
    cdef Py_ssize_t thinning  # visit one block in this many
    cdef Py_ssize_t spare_size  # doubles of scratch that `weigh` needs
    cdef double weigh_cost  # and its flops a row, if they are many

    # After `run`. There is a matrix for each pair of predictors (k, l ≤ k), in that order.
    cdef Sums sums
    cdef Py_ssize_t visited
    cdef double* gradient  # Zᵀ score
    cdef double* matrices

    cdef double* beta
    cdef double* scratch
    cdef double* partials
    cdef Py_ssize_t scratch_room, partials_room
    cdef bint predicts
    cdef Matrix matrix
    cdef Py_ssize_t block_rows, blocks, slabs, rounds, round, slab_size, scratch_size

    cdef int attach(self, Design design, Py_ssize_t predictors) except -1

    # Fill the rows' score and curvature from their predictors, and add to the sums.
    cdef void weigh(self, Block* block, Rows* rows, Sums* sums) noexcept nogil

    # Pass over the rows at `beta`, which is flat and unpadded, or NULL if `weigh` needs none.
    cdef int run(self, const double* beta, Matrix matrix) except -1 nogil

    cdef double* spare(self, Rows* rows) noexcept nogil
    cdef int plan(self) except -1 nogil
    cdef void add_slab(self, Py_ssize_t slab, int thread) noexcept nogil
    cdef void add_block(self, Block* block, double* partial) noexcept nogil
    cdef void add_matrices(self, Block* block, Rows* rows, double* out) noexcept nogil
    cdef void merge(self) noexcept nogil
