"""B = RAC, with R and C chosen so that B's condition reflects the problem and not its units.

Scaling rows and then columns suits nearly every matrix. With zeros it can mislead, since a row
that misses the one huge column is blown up, so there are two more choices.
"""

from libc.math cimport ilogb, ldexp, lround, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from _fastopt.forms cimport CHOLESKY_FACTOR, GENERAL, SYMMETRIC, SYMMETRIC_LOWER
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.survey cimport scale_matrix, sum_magnitudes
from _fastopt.kernels.vector cimport max_abs
from _fastopt.linalg.cholesky cimport cholesky, cholesky_solve
from _fastopt.linalg.product cimport multiply
from _fastopt.linalg.system cimport in_safe_range, is_lower, is_unit, reserve_values
from _fastopt.memory cimport allocate, release


cdef enum:
    SPREAD = 32  # sizes within this factor are even: they cost pivoting under two digits


cdef void mirror(Py_ssize_t n, real* a, Py_ssize_t step) noexcept nogil:
    """Copy the upper triangle to the lower."""
    cdef Py_ssize_t first = 0, last, i, j
    while first < n:
        last = min(first + 16, n)
        copy_block(last - first, first, a + first, 1, step, a + first * step, step)
        for i in range(first, last):
            for j in range(first, i):
                a[i * step + j] = a[j * step + i]
        first = last


cdef int load(System* s, real* like) except -1 nogil:
    reserve_values(s, sizeof(real))
    cdef real* values = <real*>s.values
    cdef Py_ssize_t n = s.n, step = s.step, i
    if s.form == SYMMETRIC_LOWER or (s.form == SYMMETRIC and s.a.column != 1):
        pack(n, n, <const real*>s.a.data, s.a.column, s.a.row, values, step)
    else:
        pack(n, n, <const real*>s.a.data, s.a.row, s.a.column, values, step)

    if s.form == SYMMETRIC_LOWER:
        mirror(n, values, step)
    elif s.form != GENERAL and s.form != SYMMETRIC:
        for i in range(n):
            if is_lower(s.form):
                memset(values + i * step + i + 1, 0, (n - i - 1) * sizeof(real))
            else:
                memset(values + i * step, 0, i * sizeof(real))
            if is_unit(s.form):
                values[i * step + i] = 1
    return 0


cdef inline bint are_even(Py_ssize_t n, const real* sums, double* norm) noexcept nogil:
    cdef real largest = max_abs(n, sums)
    cdef bint even = in_safe_range(largest)
    cdef Py_ssize_t i
    for i in range(n):
        even &= SPREAD * sums[i] >= largest
    norm[0] = largest
    return even


cdef bint survey(System* s, Matrix a, real* like) noexcept nogil:
    cdef real* row_sums = <real*>s.rider
    cdef real* column_sums = <real*>s.probe
    if a.column == 1:
        sum_magnitudes(s.n, <const real*>a.data, a.row, row_sums, column_sums)
    else:
        sum_magnitudes(s.n, <const real*>a.data, a.column, column_sums, row_sums)
    return are_even(s.n, row_sums, &s.row_norm) & are_even(s.n, column_sums, &s.norm)


cdef inline int clamped(long exponent, real* like) noexcept nogil:
    cdef long limit = 126 if real is float else 1022
    return max(-limit, min(exponent, limit))


cdef union Bits:
    double number
    uint64_t pattern


cdef inline int exponent_of(double size) noexcept nogil:
    """Like `ilogb` for a positive normal number, at a tenth of the cost."""
    return <int>(Bits(number=size).pattern >> 52) - 1023


