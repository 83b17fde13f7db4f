"""The sweeps that every minimiser makes. Vectors are padded; `lower` is NULL without bounds."""

# out ← x + step·d, projected onto the bounds; sums ← ‖out − x‖₁ and, with bounds, gᵀ(out − x)
cdef int advance(
    Py_ssize_t n, const double* x, const double* g, double step, const double* d,
    const double* lower, const double* upper, double* out, double* sums,
) except -1 nogil

# slope ← gᵀd over the variables strictly inside their bounds; not finite if any of g is not
cdef int slope_along(
    Py_ssize_t n, const double* x, const double* g, const double* d,
    const double* lower, const double* upper, double* slope,
) except -1 nogil

# s ← x − old_x; y ← g − old_g; sums ← sᵀy, yᵀy and sᵀold_g
cdef int secant_pair(
    Py_ssize_t n, const double* x, const double* old_x, const double* g, const double* old_g,
    double* s, double* y, double* sums,
) except -1 nogil

# out ← a·v + b·g, where out may be v; slope ← gᵀout
cdef int blend(
    Py_ssize_t n, double a, const double* v, double b, const double* g, double* out, double* slope
) except -1 nogil

# out ← x, for vectors that need no padding
cdef int copy(Py_ssize_t n, const double* x, double* out) except -1 nogil
