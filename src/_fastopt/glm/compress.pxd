from _fastopt.kernels.sparse cimport SparseRows


cdef class Compressed:
    cdef Py_ssize_t[::1] starts
    cdef int[::1] indices
    cdef double[::1] values
    cdef Py_ssize_t entries
    cdef double pairs  # of entries that share a row: the work of a Gram matrix
    cdef object counts, scale  # of every column of the design

    cdef void end_row(self, Py_ssize_t row, Py_ssize_t filled) noexcept nogil
    cdef SparseRows run(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil
    cdef Compressed select(self, columns)