cdef int invert_sizes(Py_ssize_t n, int root, real* sizes, real* scale) noexcept nogil:
    """Turn sizes into powers of two near size^(−1/root), and gather them in `scale`.

    Returns the largest change of an exponent.
    """
    cdef Py_ssize_t i
    cdef int before, change, largest = 0
    for i in range(n):
        before = exponent_of(scale[i])
        change = -clamped(exponent_of(sizes[i]), sizes) if sizes[i] > 0 else 0
        change = clamped(before + (change // 2 if root == 2 else change), sizes) - before
        sizes[i] = Bits(pattern=<uint64_t>(change + 1023) << 52).number
        scale[i] *= sizes[i]
        largest = max(largest, change, -change)
    return largest


cdef inline void fill_ones(Py_ssize_t n, real* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] = 1


cdef void scale_lines(System* s, bint rows, real* a) noexcept nogil:
    """Bring the sum of each row, or of each column, near 1, after a survey."""
    cdef real* r = <real*>s.rider
    cdef real* c = <real*>s.probe
    invert_sizes(s.n, 1, r if rows else c, <real*>(s.row_scale if rows else s.column_scale))
    fill_ones(s.n, c if rows else r)
    scale_matrix(s.n, a, s.step, r, c)


cdef void scale_symmetrically(System* s, real* a) noexcept nogil:
    """Ruiz's iteration (2001). Each round halves the logarithm of the spread of the sums."""
    cdef real* r = <real*>s.rider
    cdef int change, _
    for _ in range(24):
        sum_magnitudes(s.n, a, s.step, r, <real*>s.probe)
        change = invert_sizes(s.n, 2, r, <real*>s.row_scale)
        scale_matrix(s.n, a, s.step, r, r)
        if change <= 1:
            break


cdef void scale_cholesky_factor(System* s, real* l) noexcept nogil:
    """Bring the diagonal of LLᵀ near 1, which is nearly the best scaling (van der Sluis, 1969)."""
    cdef real* r = <real*>s.rider
    cdef Py_ssize_t i
    for i in range(s.n):
        r[i] = max_abs(i + 1, l + i * s.step)
    invert_sizes(s.n, 1, r, <real*>s.row_scale)
    fill_ones(s.n, <real*>s.probe)
    scale_matrix(s.n, l, s.step, r, <real*>s.probe)


cdef int fit_logarithms(Py_ssize_t n, const real* a, Py_ssize_t step, double* work) except -1 nogil:
    """Put in `work` the r, then c, that minimise Σ (log₂|aᵢⱼ| + rᵢ + cⱼ)² over the nonzeros.

    Whatever scaling A was given, this undoes (Curtis and Reid, 1972). Eliminating r from the normal
    equations leaves a graph's Laplacian, in which a small ridge fixes the constant that is free.
    """
    cdef double* r = work
    cdef double* c = work + n
    cdef double* shares = work + 2 * n
    cdef double* laplacian = shares + n * n
    cdef double count, share
    cdef Py_ssize_t i, j
    memset(work, 0, 2 * (n + 1) * n * sizeof(double))
    for i in range(n):
        count = 0
        for j in range(n):
            if a[i * step + j] != 0:
                count += 1
                r[i] -= ilogb(a[i * step + j])
        r[i] /= max(count, 1.0)
        share = 1 / sqrt(max(count, 1.0))
        laplacian[i * n + i] += 1e-11 * n
        for j in range(n):
            if a[i * step + j] != 0:
                shares[i * n + j] = share
                laplacian[j * n + j] += 1
                c[j] -= ilogb(a[i * step + j]) + r[i]

    multiply(n, n, n, -1.0, shares, 1, n, shares, n, 1, laplacian, n)
    if cholesky(n, laplacian, n, laplacian, n) == n:
        cholesky_solve(n, laplacian, n, c)
    for i in range(n):
        for j in range(n):
            r[i] -= shares[i * n + j] * shares[i * n + j] * c[j]
    return 0


cdef int scale_by_logarithms(System* s, bint symmetric, real* a) except -1 nogil:
    cdef Py_ssize_t n = s.n, i, j
    cdef double* r = <double*>allocate(2.0 * (n + 1) * n, sizeof(double))
    cdef double* c = r + n
    cdef double shift = 0
    try:
        fit_logarithms(n, a, s.step, r)
        for i in range(n):
            shift += (r[i] - c[i]) / (2 * n)
        for i in range(n):
            if symmetric:
                r[i] = c[i] = clamped(lround((r[i] + c[i]) / 2), a)
            else:
                r[i], c[i] = clamped(lround(r[i] - shift), a), clamped(lround(c[i] + shift), a)
            (<real*>s.row_scale)[i] = ldexp(1, <int>r[i])
            (<real*>s.column_scale)[i] = ldexp(1, <int>c[i])
        for i in range(n):
            for j in range(n):
                a[i * s.step + j] = ldexp(a[i * s.step + j], <int>(r[i] + c[j]))
    finally:
        release(r)
    return 0


cdef int equilibrate(System* s, Scaling scaling, real* like) except -1 nogil:
    cdef real* a = <real*>s.values
    cdef bint symmetric = s.form == SYMMETRIC or s.form == SYMMETRIC_LOWER
    s.scaled = True
    fill_ones(s.n, <real*>s.row_scale)
    fill_ones(s.n, <real*>s.column_scale)
    if scaling == LOGARITHMS:
        scale_by_logarithms(s, symmetric, a)

    if s.form == CHOLESKY_FACTOR:
        scale_cholesky_factor(s, a)
    elif symmetric:
        scale_symmetrically(s, a)
    else:
        if scaling != ROWS_FIRST:
            survey(s, s.factors, a)
        scale_lines(s, scaling != COLUMNS_FIRST, a)
        survey(s, s.factors, a)
        scale_lines(s, scaling == COLUMNS_FIRST, a)
    if symmetric or s.form == CHOLESKY_FACTOR:
        memcpy(s.column_scale, s.row_scale, s.n * sizeof(real))
    survey(s, s.factors, a)
    return 0
