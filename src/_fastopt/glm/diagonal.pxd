from _fastopt.glm.design cimport Design

# out = the diagonal of Zᵀ diag(w) Z, without the rest of it.
cdef int weighted_squares(Design design, const double* w, double* out) except -1 nogil
