"""Newton's method: solve H d = −g by Cholesky.

Where H is not positive definite, solve (H + γ I) d = −g instead. Each failed factorisation
yields a direction of negative curvature, and so a lower bound on γ (Gay; Moré and Sorensen).
The last such direction, refined by inverse iteration, is added to the step, which is what takes
the run off a saddle where g has no part along it.
"""

cimport cython
from libc.math cimport fabs, isfinite, sqrt, pow
from libc.string cimport memset

from _fastopt.kernels.vector cimport add_scaled, all_finite, dot, max_abs, norm, scale
from _fastopt.linalg.cholesky cimport cholesky, cholesky_solve
from _fastopt.linalg.triangular cimport substitute
from _fastopt.optimize.method cimport Method, first_step, knob
from _fastopt.optimize.probe cimport gradient_change
from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.scales cimport Scales, measure_scales, room_downhill, size_of, width_of
from _fastopt.optimize.state cimport BAD_HESSIAN, State
from _fastopt.status cimport NOT_FINITE, STALLED

# A negative eigenvalue this far below the largest entry is rounding.
cdef double NEGLIGIBLE = 1e-14


@cython.final
cdef class Newton(Method):
    cdef Py_ssize_t n
    cdef Rows matrices, rows
    cdef double* hessian
    cdef double* factor
    cdef double* bend  # a unit direction of least curvature
    cdef double* units
    cdef Py_ssize_t version  # of the gradient that `hessian` belongs to
    cdef double last_length

    def __init__(self, Py_ssize_t n):
        self.n = n
        self.matrices = Rows(2, n * n)
        self.hessian, self.factor = self.matrices.row(0), self.matrices.row(1)
        self.rows = Rows(3, n)
        self.bend, self.units = self.rows.row(0), self.rows.row(1)

    cdef void reset(self, State state) noexcept nogil:
        self.version = -1
        self.last_length = 0

    cdef int propose(self, State state) except -1 nogil:
        cdef Py_ssize_t n = self.n, i
        cdef int status = self.measure(state)
        if status:
            return status
        cdef double* d = state.direction
        for i in range(n):
            d[i] = 0 if state.is_held(i) else -state.here.g[i]

        cdef double largest = max_abs(n * n, self.hessian), shift = 0, least
        if not largest > 0:
            if largest != 0 and state.nit == 0:
                state.reason = BAD_HESSIAN
                return NOT_FINITE
            scale(n, first_step(state), d, d)
        elif self.try_factor(state, 0) == n:
            cholesky_solve(n, self.factor, n, d)
            state.exact = state.objective.has_hessian
        else:
            self.step_with_shift(state)
        state.slope = dot(n, state.here.g, d)
        state.decrease = -(state.slope + state.curvature / 2) / 2
        cdef double length = norm(n, d)
        if not state.exact or knob[9]:
            if self.last_length and length > knob[6] * self.last_length:
                state.step = knob[6] * self.last_length / length
        return 0

    cdef int learn(self, State state) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.n):
            self.bend[i] = state.here.x[i] - state.trial.x[i]
        self.last_length = max(norm(self.n, self.bend), self.last_length * knob[8])
        return 0

    cdef int measure(self, State state) except -1 nogil:
        """Put the symmetric part of the Hessian here in `hessian`."""
        cdef Py_ssize_t n = self.n, i, j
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
        for i in range(n):
            for j in range(i):
                h[i * n + j] = h[j * n + i] = (h[i * n + j] + h[j * n + i]) / 2
        self.version = state.version
        return 0

    cdef Py_ssize_t try_factor(self, State state, double shift) except -1 nogil:
        """Factor H + shift·I over the variables that no bound holds. Return the good pivots."""
        cdef Py_ssize_t n = self.n, i, j
        cdef double* l = self.factor
        for i in range(n):
            if shift:
                for j in range(i + 1):
                    l[i * n + j] = self.hessian[i * n + j] * self.units[i] * self.units[j]
            else:
                for j in range(i + 1):
                    l[i * n + j] = self.hessian[i * n + j]
            l[i * n + i] += shift
        for i in range(n if state.lower else 0):
            if state.is_held(i):
                for j in range(n):
                    l[i * n + j] = l[j * n + i] = 0
                l[i * n + i] = 1
        return cholesky(n, l, n, l, n)

    cdef int step_with_shift(self, State state) except -1 nogil:
        cdef Py_ssize_t n = self.n, pivot, i, j
        cdef double* z = self.bend
        cdef double* d = state.direction
        cdef double* w = self.rows.row(2)
        cdef double largest = 0, shift, least = 0, size
        cdef Scales scales = measure_scales(state)
        for i in range(n):
            self.units[i] = 1
            if knob[3] == 1:
                self.units[i] = size_of(state, &scales, i)
            if knob[3] == 2:
                self.units[i] = 1 / sqrt(max_abs(n, self.hessian + i * n) or max_abs(n * n, self.hessian))
            if knob[3] == 3:
                self.units[i] = 1 / sqrt(max(fabs(self.hessian[i * n + i]), max_abs(n, self.hessian + i * n) ** 2 / max_abs(n * n, self.hessian)) or max_abs(n * n, self.hessian))
        for i in range(n):
            for j in range(i + 1):
                largest = max(largest, fabs(self.hessian[i * n + j]) * self.units[i] * self.units[j])
            d[i] *= self.units[i]
        shift = NEGLIGIBLE * largest
        for _ in range(64):
            pivot = self.try_factor(state, shift)
            if pivot == n:
                break
            # z = (−L⁻ᵀl, 1, 0, …) has zᵀ(H + shift·I)z equal to the failed pivot.
            memset(z, 0, n * sizeof(double))
            scale(pivot, -1.0, self.factor + pivot * n, z)
            substitute(pivot, self.factor, 1, n, False, False, z)
            z[pivot] = 1
            size = norm(n, z)
            least = self.factor[pivot * n + pivot] / size / size - shift
            scale(n, 1 / size, z, z)
            shift = -2 * least if isfinite(least) else 4 * shift
        if least < 0:
            for _ in range(<int>knob[7]):
                scale(n, 1.0, z, w)
                cholesky_solve(n, self.factor, n, z)
                size = norm(n, z)
                scale(n, 1 / size, z, z)
                least = dot(n, z, w) / size - shift
            if self.try_factor(state, -knob[4] * least) < n:
                self.try_factor(state, shift)
        cholesky_solve(n, self.factor, n, d)
        if least < -100 * NEGLIGIBLE * largest:
            size = knob[5] * norm(n, d)
            if size == 0:
                for i in range(n):
                    size = max(size, fabs(z[i]) * self.units[i])
                size = scales.largest / size / 10
            add_scaled(n, size if dot(n, z, d) >= 0 else -size, z, d)
        for i in range(n):
            d[i] *= self.units[i]
        size = 0
        for i in range(n):
            size += d[i] * dot(n, self.hessian + i * n, d)
        state.curvature = min(size, 0.0)
        return 0

    def save(self):
        if self.version < 0:
            return {"last_length": self.last_length}
        return {"last_length": self.last_length, "hessian": self.matrices.array[0].reshape(self.n, self.n)}

    def load(self, saved):
        self.version = -1
        self.last_length = saved["last_length"]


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
            h[i * n + i] = 0 if state.is_held(i) else fabs(state.here.g[i] / room_downhill(state, i))
            continue
        p[i] = (state.here.x[i] + width) - state.here.x[i]
        status = gradient_change(state, p, h + i * n)
        if status:
            return status
        scale(n, 1 / p[i], h + i * n, h + i * n)
        p[i] = 0
    return 0
