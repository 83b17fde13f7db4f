"""Newton's method: solve H d = −g by Cholesky.

Where H is not positive definite, solve (H + γ I) d = −g instead. Each failed factorisation
yields a direction of negative curvature, and so a lower bound on γ (Gay; Moré and Sorensen).
The last such direction, refined by inverse iteration, is added to the step, which is what takes
the run off a saddle where g has no part along it.
"""

cimport cython
from libc.math cimport fabs, isfinite
from libc.string cimport memcpy, memset

from _fastopt.kernels.vector cimport add_scaled, dot, max_abs, norm, scale
from _fastopt.linalg.cholesky cimport cholesky, cholesky_solve
from _fastopt.linalg.triangular cimport substitute
from _fastopt.optimize.gradient_change cimport gradient_change
from _fastopt.optimize.method cimport Method, first_step
from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.scales cimport Scales, measure_scales, room_downhill, size_of, width_of
from _fastopt.optimize.state cimport BAD_HESSIAN, State
from _fastopt.status cimport NOT_FINITE, STALLED

# An eigenvalue this far below the largest entry is rounding.
cdef double NEGLIGIBLE = 1e-14


@cython.final
cdef class Newton(Method):
    cdef Py_ssize_t n
    cdef Rows matrices, rows
    cdef double* hessian
    cdef double* factor
    cdef double* units  # the sizes of the variables, in which γ I is meant
    cdef double* bend  # a unit direction of least curvature, in those units
    cdef Py_ssize_t version  # of the gradient that `hessian` belongs to

    def __init__(self, Py_ssize_t n):
        self.n = n
        self.matrices = Rows(2, n * n)
        self.hessian, self.factor = self.matrices.row(0), self.matrices.row(1)
        self.rows = Rows(3, n)
        self.units, self.bend = self.rows.row(0), self.rows.row(1)
        self.version = -1

    cdef int propose(self, State state) except -1 nogil:
        cdef Py_ssize_t n = self.n, i
        cdef double* d = state.direction
        cdef int status = self.measure(state)
        if status and status != STALLED:
            return status
        for i in range(n):
            d[i] = 0 if state.is_held(i) else -state.here.g[i]

        cdef double largest = 0 if status else max_abs(n * n, self.hessian)
        if not isfinite(largest) and state.nit == 0:
            state.reason = BAD_HESSIAN
            return NOT_FINITE
        if not largest > 0:
            scale(n, first_step(state), d, d)
        elif self.try_factor(state, 0) == n:
            cholesky_solve(n, self.factor, n, d)
            state.modelled = True
            state.exact = state.objective.has_hessian
        else:
            self.step_with_shift(state)
        state.slope = dot(n, state.here.g, d)
        state.decrease = -(state.slope + state.curvature / 2) / 2
        return 0

    cdef int measure(self, State state) except -1 nogil:
        """Put the symmetric part of the Hessian here in `hessian`."""
        cdef Py_ssize_t n = self.n, block, i, j
        cdef double* h = self.hessian
        cdef int status
        if self.version == state.version:
            return 0
        if state.objective.has_hessian:
            state.objective.nhev += 1
            status = state.objective.hessian(state.here.x, h)
        else:
            status = difference_hessian(state, self.bend, h)
        if status:
            return status
        # Sixteen rows at a time, so that the columns that mirror them are read in whole lines.
        for block in range((n + 15) // 16):
            for j in range(min(n, 16 * block + 16)):
                for i in range(max(j + 1, 16 * block), min(n, 16 * block + 16)):
                    h[i * n + j] = h[j * n + i] = h[i * n + j] / 2 + h[j * n + i] / 2
        self.version = state.version
        return 0

    cdef Py_ssize_t try_factor(self, State state, double shift) except -1 nogil:
        """Factor H, or H + shift·I in `units`, over the free variables. Return the good pivots."""
        cdef Py_ssize_t n = self.n, i, j
        cdef double* out = self.factor
        if not shift and not state.lower:
            return cholesky(n, self.hessian, n, out, n)
        memcpy(out, self.hessian, n * n * sizeof(double))
        for i in range(n if shift else 0):
            for j in range(i + 1):
                out[i * n + j] *= self.units[i] * self.units[j]
            out[i * n + i] += shift
        for i in range(n):
            if state.is_held(i):
                for j in range(n):
                    out[i * n + j] = out[j * n + i] = 0
                out[i * n + i] = 1
        return cholesky(n, out, n, out, n)

    cdef int step_with_shift(self, State state) except -1 nogil:
        cdef Py_ssize_t n = self.n, i, j
        cdef double* d = state.direction
        cdef double largest = 0, entry, least, length
        cdef Scales scales = measure_scales(state)
        for i in range(n):
            self.units[i] = size_of(state, &scales, i) / scales.largest
            d[i] *= self.units[i]
            for j in range(i + 1):
                entry = self.hessian[i * n + j] * self.units[i] * self.units[j]
                largest = max(largest, fabs(entry))

        self.find_shift(state, max(NEGLIGIBLE * largest, 1e-300), &least)
        cholesky_solve(n, self.factor, n, d)
        if least < -100 * NEGLIGIBLE * largest:
            length = norm(n, d) / 2 or scales.largest / 10
            add_scaled(n, length if dot(n, self.bend, d) >= 0 else -length, self.bend, d)
        for i in range(n):
            d[i] *= self.units[i]
        for i in range(n):
            state.curvature += d[i] * dot(n, self.hessian + i * n, d)
        state.curvature = min(state.curvature, 0.0)
        return 0

    cdef int find_shift(self, State state, double shift, double* least) except -1 nogil:
        """Factor H + γ I, with γ twice the size of the least eigenvalue if that is negative."""
        cdef Py_ssize_t n = self.n, pivot
        cdef double* z = self.bend
        cdef double* last_z = self.rows.row(2)
        cdef double length
        least[0] = 0
        for _ in range(64):
            pivot = self.try_factor(state, shift)
            if pivot == n:
                break
            # For z = (−L⁻ᵀl, 1, 0, …), zᵀ(H + γ I) z is the pivot that failed.
            memset(z, 0, n * sizeof(double))
            scale(pivot, -1.0, self.factor + pivot * n, z)
            substitute(pivot, self.factor, 1, n, False, False, z)
            z[pivot] = 1
            length = norm(n, z)
            scale(n, 1 / length, z, z)
            least[0] = self.factor[pivot * n + pivot] / length / length - shift
            shift = -2 * least[0] if isfinite(least[0]) else 4 * shift
        if not least[0] < 0:
            return 0

        for _ in range(3):
            memcpy(last_z, z, n * sizeof(double))
            cholesky_solve(n, self.factor, n, z)
            length = norm(n, z)
            scale(n, 1 / length, z, z)
            least[0] = dot(n, z, last_z) / length - shift
        if not least[0] < 0 or self.try_factor(state, -2 * least[0]) < n:
            self.try_factor(state, shift)
        return 0

    def save(self):
        if self.version < 0:
            return {}
        return {"hessian": self.matrices.array[0].reshape(self.n, self.n)}


cdef int difference_hessian(State state, double* p, double* h) except -1 nogil:
    """Fill h with forward differences of the gradient. p is scratch."""
    cdef Scales scales = measure_scales(state)
    cdef Py_ssize_t n = state.n, i
    cdef double width
    cdef int status
    memset(p, 0, n * sizeof(double))
    memset(h, 0, n * n * sizeof(double))
    for i in range(n):
        width = width_of(state, &scales, i)
        if width == 0:
            # A variable all but on its bound gets the curvature that steps it there.
            if not state.is_held(i):
                h[i * n + i] = fabs(state.here.g[i] / room_downhill(state, i))
            continue
        p[i] = (state.here.x[i] + width) - state.here.x[i]
        status = gradient_change(state, p, state.lower != NULL, h + i * n)
        if status:
            return status
        scale(n, 1 / p[i], h + i * n, h + i * n)
        p[i] = 0
    return 0
