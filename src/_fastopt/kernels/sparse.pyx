"""Products with a run of compressed rows S: S β, Sᵀ r and Sᵀ W [Z S]."""

from _fastopt.simd cimport lanes, load, splat, store


cdef void add_sparse_product(SparseRows rows, const double* beta, double* eta) noexcept nogil:
    cdef Py_ssize_t i, k, stop, lane
    cdef double sums[4]  # so that each addition need not wait for the last
    for i in range(rows.count):
        k, stop = rows.starts[i], rows.starts[i + 1]
        sums[0], sums[1], sums[2], sums[3] = eta[i], 0, 0, 0
        while k + 4 <= stop:
            for lane in range(4):
                sums[lane] += rows.values[k + lane] * beta[rows.indices[k + lane]]
            k += 4
        while k < stop:
            sums[0] += rows.values[k] * beta[rows.indices[k]]
            k += 1
        eta[i] = (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef void add_sparse_rows(SparseRows rows, const double* r, double* total) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double factor
    for i in range(rows.count):
        factor = r[i]
        for k in range(rows.starts[i], rows.starts[i + 1]):
            total[rows.indices[k]] += factor * rows.values[k]


cdef void add_sparse_gram(
    SparseRows rows,
    const double* w,
    const double* z,
    Py_ssize_t columns,
    Py_ssize_t width,
    double* gram,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, j, k, other, vector, first
    cdef double factor
    cdef double* line
    for i in range(rows.count):
        first = rows.starts[i]
        for k in range(first, rows.starts[i + 1]):
            factor = w[i] * rows.values[k]
            line = gram + rows.indices[k] * stride
            for vector in range((columns + lanes(z) - 1) // lanes(z)):
                j = vector * lanes(z)
                store(line + j, load(line + j) + splat(factor) * load(z + i * width + j))
            for other in range(first, k + 1):
                line[rows.indices[other]] += factor * rows.values[other]
