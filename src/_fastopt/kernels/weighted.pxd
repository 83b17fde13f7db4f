"""Vectors measured against a width for each variable. All are padded, and a width may be zero."""

# Σ |rᵢ| wᵢ
cdef double weighted_size(Py_ssize_t n, const double* r, const float* w) noexcept nogil

# max |pᵢ| / wᵢ, over the widths that are not zero
cdef double longest_share(Py_ssize_t n, const double* p, const float* w) noexcept nogil

# outᵢ ← a wᵢ² rᵢ
cdef void weigh(Py_ssize_t n, double a, const double* r, const float* w, double* out) noexcept nogil
