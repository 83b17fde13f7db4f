"""A square matrix A, the factors of B = RAC for diagonal scalings R and C, and solves with them."""

from libc.float cimport DBL_EPSILON, FLT_EPSILON

from _fastopt.forms cimport CHOLESKY_FACTOR, LOWER, UNIT_LOWER, UNIT_UPPER, Form
from _fastopt.linalg.outcome cimport Report
from _fastopt.real cimport real


cdef struct Matrix:
    const void* data
    Py_ssize_t row, column  # steps, in elements


cdef struct System:
    Py_ssize_t n
    Form form  # GENERAL, one of the two symmetric forms, CHOLESKY_FACTOR, or a triangle
    Matrix a  # the caller's memory, with one step of 1; read only while factoring
    Matrix factors  # `values`, or `a` if a triangle needs no scaling
    Report report

    void* values  # n rows, `step` apart, or LU's strips; if large, NULL until they are needed
    Py_ssize_t step
    bint owns_values
    int* swaps
    void* couplings  # the off-diagonal of LDLᵀ's D

    bint scaled  # otherwise R = C = I, and the two arrays mean nothing
    void* row_scale
    void* column_scale
    double norm, row_norm  # ‖B‖₁ and ‖B‖∞
    double original_norm  # ‖A‖₁

    # Only for a hard matrix: B itself, for refinement, and QR factors that replace the others.
    int refinements
    void* kept
    void* qr

    # Two vectors of scratch for factoring. One right-hand side can ride along with the probe.
    void* probe
    void* rider
    bint rider_solved


# Bytes of aligned storage for a system, with or without room for its values.
cdef Py_ssize_t system_bytes(Py_ssize_t n, size_t size, bint with_values) noexcept nogil

cdef void open_system(
    System* s, Py_ssize_t n, size_t size, bint with_values, void* storage
) noexcept nogil

# Free what the system has taken from the heap, or only the copies kept for a hard matrix.
cdef void close_system(System* s) noexcept nogil
cdef void drop_copies(System* s) noexcept nogil

# Make sure that `values` exists, and make it the factors.
cdef int reserve_values(System* s, size_t size) except -1 nogil

# x ← B⁻¹x or B⁻ᵀx. If y is not NULL it is solved too, and the largest entry of U, D or the
# triangle is returned.
cdef real solve_vectors(const System* s, bint transpose, real* x, real* y) noexcept nogil

# The same for n × width X, whose rows are padded to whole vectors unless `step` is 1.
# With QR it needs n `spare` numbers.
cdef void solve_strip(
    const System* s, bint transpose, Py_ssize_t width, real* x, Py_ssize_t step, real* spare
) noexcept nogil


cdef inline bint is_lower(Form form) noexcept nogil:
    return form == LOWER or form == UNIT_LOWER or form == CHOLESKY_FACTOR


cdef inline bint is_unit(Form form) noexcept nogil:
    return form == UNIT_LOWER or form == UNIT_UPPER


cdef inline double epsilon(const real* like) noexcept nogil:
    return FLT_EPSILON if real is float else DBL_EPSILON


cdef inline bint in_safe_range(real size) noexcept nogil:
    """Whether products of a few numbers of this size are far from overflow and underflow."""
    return 1e-9 < size < 1e9 if real is float else 1e-75 < size < 1e75
