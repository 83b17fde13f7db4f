"""The Cholesky factor of LLᵀ ± vvᵀ in O(n²), by rotating the columns of [L v]."""

from libc.math cimport hypot, sqrt
from libc.string cimport memset

from _fastopt.kernels.rotations cimport ROTATED, rotate, rotate_columns
from _fastopt.kernels.vector cimport dot
from _fastopt.linalg.triangular cimport substitute


cdef void cholesky_update(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil:
    # Rotation j clears vⱼ, whose place then holds the sine.
    cdef real* cosines = work
    cdef Py_ssize_t first = 0, last, i, j
    cdef real length
    while first < n:
        last = min(first + ROTATED, n)
        rotate_columns(
            last - first, first, l + first * l_step, l_step, cosines, v, v + first, False
        )
        for j in range(first, last):
            length = hypot(l[j * l_step + j], v[j])
            cosines[j] = l[j * l_step + j] / length
            v[j] /= length
            l[j * l_step + j] = length
            for i in range(j + 1, last):
                rotate(cosines[j], v[j], l + i * l_step + j, v + i)
        first = last


cdef bint cholesky_downdate(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil:
    # With Lp = v, the rotations that gather p into √(1 − pᵀp) take [L 0] to [L′ v]. Unlike
    # hyperbolic rotations they are stable, and failure shows before L is touched.
    substitute(n, l, l_step, 1, True, False, v)
    cdef real gathered = 1 - dot(n, v, v)
    if not gathered > 0:
        return False

    cdef real* cosines = work
    cdef Py_ssize_t first = 0, last, i, j
    for j in reversed(range(n)):
        cosines[j] = sqrt(gathered)
        gathered += v[j] * v[j]
        cosines[j] /= sqrt(gathered)
        v[j] /= -sqrt(gathered)

    cdef real spilled[ROTATED]
    while first < n:
        last = min(first + ROTATED, n)
        memset(spilled, 0, sizeof(spilled))
        for j in reversed(range(first, last)):
            for i in range(j, last):
                rotate(cosines[j], v[j], l + i * l_step + j, &spilled[i - first])
        rotate_columns(
            last - first, first, l + first * l_step, l_step, cosines, v, &spilled[0], True
        )
        first = last
    return True
