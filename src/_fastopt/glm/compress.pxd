from _fastopt.kernels.sparse cimport SparseRows


cdef struct Source:
    const Py_ssize_t* starts  # NULL for codes: one a row, and negative for a row with no entry
    const int* indices
    const double* values
    Py_ssize_t first


cdef class Compressed:
    cdef Py_ssize_t[::1] starts
    cdef int[::1] indices
    cdef double[::1] values
    cdef readonly Py_ssize_t entries
    cdef readonly double pairs  # of entries that share a row: the work of a Gram matrix
    cdef readonly object scale  # of every column of the design; 1 where there are no entries
    cdef readonly object crowded  # the columns that were left out, and…
    cdef readonly object left_out  # …their values, as a dense array

    cdef void fill(
        self,
        Py_ssize_t count,
        const Source* sources,
        const int[::1] place,
        const double[::1] scale,
        double[:, ::1] left_out,
    ) noexcept nogil
    cdef SparseRows run(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil
