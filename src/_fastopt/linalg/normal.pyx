"""R is the Cholesky factor of AᵀWA, and QᵀB is R⁻ᵀAᵀWB.

Formed in float64, these have digits to spare for float32 data, at half the flops of QR.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from _fastopt.kernels.groups cimport shifted
from _fastopt.kernels.householder cimport fill_strip, weigh_strip
from _fastopt.kernels.multiply cimport add_lower_product
from _fastopt.kernels.pack cimport copy_block
from _fastopt.kernels.vector cimport add_scaled, dot
from _fastopt.linalg.cholesky cimport cholesky
from _fastopt.linalg.triangular cimport substitute
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport run_tasks, threads_for

cdef enum:
    BLOCK_ROWS = 256

cdef double TASK_FLOPS = 2e9

# Each slab has a Gram matrix of [A B], followed by a block of rows.
cdef struct Slabs:
    const System* system
    Py_ssize_t first  # row of this round
    Py_ssize_t rows  # of each slab in a round
    Py_ssize_t stride
    Py_ssize_t size
    double* data


cdef void add_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Slabs* slabs = <Slabs*>context
    cdef const System* system = slabs.system
    cdef Py_ssize_t n = system.n, columns = n + system.k, stride = slabs.stride, rows
    cdef Py_ssize_t first = slabs.first + index * slabs.rows
    cdef Py_ssize_t stop = min(first + slabs.rows, system.m)
    cdef double* gram = slabs.data + index * slabs.size
    cdef double* block = gram + columns * stride
    cdef const double* packed = block
    while first < stop:
        rows = min(<Py_ssize_t>BLOCK_ROWS, stop - first)
        fill_strip(rows, n, shifted(system.a, 0, first, 0), block, stride)
        fill_strip(rows, system.k, shifted(system.b, 0, first, 0), block + n, stride)
        if system.weights != NULL:
            weigh_strip(rows, columns, system.weights + first, NULL, block, stride)
        add_lower_product(columns, rows, 1.0, packed, 1, stride, packed, stride, gram, stride)
        first += rows


cdef int factor_gram(
    Py_ssize_t n, Py_ssize_t columns, double* gram, Py_ssize_t stride,
    double* summary, double* norms,
) except -1 nogil:
    cdef Py_ssize_t i, j
    cdef double* row
    for j in range(columns):
        norms[j] = sqrt(gram[j * stride + j])
        if not 1e-60 < norms[j] < 1e60:
            return 0
    if cholesky(n, <const double*>gram, stride, gram, stride) < n:
        return 0

    for j in range(n, columns):
        row = gram + j * stride
        substitute(n, <const double*>gram, stride, 1, True, False, row)
        summary[n * columns + j] = row[j] - dot(n, <const double*>row, <const double*>row)
    copy_block(n, columns, <const double*>gram, 1, stride, summary, columns)
    for i in range(n + 1):
        memset(summary + i * columns, 0, i * sizeof(double))
    return 1


cdef int summarise_by_gram(const System* system, double* summary, double* norms) except -1 nogil:
    cdef Py_ssize_t m = system.m, columns = system.n + system.k, count = 2, index
    cdef double row_flops = <double>columns * columns
    while count < 32 and m >= 64 * count * columns and count * row_flops < 1 << 24:
        count *= 2

    # An odd number of cache lines keeps a block's rows in different sets of the cache.
    cdef Py_ssize_t stride = (columns + 7) & -8 | 8, size = (columns + BLOCK_ROWS) * stride
    cdef Py_ssize_t rows = min((m + count - 1) // count, <Py_ssize_t>(TASK_FLOPS / row_flops) + 1)
    cdef double* data = <double*>allocate(<double>count * size, 8)
    cdef Slabs slabs = Slabs(system, 0, rows, stride, size, data)
    memset(data, 0, count * size * sizeof(double))
    try:
        while slabs.first < m:
            run_tasks(count, threads_for(m * row_flops), add_slab, &slabs)
            slabs.first += count * rows
        for index in range(1, count):
            add_scaled(columns * stride, 1.0, <const double*>data + index * size, data)
        return factor_gram(system.n, columns, data, stride, summary, norms)
    finally:
        release(data)
