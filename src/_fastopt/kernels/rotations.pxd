from _fastopt.real cimport real


cdef enum:
    ROTATED = 16  # a whole number of vectors on any processor


cdef inline void rotate(real cosine, real sine, real* x, real* y) noexcept nogil:
    x[0], y[0] = cosine * x[0] + sine * y[0], cosine * y[0] - sine * x[0]


# Rotate each of a block's columns in turn with the column v, or from the last if `backward`.
# There is a multiple of ROTATED columns.
cdef void rotate_columns(
    Py_ssize_t rows, Py_ssize_t columns, real* block, Py_ssize_t step, const real* cosines,
    const real* sines, real* v, bint backward,
) noexcept nogil
