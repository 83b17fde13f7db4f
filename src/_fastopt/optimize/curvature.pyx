"""Dense models B of the Hessian, each updated in O(n²) so that it meets the secant equation Bs = y.

With H = B⁻¹ and ρ = 1 / sᵀy:

    BFGS, inverse   H ← (I − ρ s yᵀ) H (I − ρ y sᵀ) + ρ s sᵀ
    BFGS, direct    B ← B + ρ y yᵀ − B s sᵀB / sᵀBs, on the Cholesky factor of B
    SR1             H ← H + u uᵀ / uᵀy, with u = s − H y
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memset

from _fastopt.arrays cimport as_double, empty, require_finite, vector_from
from _fastopt.kernels.steps cimport copy
from _fastopt.kernels.symmetric cimport (
    pack_tiles, partial_size, set_identity, tiles_size, unpack_tiles, update_and_multiply,
)
from _fastopt.kernels.slabs cimport padded
from _fastopt.kernels.vector cimport add_scaled, all_finite, combine, dot, norm, scale
from _fastopt.linalg.cholesky cimport cholesky_solve
from _fastopt.linalg.rank_one cimport cholesky_downdate, cholesky_update
from _fastopt.linalg.triangular cimport substitute
from _fastopt.memory cimport require_memory

cnp.import_array()


cdef class Curvature:
    """What the models share, and their Python methods."""

    def __init__(self, Py_ssize_t n, double init_scale):
        self.n = n
        self.init_scale = init_scale

    cdef void clear(self) noexcept nogil:
        self.count = 0

    cdef int add(self, Pair pair) except -1 nogil:
        raise NotImplementedError

    cdef int descend(self, const double* g, double* out, double* slope) except -1 nogil:
        raise NotImplementedError

    cdef double* hold(self, Py_ssize_t row, values, str name) except NULL:
        cdef cnp.ndarray array = as_double(values, name)
        if cnp.PyArray_NDIM(array) > 1 or cnp.PyArray_SIZE(array) != self.n:
            raise ValueError(f"{name} must have shape ({self.n},), not {np.shape(array)}.")
        require_finite(array, name)
        if self.given is None:
            self.given = Rows(2, self.n)
        copy(self.n, <const double*>cnp.PyArray_DATA(array), self.given.row(row))
        return self.given.row(row)

    def update(self, s, y):
        """Add a pair, and return whether it could be used."""
        # Converting may run Python code, and so other threads, which share the copies.
        s, y = as_double(s, "s"), as_double(y, "y")
        cdef const double* step = self.hold(0, s, "s")
        cdef const double* change = self.hold(1, y, "y")
        cdef double sy = dot(self.n, step, change), yy = dot(self.n, change, change)
        return self.add(Pair(step, change, sy, yy, NAN)) == 1

    def solve(self, g):
        """Return B⁻¹g."""
        cdef double slope
        cdef double* gradient = self.hold(0, g, "g")
        cdef double* out = self.given.row(1)
        cdef Py_ssize_t i
        self.descend(gradient, out, &slope)
        if not all_finite(self.n, out):
            raise OverflowError("B⁻¹g is beyond the range of float64. Rescale the problem.")
        for i in range(self.n):
            out[i] = 0.0 - out[i]  # not −out[i], which would turn a zero into −0
        return vector_from(self.n, out)


cdef bint has_curvature(Pair pair) noexcept nogil:
    return 0 < pair.sy < INFINITY and 0 < pair.sy / pair.yy < INFINITY


cdef double stretch(Pair pair, double yhy) noexcept nogil:
    """Return the factor by which a minimiser enlarges H before an update (Al-Baali's scaling).

    BFGS soon corrects an H that is too large, but takes many steps over one that is too small,
    as the first pair makes it on a badly conditioned problem.
    """
    if not pair.sy > yhy > 0:
        return 1
    return min(pair.sy / yhy, 4.0)


cdef class InverseBFGS(Curvature):
    """H itself. An update waits, as H ← a H + s vᵀ + v sᵀ, for the next product's sweep."""

    cdef Rows tiles, rows, partial
    cdef bint adaptive  # in a minimiser that chooses its own scale
    cdef bint waiting
    cdef double a
    cdef double* s
    cdef double* v
    cdef double* hy

    def __init__(self, Py_ssize_t n, double init_scale, bint adaptive=False):
        require_memory(4.0 * n * n)
        Curvature.__init__(self, n, init_scale)
        self.adaptive = adaptive
        self.tiles = Rows(1, tiles_size(n))
        self.partial = Rows(1, partial_size(n))
        self.rows = Rows(3, n)
        self.s, self.v, self.hy = self.rows.row(0), self.rows.row(1), self.rows.row(2)

    cdef int add(self, Pair pair) except -1 nogil:
        if not has_curvature(pair):
            return 0
        self.multiply_change(pair, pair.sy / pair.yy)
        return self.add_rank_two(pair)

    cdef int multiply_change(self, Pair pair, double first_scale) except -1 nogil:
        """Set hy, making H first if this is its first pair."""
        if self.count == 0:
            self.waiting = False
            if self.init_scale:
                first_scale = 1 / self.init_scale
            set_identity(self.n, self.tiles.data, first_scale)
        return self.multiply(pair.y, self.hy)

    cdef int add_rank_two(self, Pair pair) noexcept nogil:
        cdef double yhy = dot(padded(self.n), pair.y, self.hy)
        self.a = stretch(pair, yhy) if self.adaptive and not self.init_scale else 1
        # Multiplied out, the update is s vᵀ + v sᵀ.
        cdef double along_s = (1 + self.a * yhy / pair.sy) / (2 * pair.sy)
        combine(padded(self.n), along_s, pair.s, -self.a / pair.sy, self.hy, self.v)
        scale(padded(self.n), 1.0, pair.s, self.s)
        self.waiting = True
        self.count += 1
        return 1

    cdef int multiply(self, const double* x, double* out) except -1 nogil:
        cdef const double* s = self.s if self.waiting else NULL
        self.waiting = False
        return update_and_multiply(
            self.n, self.tiles.data, self.a, s, self.v, x, out, self.partial.data
        )

    cdef int descend(self, const double* g, double* out, double* slope) except -1 nogil:
        if self.count == 0:
            scale(self.n, -1 / (self.init_scale or 1), g, out)
        else:
            self.multiply(g, out)
            scale(padded(self.n), -1.0, out, out)
        slope[0] = dot(padded(self.n), g, out)
        return 0

    def save(self):
        if self.count == 0:
            return {"count": 0}
        cdef cnp.npy_intp[2] shape = [self.n, self.n]
        cdef cnp.ndarray inverse = empty(2, shape, False)
        if self.waiting:
            self.multiply(self.s, self.hy)
        unpack_tiles(self.n, self.tiles.data, <double*>cnp.PyArray_DATA(inverse))
        return {"count": self.count, "inverse": inverse}

    def load(self, saved):
        cdef const double[:, ::1] inverse
        self.count = saved["count"]
        if self.count:
            inverse = as_double(saved["inverse"], "inverse").reshape(self.n, self.n)
            pack_tiles(self.n, &inverse[0, 0], self.tiles.data)


@cython.final
cdef class SR1(InverseBFGS):
    """In a minimiser, a pair that would leave H indefinite gets the BFGS update instead."""

    cdef int add(self, Pair pair) except -1 nogil:
        if self.adaptive and not has_curvature(pair):
            return 0
        # At BFGS's first scale uᵀy would be zero.
        cdef double first_scale = fabs(pair.sy / pair.yy) / 2
        self.multiply_change(pair, first_scale if 0 < first_scale < INFINITY else 1)
        combine(self.n, 1.0, pair.s, -1.0, self.hy, self.s)
        cdef double uy = dot(self.n, self.s, pair.y)
        cdef bint is_safe = fabs(uy) > 1e-8 * norm(self.n, self.s) * sqrt(pair.yy)
        if self.adaptive and not (is_safe and (uy > 0 or pair.sy > 1.01 * pair.sbs)):
            return self.add_rank_two(pair)
        if not is_safe:
            return 0
        scale(self.n, 0.5 / uy, self.s, self.v)
        self.a = 1
        self.waiting = True
        self.count += 1
        return 1


@cython.final
cdef class DirectBFGS(Curvature):
    """L, where B = L Lᵀ."""

    cdef Rows factor, rows
    cdef bint adaptive

    def __init__(self, Py_ssize_t n, double init_scale, bint adaptive=False):
        Curvature.__init__(self, n, init_scale)
        self.adaptive = adaptive
        self.factor = Rows(n, n)
        self.rows = Rows(3, n)

    cdef int add(self, Pair pair) except -1 nogil:
        if not has_curvature(pair):
            return 0
        # The downdate fails only if rounding has eaten B's smallest eigenvalue: begin again.
        if self.count == 0 or not self.modify(pair):
            self.start((self.init_scale if self.count == 0 else 0) or pair.yy / pair.sy)
            if not self.modify(pair):
                self.count = 0
                return 0
        self.count += 1
        return 1

    cdef void start(self, double size) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n):
            memset(self.factor.row(i), 0, self.n * sizeof(double))
            self.factor.row(i)[i] = sqrt(size)

    cdef bint modify(self, Pair pair) noexcept nogil:
        cdef Py_ssize_t n = self.n, step = self.factor.stride, i
        cdef double* u = self.rows.row(0)
        cdef double* bs = self.rows.row(1)
        cdef double shrink = 1
        if self.adaptive and not self.init_scale:
            scale(n, 1.0, pair.y, u)
            substitute(n, self.factor.data, step, 1, True, False, u)
            shrink = 1 / sqrt(stretch(pair, dot(n, u, u)))

        memset(u, 0, n * sizeof(double))
        for i in range(n):
            if shrink != 1:
                scale(i + 1, shrink, self.factor.row(i), self.factor.row(i))
            add_scaled(i + 1, pair.s[i], self.factor.row(i), u)
        scale(n, 1 / norm(n, u), u, u)
        for i in range(n):
            bs[i] = dot(i + 1, self.factor.row(i), u)

        scale(n, 1 / sqrt(pair.sy), pair.y, u)
        cholesky_update(n, self.factor.data, step, u, self.rows.row(2))
        return cholesky_downdate(n, self.factor.data, step, bs, self.rows.row(2))

    cdef int descend(self, const double* g, double* out, double* slope) except -1 nogil:
        scale(self.n, -1 if self.count else -1 / (self.init_scale or 1), g, out)
        if self.count:
            cholesky_solve(self.n, self.factor.data, self.factor.stride, out)
        slope[0] = dot(self.n, g, out)
        return 0

    def save(self):
        return {"count": self.count, "factor": np.tril(self.factor.array)}

    def load(self, saved):
        self.count = saved["count"]
        self.factor.array[:] = saved["factor"]
