from _fastopt.real cimport real


# Make L the factor of A + vvᵀ. This destroys v, and takes n numbers of work.
cdef void cholesky_update(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil

# The same for A − vvᵀ. Returns False, with L unchanged, if that is not positive definite.
cdef bint cholesky_downdate(
    Py_ssize_t n, real* l, Py_ssize_t l_step, real* v, real* work
) noexcept nogil
