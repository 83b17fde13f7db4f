from _fastopt.glm.design cimport Block, Design
from _fastopt.glm.mixed cimport MixedDesign
from _fastopt.glm.sweep cimport Sweep


cdef class Squares(Sweep):
    cdef MixedDesign mixed  # None for a dense design
    cdef const double* weights

    # out = the diagonal of Zᵀ diag(w) Z
    cdef int compute(self, const double* w, double* out) except -1 nogil
