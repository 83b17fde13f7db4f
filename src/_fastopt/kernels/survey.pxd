"""Single passes over a square matrix with contiguous rows, or where it has two steps, columns."""

from _fastopt.real cimport real


# Σⱼ|aᵢⱼ| and Σᵢ|aᵢⱼ|, which NaN and infinity reach. Both outputs are padded to whole vectors.
cdef void sum_magnitudes(
    Py_ssize_t n, const real* a, Py_ssize_t step, real* row_sums, real* column_sums
) noexcept nogil

# aᵢⱼ ← rᵢ·aᵢⱼ·cⱼ, for rows padded to whole vectors.
cdef void scale_matrix(
    Py_ssize_t n, real* a, Py_ssize_t step, const real* r, const real* c
) noexcept nogil

# Whether |aᵢⱼ − aⱼᵢ| ≤ wᵢwⱼ for first ≤ i < last and j ≤ i. NaN and infinity fail. `first` is a
# multiple of the vector width, and w is padded with zeros to whole vectors. Unless it is NULL, the
# strip receives those entries transposed: aᵢⱼ in row j and column i − first.
cdef bint rows_are_symmetric(
    Py_ssize_t first, Py_ssize_t last, const real* a, Py_ssize_t row_step, Py_ssize_t column_step,
    const real* w, real* strip, Py_ssize_t strip_step,
) noexcept nogil
