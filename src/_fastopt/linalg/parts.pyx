"""What factors show of themselves: P, L, U, D, the determinant, inertia and condition number.

The factors are those of B = RAC. With S = PᵀRP, A = P·(S⁻¹LS)·(S⁻¹UC⁻¹), and D is scaled as U is.
The scales are powers of two, so going back to the caller's units rounds nothing.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport M_LN2, NAN, copysign, frexp, hypot, ilogb, ldexp, log
from libc.string cimport memset
from numpy cimport ndarray

from _fastopt.arrays cimport empty
from _fastopt.forms cimport GENERAL
from _fastopt.kernels.pack cimport copy_block
from _fastopt.linalg.call cimport count_of, is_single, order_of
from _fastopt.linalg.condition cimport original_rcond
from _fastopt.linalg.lu cimport lu_width, unpack_lu
from _fastopt.linalg.outcome cimport SINGULAR
from _fastopt.linalg.pivoted cimport Systems, has_factors, system_at
from _fastopt.linalg.square_qr cimport qr_diagonal
from _fastopt.linalg.system cimport System
from _fastopt.memory cimport allocate, release
from _fastopt.real cimport real

cnp.import_array()


cdef enum Part:
    # n × n
    PERMUTATION
    LOWER
    MIDDLE  # U or D
    SCALED_LOWER
    SCALED_MIDDLE
    # 2
    DETERMINANT
    # 1
    RCOND


cdef dict PARTS = {
    "P": PERMUTATION,
    "L": LOWER,
    "U or D": MIDDLE,
    "scaled L": SCALED_LOWER,
    "scaled U or D": SCALED_MIDDLE,
    "sign and logarithm": DETERMINANT,
    "rcond": RCOND,
}


cdef void find_order(const System* s, int* order) noexcept nogil:
    """The row of A that each row of the factors came from."""
    cdef Py_ssize_t i
    for i in range(s.n):
        order[i] = i
    for i in range(s.n):
        order[i], order[s.swaps[i]] = order[s.swaps[i]], order[i]


cdef void write_factor(const System* s, bint lower, real* out) noexcept nogil:
    cdef const real* values = <real*>s.values
    cdef Py_ssize_t n = s.n, i
    if s.form == GENERAL:
        unpack_lu(n, values, s.swaps, out)
    elif lower:
        copy_block(n, n, values, 1, s.step, out, n)
    else:
        memset(out, 0, n * n * sizeof(real))
        for i in range(n):
            out[i * n + i] = values[i * s.step + i]
        for i in range(n - 1):
            out[i * n + i + 1] = out[(i + 1) * n + i] = (<real*>s.couplings)[i]
        return
    for i in range(n):
        if lower:
            memset(out + i * n + i, 0, (n - i) * sizeof(real))
            out[i * n + i] = 1
        else:
            memset(out + i * n, 0, i * sizeof(real))


cdef void unscale(const System* s, bint lower, real* out, int* work) noexcept nogil:
    cdef Py_ssize_t n = s.n, i, j
    cdef int* rows = work
    cdef int* columns = work + n
    find_order(s, rows)
    for i in range(n):
        rows[i] = ilogb((<real*>s.row_scale)[rows[i]])
        columns[i] = ilogb((<real*>s.column_scale)[i]) if s.form == GENERAL else rows[i]
    for i in range(n):
        for j in range(n):
            if out[i * n + j] != 0:
                out[i * n + j] = ldexp(
                    out[i * n + j], (rows[j] if lower else -columns[j]) - rows[i]
                )


cdef void write_eigenvalues(const System* s, real* out) noexcept nogil:
    """Those of U or of D. A block of order 2 has one of each sign."""
    cdef const real* values = <real*>s.values
    cdef Py_ssize_t width = lu_width(s.n, sizeof(real)), i
    cdef double upper, lower, coupling, mean, larger
    for i in range(s.n):
        if s.form == GENERAL:
            out[i] = values[i // width * width * s.n + i * width + i % width]
        else:
            out[i] = values[i * s.step + i]
    for i in range(0 if s.form == GENERAL else s.n - 1):
        upper, lower, coupling = out[i], out[i + 1], (<real*>s.couplings)[i]
        if coupling != 0:
            mean = (upper + lower) / 2
            larger = mean + copysign(hypot(upper - mean, coupling), mean)
            out[i] = larger
            out[i + 1] = upper / larger * lower - coupling / larger * coupling


cdef void write_log_product(
    Py_ssize_t n, const real* x, Py_ssize_t step, double sign, long exponent, real* out
) noexcept nogil:
    """The sign and the logarithm of sign·2^exponent·Πxᵢ, which need not be in range."""
    cdef double fraction = sign, product
    cdef int shift, own_shift
    cdef Py_ssize_t i
    for i in range(n):
        product = fraction * x[i * step]
        if not 1e-290 < abs(product) < 1e290:
            product = frexp(fraction, &shift) * frexp(x[i * step], &own_shift)
            exponent += shift + own_shift
        fraction = product
    out[0] = 1 if fraction > 0 else -1 if fraction < 0 else abs(fraction)
    if exponent:
        # A fraction far from 1 could cancel against the exponent.
        fraction = 2 * frexp(fraction, &shift)
        exponent += shift - 1
    out[1] = log(abs(fraction)) + exponent * M_LN2


cdef void write_determinant(const System* s, real* out, real* diagonal) noexcept nogil:
    cdef double sign = 1
    cdef long exponent = 0
    cdef Py_ssize_t i
    if s.qr != NULL:
        sign = qr_diagonal(s.n, s.qr, diagonal)
    else:
        write_eigenvalues(s, diagonal)
    for i in range(s.n):
        if s.form == GENERAL and s.qr == NULL and s.swaps[i] != i:
            sign = -sign
        if s.scaled:
            exponent -= ilogb((<real*>s.row_scale)[i]) + ilogb((<real*>s.column_scale)[i])
    write_log_product(s.n, diagonal, 1, sign, exponent, out)


cdef void write_part(
    const System* s, Part part, Py_ssize_t size, real* out, void* work
) noexcept nogil:
    cdef Py_ssize_t i
    if not has_factors(s):
        for i in range(size):
            out[i] = NAN
    elif part == PERMUTATION:
        find_order(s, <int*>work)
        memset(out, 0, size * sizeof(real))
        for i in range(s.n):
            out[(<int*>work)[i] * s.n + i] = 1
    elif part == DETERMINANT:
        write_determinant(s, out, <real*>work)
    elif part == RCOND:
        out[0] = original_rcond(s, <real*>work)
    else:
        write_factor(s, part == LOWER or part == SCALED_LOWER, out)
        if s.scaled and (part == LOWER or part == MIDDLE):
            unscale(s, part == LOWER, out, <int*>work)


def part_of(Systems systems not None, str name):
    """The named part of each item, after the batch axes. Items that failed are NaN."""
    cdef Part part = PARTS[name]
    cdef Py_ssize_t n = systems.job.n, item
    cdef Py_ssize_t size = n * n
    cdef cnp.npy_intp shape[64]
    cdef int ndim = len(systems.shape) - (part >= DETERMINANT)
    for item in range(ndim):
        shape[item] = systems.shape[item]
    if part >= DETERMINANT:
        shape[ndim - 1] = size = 2 if part == DETERMINANT else 1
    cdef ndarray result = empty(ndim, shape, systems.job.single)
    cdef void* out = cnp.PyArray_DATA(result)
    cdef void* work = allocate(n, 8)
    with nogil:
        for item in range(systems.count):
            if systems.job.single:
                write_part(
                    system_at(&systems.job, item), part, size, <float*>out + item * size, work
                )
            else:
                write_part(
                    system_at(&systems.job, item), part, size, <double*>out + item * size, work
                )
    release(work)
    return result


def log_products(ndarray diagonals):
    """The sign and the logarithm of the absolute value of the product along the last axis."""
    cdef Py_ssize_t count = count_of(diagonals, 1), n = order_of(diagonals), item
    cdef ndarray rows = diagonals.reshape(count, n) if diagonals.ndim > 2 else diagonals
    cdef cnp.npy_intp shape[2]
    shape[:] = count, 2
    cdef ndarray both = empty(2, shape, is_single(rows))
    cdef Py_ssize_t step = rows.strides[rows.ndim - 1] // cnp.PyArray_ITEMSIZE(rows)
    cdef char* x
    for item in range(count):
        x = rows.data + item * rows.strides[0]
        if is_single(rows):
            write_log_product(n, <float*>x, step, 1, 0, <float*>both.data + 2 * item)
        else:
            write_log_product(n, <double*>x, step, 1, 0, <double*>both.data + 2 * item)
    if diagonals.ndim == 1:
        return both[0, 0], both[0, 1]
    return tuple(both.T.reshape((2,) + np.shape(diagonals)[:diagonals.ndim - 1]))


cdef void count_signs(const System* s, real* eigenvalues, cnp.npy_intp* counts) noexcept nogil:
    cdef Py_ssize_t i
    write_eigenvalues(s, eigenvalues)
    for i in range(s.n):
        counts[0] += eigenvalues[i] > 0
        counts[1] += eigenvalues[i] < 0
    counts[2] = s.report.outcome == SINGULAR


def inertias(Systems systems not None):
    """For each item, D's numbers of positive and negative eigenvalues, and 1 if A is singular."""
    cdef ndarray counts = np.zeros(systems.shape[:len(systems.shape) - 2] + (3,), np.intp)
    cdef void* work = allocate(systems.job.n, 8)
    cdef System* s
    cdef Py_ssize_t item
    for item in range(systems.count):
        s = system_at(&systems.job, item)
        if has_factors(s) and systems.job.single:
            count_signs(s, <float*>work, <cnp.npy_intp*>counts.data + 3 * item)
        elif has_factors(s):
            count_signs(s, <double*>work, <cnp.npy_intp*>counts.data + 3 * item)
    release(work)
    return counts
