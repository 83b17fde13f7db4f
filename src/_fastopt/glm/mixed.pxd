from _fastopt.glm.compress cimport Compressed
from _fastopt.glm.dense cimport DenseDesign
from _fastopt.glm.design cimport Block, Design


cdef class MixedDesign(Design):
    cdef object places
    cdef DenseDesign dense
    cdef Compressed compressed
    cdef Py_ssize_t width  # of the dense part's padded rows
    cdef bint interleaved  # whether some sparse column comes before a dense one
    cdef const Py_ssize_t[::1] order  # the dense columns, then the sparse ones
    cdef const int[::1] slots  # the inverse of `order`
    cdef const int[::1] slotted  # the slot of each entry's column

    cdef double* spare(self, Block* block) noexcept nogil
