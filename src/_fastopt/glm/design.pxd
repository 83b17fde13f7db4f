"""The rows of a model, a block at a time."""

from numpy cimport ndarray


cdef struct Block:
    Py_ssize_t start
    Py_ssize_t count
    double* scratch  # `scratch_size` doubles of the calling thread's own, aligned


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    """Round up to whole vectors and whole tiles, on any instruction set."""
    return (count + 7) & ~7


cdef class Design:
    # The matrix Z that a fit sees: zⱼ = (xⱼ − centreⱼ) scaleⱼ, after a column of ones if there is
    # an intercept. Without one, the centres are zero. Threads share a design, so its methods
    # change nothing but the block's scratch.
    cdef readonly Py_ssize_t rows
    cdef readonly Py_ssize_t columns  # the intercept included
    cdef readonly bint intercept
    cdef readonly bint sparse  # whether `read` is too slow to run over every row
    cdef readonly ndarray centre, scale  # contiguous doubles
    cdef Py_ssize_t block_rows  # a multiple of 8
    cdef Py_ssize_t short_rows  # if not 0, the fewer rows that suit a pass without a Gram matrix
    cdef Py_ssize_t scratch_size
    cdef double row_cost, gram_cost  # flops a row, of a pass without a Gram matrix and of that

    cdef double* centres(self) noexcept nogil
    cdef double* scales(self) noexcept nogil

    # Called first for each block.
    cdef void load(self, Block* block) noexcept nogil

    # eta = Z beta. Beta may be read, and eta written, as far as their padded lengths.
    cdef void predict(self, Block* block, const double* beta, double* eta) noexcept nogil

    # gradient += Zᵀ r, as far as its padded length.
    cdef void add_gradient(self, Block* block, const double* r, double* gradient) noexcept nogil

    # total += the diagonal of Zᵀ diag(w) Z. The block must be loaded again after this.
    cdef void add_squares(self, Block* block, const double* w, double* total) noexcept nogil

    # gram += Zᵀ diag(w) Z, in a square of side `stride` = padded(columns). Weights have either
    # sign. Single precision is enough when `rough`. Once all blocks are added and `finish_gram`
    # has run, gram[i * stride + j] holds the entry for each j ≤ i.
    cdef void add_gram(
        self, Block* block, const double* w, double* gram, Py_ssize_t stride, bint rough
    ) noexcept nogil
    cdef void finish_gram(self, double* gram, Py_ssize_t stride) noexcept nogil

    # Write the block's rows, `stride` ≥ padded(columns) apart, with zeros up to a whole vector.
    cdef void read(self, Block* block, double* out, Py_ssize_t stride) noexcept nogil
