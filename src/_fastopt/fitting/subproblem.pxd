cdef enum Freedom:
    FREE
    HELD  # by a bound
    DEPENDENT  # its column is a combination of earlier free ones, to within their errors


cdef class Subproblem:
    cdef Py_ssize_t n
    cdef double* factor  # [R c], n + 1 square, C-ordered
    cdef double* reduced  # the same after `reduce`
    cdef double* metric  # d
    cdef double* z
    cdef Freedom* freedom  # `reduce` keeps z as it is wherever this is not FREE
    cdef double damping
    cdef double* extra
    cdef double* vector
    cdef double* work
    cdef object memory

    cdef void factorize(self, Py_ssize_t m, const double* columns) noexcept nogil
    # The same from the normal equations: quicker, but less accurate. Return det R, or 0.
    cdef double factorize_roughly(self, Py_ssize_t m, const double* columns) except -1 nogil
    cdef void reduce(self, double damping) noexcept nogil
    # Reduce without damping, marking the dependent columns. Return how many there are.
    cdef Py_ssize_t find_rank(self, const double* error) noexcept nogil
    # After that, put in `vector` the combination of the free columns that gives column j.
    cdef void combine(self, Py_ssize_t j) noexcept nogil
    # Set the free entries of z, after `reduce`.
    cdef void solve(self) noexcept nogil
    # Raise the damping from what it is until |d z| is near the radius.
    cdef void shorten(self, double radius) noexcept nogil
    # Replace a gradient by (RᵀR + damping d²)⁻¹ times it, over the free variables.
    cdef void divide(self, double* gradient) noexcept nogil
    # |c| over the free variables, after `reduce`: what the undamped step would remove.
    cdef double offset(self) noexcept nogil
    cdef bint adopt_extra(self) except -1 nogil
    cdef double length(self, const double* z) noexcept nogil
    # |c|² − |c + R z|², leaving c + R z in `vector`.
    cdef double predicted(self) noexcept nogil
    # Add a symmetric matrix to RᵀR over the free variables. Return False, with nothing changed,
    # if the sum is not positive definite.
    cdef bint add_curvature(self, const double* curvature, const double* unit) except -1 nogil
