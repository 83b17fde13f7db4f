from _fastopt.glm.design cimport Block, Design
from _fastopt.kernels.columns cimport Columns
from _fastopt.kernels.source cimport Ahead, Column, Standard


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


cdef class DenseDesign(PackedDesign):
    cdef object source  # the arrays, kept alive
    cdef Column* sources  # one for each of `stride` columns
    cdef Py_ssize_t row_step  # in elements, if the rows are contiguous; otherwise 0

    # Read other rows of the same shape and layout, `distance` bytes further on.
    cdef void move(self, Py_ssize_t distance) noexcept nogil
    cdef void choose_units(self) noexcept nogil
    cdef void adopt_units(self) noexcept nogil
    cdef void copy_rows(self, Block* block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
