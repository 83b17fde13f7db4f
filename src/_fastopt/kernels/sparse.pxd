"""Products with a run of compressed rows S."""


cdef struct SparseRows:
    # Row i has values[k] in column indices[k], for starts[i] ≤ k < starts[i + 1], left to right.
    Py_ssize_t count
    const Py_ssize_t* starts
    const int* indices
    const double* values


# eta += S beta
cdef void add_sparse_product(SparseRows rows, const double* beta, double* eta) noexcept nogil

# total += Sᵀ r
cdef void add_sparse_rows(SparseRows rows, const double* r, double* total) noexcept nogil

# The lower triangle of gram += Sᵀ diag(w) [Z S]. Z stands for the `columns` that come before
# those of S. Its rows are `width` apart, and padded with zeros to whole vectors.
cdef void add_sparse_gram(
    SparseRows rows,
    const double* w,
    const double* z,
    Py_ssize_t columns,
    Py_ssize_t width,
    double* gram,
    Py_ssize_t stride,
) noexcept nogil
