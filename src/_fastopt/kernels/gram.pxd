"""The Gram matrix of a block of rows, laid out as in block.pxd."""

from _fastopt.kernels.source cimport Ahead

# Doubles of scratch.
cdef Py_ssize_t gram_work(Py_ssize_t count, Py_ssize_t stride) noexcept nogil

# The lower triangle of gram += Zᵀ diag(w) Z, with products in single precision if `rough`.
# Memory would idle meanwhile, so it fetches what is `ahead`.
cdef void add_block_gram(
    Py_ssize_t count,
    Py_ssize_t stride,
    const double* z,
    const double* w,
    bint rough,
    Ahead ahead,
    double* gram,
    double* work,
) noexcept nogil
