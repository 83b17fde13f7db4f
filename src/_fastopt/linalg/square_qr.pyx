"""A = QR, stored as the strips of reflectors followed by R."""

from _fastopt.kernels.householder cimport Strips, eliminate_strip, is_odd, lay_out, reflect_vector
from _fastopt.kernels.pack cimport pack
from _fastopt.linalg.triangular cimport substitute


cdef Py_ssize_t qr_bytes(Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t doubles = lay_out(n, n, n, False, 8).total + n * n
    cdef Py_ssize_t floats = lay_out(n, n, n, False, 4).total + n * n
    return max(8 * doubles, 4 * floats)


cdef void qr_factor_square(
    Py_ssize_t n, const real* a, Py_ssize_t a_step, void* storage
) noexcept nogil:
    cdef Strips strips = lay_out(n, n, n, False, sizeof(real))
    cdef real* data = <real*>storage
    cdef Py_ssize_t index, left
    for index in range(strips.count):
        left = index * strips.stride
        pack(
            n, min(strips.stride, n - left), a + left, a_step, 1,
            data + index * strips.size, strips.stride,
        )
        eliminate_strip(&strips, index, data, data + strips.total, n, NULL)


cdef void qr_solve_square(
    Py_ssize_t n, const void* storage, bint transpose, real* x
) noexcept nogil:
    cdef Strips strips = lay_out(n, n, n, False, sizeof(real))
    cdef const real* data = <const real*>storage
    if transpose:
        substitute(n, data + strips.total, 1, n, True, False, x)
        reflect_vector(&strips, data, False, x)
    else:
        reflect_vector(&strips, data, True, x)
        substitute(n, data + strips.total, n, 1, False, False, x)


cdef int qr_diagonal(Py_ssize_t n, const void* storage, real* diagonal) noexcept nogil:
    cdef Strips strips = lay_out(n, n, n, False, sizeof(real))
    cdef const real* data = <const real*>storage
    cdef Py_ssize_t i
    for i in range(n):
        diagonal[i] = data[strips.total + i * (n + 1)]
    return -1 if is_odd(&strips, data) else 1
