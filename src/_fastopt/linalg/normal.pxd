"""The summary of reduction.pxd from the normal equations, for a tall matrix in float32."""

from _fastopt.kernels.residuals cimport System

# Return 0 if a column is dependent, extreme or not finite. Otherwise the errors are about κ²ε.
cdef int summarise_by_gram(const System* system, double* summary, double* norms) except -1 nogil
