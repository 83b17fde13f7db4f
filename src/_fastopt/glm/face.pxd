cdef class Face:
    # Cholesky's factor of H_AA, for the coefficients A that are not zero.
    cdef Py_ssize_t size, count
    cdef Py_ssize_t[::1] members  # A, in the order of the factor's rows
    cdef unsigned char[::1] listed
    cdef double* factor  # rows are `size` apart
    cdef double damping

    # H has changed.
    cdef void forget(self) noexcept nogil

    # Factor the face of x in the full square `gram`. It ends empty if that is indefinite.
    cdef int follow(self, const double* gram, const double* x) except -1 nogil

    # Whether the face is so far from singular that its solves need no check.
    cdef bint is_sound(self, const double* diagonal) noexcept nogil

    # v ← H_AA⁻¹ v
    cdef void solve(self, double* v) noexcept nogil

    cdef int extend(self, const double* gram, Py_ssize_t kept) except -1 nogil
