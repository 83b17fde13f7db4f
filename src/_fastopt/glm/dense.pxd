from _fastopt.glm.design cimport Block, Design
from _fastopt.kernels.block cimport Column, Standard
from _fastopt.kernels.gram cimport Ahead


cdef class PackedDesign(Design):
    # A design whose `load` leaves the block of Z at the start of its scratch, row-major, with rows
    # `stride` = padded(columns) apart.
    cdef Py_ssize_t stride

    cdef void set_shape(self, Py_ssize_t rows, Py_ssize_t columns) noexcept
    cdef Ahead ahead(self, Block* block) noexcept nogil
    cdef double* work(self, Block* block) noexcept nogil


cdef class DenseDesign(PackedDesign):
    cdef object source  # the arrays, kept alive
    cdef Column* sources  # one for each of `stride` columns
    cdef Standard standard
    cdef Py_ssize_t row_step  # in elements, if the rows are contiguous; otherwise 0

    # Read other rows of the same shape and layout, `distance` bytes further on.
    cdef void move(self, Py_ssize_t distance) noexcept nogil
    cdef void choose_units(self) noexcept nogil
    cdef void adopt_units(self) noexcept nogil
    cdef void copy_rows(self, Block* block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
