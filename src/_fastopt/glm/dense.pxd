from _fastopt.glm.design cimport Block
from _fastopt.glm.packed cimport PackedDesign
from _fastopt.kernels.source cimport Column


cdef class DenseDesign(PackedDesign):
    cdef object source  # the arrays, kept alive
    cdef Column* sources  # one for each of `stride` columns
    cdef Py_ssize_t row_step  # in elements, if the rows are contiguous; otherwise 0

    # Read other rows of the same shape and layout, `distance` bytes further on.
    cdef void move(self, Py_ssize_t distance) noexcept nogil
    cdef void choose_units(self) noexcept nogil
    cdef void adopt_units(self) noexcept nogil
    cdef void copy_rows(self, Block* block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
