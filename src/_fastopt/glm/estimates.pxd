from _fastopt.glm.design cimport Design

# Write `lines` sets of coefficients in the caller's units.
cdef void unscale(
    Design design, Py_ssize_t lines, const double* beta, double* params
) noexcept nogil

# Write their standard errors, from a root with `width` columns. `work` holds one of its rows.
cdef void standard_errors(
    Design design,
    Py_ssize_t lines,
    const double* root,
    Py_ssize_t width,
    double dispersion,
    double* se,
    double* work,
) noexcept nogil
