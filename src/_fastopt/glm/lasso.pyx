"""The lasso and elastic-net step on a Gram matrix: coordinate descent, finished by active sets.

Coordinate descent finds the signs of the solution quickly but its digits slowly, the more so
where columns are correlated. With the signs s fixed, q is a quadratic on the face A of nonzero
coefficients, and one factorisation gives its minimum: H_AA d = −(slope + l1 s)_A.
"""

cimport cython
from libc.math cimport copysign, fabs, isfinite, pow, sqrt
from libc.string cimport memcpy, memset

from _fastopt.glm.face cimport Face
from _fastopt.glm.model cimport OBSERVED, ROUGH, Model
from _fastopt.glm.proximal cimport ProximalStep, least_slope
from _fastopt.glm.step cimport DEFINITE, INDEFINITE
from _fastopt.kernels.pack cimport copy_block
from _fastopt.kernels.vector cimport add_scaled, dot, scale
from _fastopt.linalg.cholesky cimport cholesky
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport poll_interrupt

cdef enum:
    MOST_SWEEPS = 2000
    MOST_FACES = 50
    MOST_DROPS = 48  # coefficients that may leave a face before it is factored anew

# Single precision leaves errors near 1e-7 in a Gram matrix, relative to its diagonal.
cdef double LEAST_ROUGH_EIGENVALUE = 1e-5

# A slope must pass l1 by this factor to free a coefficient, lest rounding free a repeated column.
cdef double MARGIN = 1 + 1e-13


