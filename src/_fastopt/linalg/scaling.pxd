"""The working copy of a matrix, and its scaling by powers of two, which rounds nothing."""

from _fastopt.linalg.system cimport Matrix, System
from _fastopt.real cimport real


cdef enum Scaling:
    ROWS_FIRST
    COLUMNS_FIRST
    LOGARITHMS


# Copy A to `values`, in full: a triangle gets its zeros, and a symmetric matrix its other half.
cdef int load(System* s, real* like) except -1 nogil

# Set the norms from this matrix, and return whether its rows and its columns are of even size.
cdef bint survey(System* s, Matrix a, real* like) noexcept nogil

# Scale the loaded values, and set R, C and the norms. ROWS_FIRST on an unsymmetric matrix uses the
# sums that a survey has just left.
cdef int equilibrate(System* s, Scaling scaling, real* like) except -1 nogil
