from _fastopt.glm.design cimport Block, Design
from _fastopt.kernels.columns cimport Columns
from _fastopt.kernels.source cimport Ahead, Standard


cdef class PackedDesign(Design):
    # A design whose `load` leaves a block of `block_size` at the start of its scratch: Z's rows,
    # `stride` = padded(columns) apart, or else the parts of a `Columns`.
    cdef Py_ssize_t stride, block_size
    cdef bint by_columns
    cdef bint by_products  # whether its Gram matrix is made of inner products of those columns
    cdef Standard standard

    cdef void set_shape(self, Py_ssize_t rows, Py_ssize_t columns, bint by_columns) noexcept
    cdef void set_block(self, Py_ssize_t rows) noexcept
    cdef Columns columns_of(self, Block* block) noexcept nogil
    cdef Ahead ahead(self, Block* block) noexcept nogil
    cdef double* work(self, Block* block) noexcept nogil
