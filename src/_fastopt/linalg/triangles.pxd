"""The triangles that Cholesky and Triangular hold, in C order.

A stack has zeros in its other triangles. A single matrix has garbage there, which no solve reads,
until it is `cleared`. An item that failed is NaN throughout.
"""

from _fastopt.real cimport real


cdef void clear_triangle(Py_ssize_t n, bint upper, real* t) noexcept nogil
