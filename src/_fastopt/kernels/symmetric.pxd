"""A symmetric matrix H = L + Lᵀ, as the square tiles of L, row by row. Vectors are padded."""

# The doubles that the tiles need, and those that `update_and_multiply` needs as `partial`.
cdef Py_ssize_t tiles_size(Py_ssize_t n) noexcept nogil
cdef Py_ssize_t partial_size(Py_ssize_t n) noexcept nogil

# H ← a·H + s vᵀ + v sᵀ, unless s is NULL; then out ← H x. One sweep does both.
cdef int update_and_multiply(
    Py_ssize_t n, double* tiles, double a, const double* s, const double* v, const double* x,
    double* out, double* partial,
) except -1 nogil

# H ← a·I
cdef void set_identity(Py_ssize_t n, double* tiles, double a) noexcept nogil

# Copy H to a C-ordered n by n matrix, or the lower triangle of one to H.
cdef void unpack_tiles(Py_ssize_t n, const double* tiles, double* matrix) noexcept nogil
cdef void pack_tiles(Py_ssize_t n, const double* matrix, double* tiles) noexcept nogil
