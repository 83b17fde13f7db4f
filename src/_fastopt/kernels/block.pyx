"""A block of rows on its way into cache, and its products with vectors there: Zβ and Zᵀr."""

from _fastopt.kernels.fold cimport fold
from _fastopt.simd cimport (
    both, lanes, load, load_widened, prefetch, real, splat, store, vdouble, zeros,
)


cdef enum:
    DISTANCE = 6144  # bytes between a read and its prefetch: about what can be in flight


cdef inline vdouble standardised(vdouble x, const Standard* standard, Py_ssize_t j) noexcept nogil:
    x = both(x, load(standard.keep + j))
    return (x - load(standard.centre + j)) * load(standard.scale + j)


cdef void gather_rows(
    Py_ssize_t count, const real* x, Py_ssize_t step, const Standard* standard, double* z
) noexcept nogil:
    cdef Standard own = standard[0]  # a copy that the stores cannot alias
    cdef Py_ssize_t width = lanes(z), i = 0, j, row, vector
    cdef Py_ssize_t ahead = 4 + DISTANCE // (own.stride * sizeof(real))
    cdef vdouble group[4]
    while i + 4 <= count:
        for vector in range(own.stride // width):
            j = vector * width
            for row in range(4):
                prefetch(x + (i + row + ahead) * step + j)
                group[row] = standardised(load_widened(x + (i + row) * step + j), &own, j)
            for row in range(4):
                store(z + (i + row) * own.stride + j, group[row])
        i += 4
    for row in range(i, count):
        for vector in range(own.stride // width):
            j = vector * width
            group[0] = standardised(load_widened(x + row * step + j), &own, j)
            store(z + row * own.stride + j, group[0])


cdef void multiply_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* beta, double* eta
) noexcept nogil:
    cdef Py_ssize_t width = lanes(z), i = 0, row, vector
    cdef vdouble sums[8]
    while i < count:
        for row in range(width):
            sums[row] = load(z + (i + row) * stride) * load(beta)
        for vector in range(1, stride // width):
            for row in range(width):
                sums[row] += (
                    load(z + (i + row) * stride + vector * width) * load(beta + vector * width)
                )
        fold(<double*>sums, eta + i)
        i += width


cdef void square_entries(Py_ssize_t size, double* z) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        z[i] *= z[i]


cdef void add_rows(
    Py_ssize_t count, Py_ssize_t stride, const double* z, const double* r, double* total
) noexcept nogil:
    cdef Py_ssize_t width = lanes(z), i = 0, j, row, vector
    cdef vdouble factors[8]
    cdef vdouble even, odd
    while i + 8 <= count:
        for row in range(8):
            factors[row] = splat(r[i + row])
        for vector in range(stride // width):
            j = vector * width
            even = odd = zeros(z)
            for row in range(4):
                even += factors[2 * row] * load(z + (i + 2 * row) * stride + j)
                odd += factors[2 * row + 1] * load(z + (i + 2 * row + 1) * stride + j)
            store(total + j, load(total + j) + (even + odd))
        i += 8
    for row in range(i, count):
        for j in range(stride):
            total[j] += r[row] * z[row * stride + j]
