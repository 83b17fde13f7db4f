from _fastopt.glm.diagonal cimport Moments
from _fastopt.glm.model cimport Model


cdef class Preconditioner:
    cdef Moments moments
    cdef Py_ssize_t rows, columns, predictors, size
    cdef bint intercept
    cdef double[::1] means, spreads  # weighted, and the sums of squares about them
    cdef double[::1] inverse  # of the diagonal matrix D, and zero off the face
    cdef double share  # of the spreads that D takes

    # Take up the model's weights, and write the diagonal of H.
    cdef int prepare(self, Model model, const double* l1, double* curvature) except -1 nogil

    cdef void choose_share(self, const double* l1, const double* l2) noexcept nogil
    cdef void admit(self, Py_ssize_t j, double l2) noexcept nogil
    cdef void average(self, double* values, Py_ssize_t j) noexcept nogil

    # z = M⁻¹r
    cdef void apply(self, const double* r, double* z) noexcept nogil
