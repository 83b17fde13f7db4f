from _fastopt.glm.design cimport Block, Design
from _fastopt.glm.sweep cimport Sweep


cdef class Moments(Sweep):
    cdef const double* weights

    # sums = Zᵀw, and squares = the diagonal of Zᵀ diag(w) Z. It may read 16 beyond w.
    cdef int compute(self, const double* w, double* sums, double* squares) except -1 nogil