@cython.final
cdef class LassoStep(ProximalStep):
    cdef double* gram  # H, with both triangles
    cdef double* dropped
    cdef Face face

    def __init__(self, Model model not None):
        super().__init__(model, 3)
        self.gram = <double*> allocate(<double> self.size * self.size, sizeof(double))
        self.dropped = <double*> allocate(MOST_DROPS * self.size, sizeof(double))
        self.face = Face(self.size)
        # H is singular, or nearly, with a row for every class or with few rows of data.
        self.needs_digits = self.shifts or model.chunk.design.rows < 4 * self.size

        # The loop weighs a new Hessian against the iterations that it saves. Each of those costs
        # sweeps and perhaps a factorisation here, beside its pass.
        cdef double a_pass = model.chunk.design.rows * model.chunk.design.row_cost + 1
        cdef double a_step = (200 + 0.5 * self.size) * self.size * self.size
        model.hessian_cost *= a_pass / (a_pass + a_step)

    def __dealloc__(self):
        release(self.gram)
        release(self.dropped)

    cdef int prepare(self, Model model) except -1 nogil:
        cdef Py_ssize_t i, size = self.size
        copy_block(size, size, model.hessian, 1, model.stride, self.gram, size)
        for i in range(size):
            self.curvature[i] = model.hessian[i * model.stride + i]
            memcpy(self.gram + i * size, model.hessian + i * model.stride, i * sizeof(double))
        if self.shifts:
            self.curvature[0] *= 2  # which holds the first intercept, and biases no step
        self.face.forget()
        if model.kind == ROUGH and not self.is_definite(-LEAST_ROUGH_EIGENVALUE):
            return INDEFINITE
        if model.kind == OBSERVED and not model.family.canonical and not self.make_convex():
            return INDEFINITE
        return DEFINITE

    cdef int make_convex(self) except -1 nogil:
        """Stiffen the coefficients that are at zero until H is definite. Return whether it is.

        Under some links H is definite only on the optimum's face, and this leaves it exact there.
        """
        cdef Py_ssize_t j, _
        for _ in range(3):
            if self.is_definite(1e-9):
                return True
            for j in range(self.size):
                if self.point[j] == 0 and self.l1[j] > 0:
                    self.curvature[j] = 5 * fabs(self.curvature[j])
        return False

    cdef int is_definite(self, double shift) except -1 nogil:
        """Whether H + diag(l2) is, empty columns apart, with its diagonal raised by this share."""
        cdef Py_ssize_t i, size = self.size
        cdef double* factor = self.face.factor
        cdef double* row
        for i in range(size):
            row = factor + i * size
            memcpy(row, self.gram + i * size, i * sizeof(double))
            row[i] = (self.curvature[i] + self.l2[i]) * (1 + shift) or 1
        return cholesky(size, factor, size, factor, size) == size

    cdef int descend(self, Model model) except -1 nogil:
        cdef Py_ssize_t j, flips, _, since_face = 0, faces = 0, idle = 0
        for j in range(self.size):
            if self.gram[j * self.size + j] != self.diagonal[j]:
                self.gram[j * self.size + j] = self.diagonal[j]
                self.face.forget()

        cdef double residual = self.residual()

        # A step need be no more exact than the quadratic model that it minimises, or than the fit.
        cdef double forcing = max(0 if model.family.linear else 1e-10, self.tolerance**4)
        cdef double target = min(forcing, 0.01) * residual
        cdef double rate, best = residual
        for _ in range(MOST_SWEEPS):
            # Faces that gain nothing, with the signs settled, have met rounding error.
            if not residual > max(target, self.rounding()) or idle > 3:
                return not isfinite(residual)
            if faces == MOST_FACES:
                break
            # A factor in hand will place the nonzero coefficients better than a sweep would.
            flips = self.sweep(self.face.count > 0 and idle == 0)
            rate = residual
            residual = self.residual()
            rate = residual / rate
            since_face += 1
            if (flips == 0 or since_face >= self.patience()) and (
                residual * pow(rate, self.patience()) > target
            ):
                flips += self.solve_face()
                residual = self.residual()
                since_face = 0
                faces += 1
                idle = idle + 1 if flips == 0 and residual > best / 2 else 0
                best = min(best, residual)
            poll_interrupt()
        return 1

    cdef Py_ssize_t patience(self) noexcept nogil:
        """The number of sweeps that take as long as solving a face."""
        return 1 if self.face.count else 6 + self.size // 100

    cdef void move(self, Py_ssize_t j, double x) noexcept nogil:
        if x != self.point[j]:
            add_scaled(self.size, x - self.point[j], self.gram + j * self.size, self.slope)
            self.point[j] = x

    cdef Py_ssize_t sweep(self, bint zeros_only) noexcept nogil:
        """Minimise over each coefficient in turn. Return how many changed their sign."""
        cdef Py_ssize_t j, flips = 0
        cdef double x, pull
        for j in range(self.size):
            if zeros_only and self.point[j] != 0:
                continue
            pull = self.diagonal[j] * self.point[j] - self.slope[j]
            x = 0
            if fabs(pull) > MARGIN * self.l1[j]:
                x = (pull - copysign(self.l1[j], pull)) / self.diagonal[j]
            flips += (x > 0) != (self.point[j] > 0) or (x < 0) != (self.point[j] < 0)
            self.move(j, x)
        return flips

    cdef Py_ssize_t solve_face(self) except -1 nogil:
        """Go to the minimum of the face, or of a part of it. Return how many coefficients left.

        Stopping short would let the next sweep bring back the same coefficients, round after round.
        """
        cdef Py_ssize_t drops = 0
        while not self.cross_face(&drops):
            poll_interrupt()
        return drops

    cdef int cross_face(self, Py_ssize_t* total) except -1 nogil:
        """Head for the face's minimum, holding each coefficient that reaches zero on the way.

        Return 0 if the smaller face that is left must be factored before going further.
        """
        self.face.follow(self.gram, self.point)
        cdef Py_ssize_t count = self.face.count
        cdef double* step = self.spare
        cdef double* x = step + self.size
        cdef Py_ssize_t a, j, blocking = -1, drops = 0
        cdef double length
        for a in range(count):
            j = self.face.members[a]
            x[a] = self.point[j]
            step[a] = -least_slope(x[a], self.slope[j], self.l1[j])
        self.face.solve(step)

        while drops < MOST_DROPS:
            length, blocking = 1, -1
            for a in range(count):
                if x[a] == 0:
                    step[a] = 0
                elif self.l1[self.face.members[a]] > 0 and -length * step[a] / x[a] > 1:
                    length, blocking = -x[a] / step[a], a
            add_scaled(count, length, step, x)
            if blocking < 0:
                break
            x[blocking] = 0
            scale(count, 1 - length, step, step)
            drops += 1
            if not self.hold(blocking, drops - 1, step):
                break
        if blocking < 0 and 2 * count > self.size and self.face.is_sound(self.diagonal):
            self.settle(count, x)
        elif not self.move_if_lower(count, x):
            return 1
        total[0] += drops
        return blocking < 0

    cdef bint hold(self, Py_ssize_t held, Py_ssize_t earlier, double* step) noexcept nogil:
        """Turn `step` into the best one that leaves this coefficient where it is.

        With earlier ones held, the face's inverse is H⁻¹ − Σ uuᵀ, where each u was a column of the
        inverse at its time, divided by the root of its diagonal entry.
        """
        cdef Py_ssize_t k, count = self.face.count
        cdef double* u = self.dropped + earlier * count
        memset(u, 0, count * sizeof(double))
        u[held] = 1
        self.face.solve(u)
        for k in range(earlier):
            add_scaled(count, -self.dropped[k * count + held], self.dropped + k * count, u)
        if not u[held] > 0:
            return False
        add_scaled(count, -step[held] / u[held], u, step)
        scale(count, 1 / sqrt(u[held]), u, u)
        return True

    cdef void settle(self, Py_ssize_t count, const double* x) noexcept nogil:
        """Move to the minimum x of a large face, where only the zeros' slopes are unknown."""
        cdef double* change = self.spare
        cdef Py_ssize_t a, j
        memset(change, 0, self.size * sizeof(double))
        for a in range(count):
            j = self.face.members[a]
            change[j], self.point[j] = x[a] - self.point[j], x[a]
        for j in range(self.size):
            if self.point[j] == 0:
                self.slope[j] += dot(self.size, self.gram + j * self.size, change)
            else:
                self.slope[j] = -copysign(self.l1[j], self.point[j])

    cdef bint move_if_lower(self, Py_ssize_t count, double* x) noexcept nogil:
        """Move the face to x, unless rounding in a nearly singular factor has made that worse."""
        cdef double* old_slope = self.spare + 2 * self.size
        cdef double old, change = 0
        cdef Py_ssize_t a, j
        memcpy(old_slope, self.slope, self.size * sizeof(double))
        for a in range(count):
            old = self.point[self.face.members[a]]
            self.move(self.face.members[a], x[a])
            x[a] = old
        for a in range(count):
            j = self.face.members[a]
            change += 0.5 * (old_slope[j] + self.slope[j]) * (self.point[j] - x[a])
            change += self.l1[j] * (fabs(self.point[j]) - fabs(x[a]))
        if not change <= 0:
            memcpy(self.slope, old_slope, self.size * sizeof(double))
            for a in range(count):
                self.point[self.face.members[a]] = x[a]
            self.face.damping = min(1000 * self.face.damping, 1e-6)
            self.face.count = 0
        return change <= 0
