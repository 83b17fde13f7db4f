"""A gradient from values alone: forward differences while they serve, then central ones.

A central step h suits a variable when the bend f(x + h) − 2 f(x) + f(x − h) stands well above the
noise in f, but not needlessly far. That test knows nothing of units, so each step is fitted to it
as the run goes, from values that the difference needs anyway.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.string cimport memcpy

from _fastopt.optimize.objective cimport Objective
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport MAX_EVALUATIONS

cdef double FORWARD_STEP = DBL_EPSILON ** (1.0 / 2)
cdef double CENTRAL_STEP = DBL_EPSILON ** (1.0 / 3)
# The bend, in units of the noise. A well-scaled function has about 1e5 at CENTRAL_STEP.
cdef double LEAST_BEND = 300, AIMED_BEND = 1e6, MOST_BEND = 3e7


cdef struct Stencil:
    double slope
    double bend
    double noise


@cython.final
cdef class Differences(Objective):
    """Give `inner` a gradient. `step`, if it is not None, fixes the step of each variable."""

    cdef Objective inner
    cdef Rows rows
    cdef double* x
    cdef double* steps  # central; 0 until fitted
    cdef double* typical  # the largest size of x so far, or 1 if it began at 0
    cdef double* lower
    cdef double* upper
    cdef bint always_central, fixed
    cdef double noise, noisy_f  # as measured by the run, and the size of f there

    def __init__(self, Objective inner not None, bint central, step=None, lower=None, upper=None):
        Objective.__init__(self, inner.n)
        self.inner = inner
        self.has_gradient = self.costly_gradient = True
        self.has_hessian = inner.has_hessian
        self.needs_gil = inner.needs_gil
        self.always_central = central
        self.fixed = step is not None
        self.rows = Rows(5, self.n)
        self.x = self.rows.row(0)
        self.spacing = self.steps = self.rows.row(1)
        self.typical = self.rows.row(2)
        self.lower = self.rows.row(3)
        self.upper = self.rows.row(4)
        if self.fixed:
            self.rows.array[1] = step
        self.rows.array[3] = -INFINITY if lower is None else lower
        self.rows.array[4] = INFINITY if upper is None else upper

    cdef void reset(self) noexcept nogil:
        cdef Py_ssize_t i
        Objective.reset(self)
        self.rough = not self.always_central
        self.noise = 0
        for i in range(self.n):
            self.typical[i] = 0
            if not self.fixed:
                self.steps[i] = 0

    cdef bint sharpen(self, double noise) noexcept nogil:
        cdef bint noisier = noise > 4 * self.noise and not self.fixed
        cdef bint was_rough = self.rough
        if noisier:
            self.noise = noise
            self.noisy_f = NAN
        self.rough = False
        return noisier or was_rough

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        return self.inner.value(x, f, g)

    cdef int hessian(self, const double* x, double* h) except -1 nogil:
        return self.inner.hessian(x, h)

    cdef int gradient(self, const double* x, double f, double* g) except -1 nogil:
        cdef Py_ssize_t i
        cdef int status
        memcpy(self.x, x, self.n * sizeof(double))
        for i in range(self.n):
            self.typical[i] = max(self.typical[i], fabs(x[i]))
            if self.typical[i] < 1e-150:
                self.typical[i] = 1
        if self.rough:
            status = self.forward(f, g)
            if status or self.rough:
                return status

        # Noise measured at one height says little about that of a far smaller f.
        if self.noisy_f != self.noisy_f:
            self.noisy_f = fabs(f)
        if fabs(f) < 1e-3 * self.noisy_f and self.noisy_f > 1e4 * self.noise:
            self.noise = 0
        for i in range(self.n):
            status = self.central(i, f, &g[i])
            if status:
                return status
        return 0

    cdef int forward(self, double f, double* g) except -1 nogil:
        """Fill g, but give up forward differences for good if they do not resolve the gradient."""
        cdef double step, value, noise = grain(f)
        cdef double steepest = 0, shortest = INFINITY
        cdef Py_ssize_t i
        cdef int status
        for i in range(self.n):
            step = self.steps[i] if self.fixed else FORWARD_STEP * self.size(i)
            step = self.fit_inside(i, step)
            g[i] = 0
            if step == 0:
                continue
            status = self.shifted(i, step, &value)
            if status:
                return status
            if not isfinite(value):
                self.rough = False
                return 0
            g[i] = (value - f) / step
            steepest = max(steepest, fabs(g[i]))
            shortest = min(shortest, fabs(step))
            noise = min(noise, grain(value))
        self.rough = self.fixed or steepest * shortest > 100 * noise
        return 0

    cdef int central(self, Py_ssize_t i, double f, double* slope) except -1 nogil:
        cdef double size = self.size(i)
        cdef double least = max(1e-10 * fabs(self.x[i]), 1e-12 * min(size, self.typical[i]))
        cdef double most = min(0.1 * max(size, 1.0), (self.upper[i] - self.lower[i]) / 4)
        cdef double step = self.steps[i] or CENTRAL_STEP * size, signal
        cdef Stencil stencil
        cdef int status, attempt
        slope[0] = 0
        if most == 0:
            return 0
        step = min(step if self.fixed else max(step, least), most)
        for attempt in range(16):
            status = self.measure(i, step, f, &stencil)
            if status:
                return status
            slope[0] = stencil.slope
            if self.fixed:
                return 0
            self.steps[i] = step
            signal = max(stencil.bend, fabs(stencil.slope) * step)
            if not isfinite(stencil.slope):
                step = most = step / 100
                least = 0
            elif stencil.bend > MOST_BEND * stencil.noise and step > 2 * least:
                step = most = max(step * sqrt(AIMED_BEND * stencil.noise / stencil.bend), least)
            elif signal <= LEAST_BEND * stencil.noise and step < most:
                if signal == 0 and attempt > 1:
                    step = max(step, 1e-2 * sqrt(step) * sqrt(most))
                step = min(step * (8 if signal > 0 else 100), most)
            else:
                break
        return 0

    cdef int measure(self, Py_ssize_t i, double step, double f, Stencil* out) except -1 nogil:
        """Fit a parabola to f at x[i] and two more points: one each side, if the bounds allow."""
        cdef double x = self.x[i], first, second, near, far
        if self.lower[i] <= x - step and x + step <= self.upper[i]:
            near, far = (x + step) - x, (x - step) - x
        else:
            far = self.fit_inside(i, 2 * step)
            near = (x + far / 2) - x
        cdef int status = self.shifted(i, near, &first) or self.shifted(i, far, &second)
        if status:
            return status
        cdef double near_slope = (first - f) / near, far_slope = (second - f) / far
        cdef double half_curvature = (near_slope - far_slope) / (near - far)
        out.slope = near_slope - half_curvature * near
        out.bend = fabs(2 * half_curvature * step * step)
        out.noise = max(
            self.noise,
            min(grain(f), grain(first), grain(second)),
            DBL_EPSILON * max(fabs(f), fabs(first), fabs(second)),
        )
        return 0

    cdef double size(self, Py_ssize_t i) noexcept nogil:
        return max(fabs(self.x[i]), 1e-2 * self.typical[i]) if self.x[i] != 0 else self.typical[i]

    cdef double fit_inside(self, Py_ssize_t i, double step) noexcept nogil:
        """Return the step as x[i] will take it: rounded, and turned or cut to fit the bounds."""
        cdef double x = self.x[i]
        if x + step > self.upper[i] and x - self.lower[i] > self.upper[i] - x:
            step = -step
        return min(max(x + step, self.lower[i]), self.upper[i]) - x

    cdef int shifted(self, Py_ssize_t i, double step, double* f) except -1 nogil:
        if not self.spend(1):
            return MAX_EVALUATIONS
        cdef double x = self.x[i]
        self.x[i] = min(max(x + step, self.lower[i]), self.upper[i])
        cdef int status = self.inner.value(self.x, f, NULL)
        self.x[i] = x
        return status

    def save(self):
        return Objective.save(self) | {
            "steps": self.rows.array[1:3],
            "numbers": (self.rough, self.noise, self.noisy_f),
        }

    def load(self, saved):
        Objective.load(self, saved)
        self.rows.array[1:3] = saved["steps"]
        self.rough, self.noise, self.noisy_f = saved["numbers"]


cdef inline double grain(double f) noexcept nogil:
    """Return the value of f's lowest set bit, or infinity for zero.

    Values computed in float32, or as the difference of large terms, end in zeros, and the least
    grain among a few of them is the true precision of f.
    """
    cdef unsigned long long bits
    cdef double rounded
    if f == 0:
        return INFINITY
    memcpy(&bits, &f, sizeof(double))
    if bits << 12 == 0:
        return fabs(f)
    bits &= bits - 1
    memcpy(&rounded, &bits, sizeof(double))
    return fabs(f - rounded)
