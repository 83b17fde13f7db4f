"""The Gram matrix of a block of rows, laid out as in block.pxd."""

from _fastopt.kernels.block cimport Column


cdef struct Ahead:
    # What will be read next: `length` elements of each of `runs` columns, from element `first` on.
    const Column* column
    Py_ssize_t runs, first, length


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
