"""The matrix-free step: q is minimised through products H v alone, in O(n + p) memory.

Each round fixes the signs s of the coefficients that are nonzero or want to be, runs
preconditioned conjugate gradients on H_AA d = −(slope + l1 s)_A, and projects the result back onto
those signs (Moré and Toraldo's scheme for bounds). For a ridge there are no signs to keep, and
this is Newton-CG.
"""

cimport cython
from libc.math cimport NAN, copysign, sqrt
from libc.string cimport memset

from _fastopt.glm.model cimport Model
from _fastopt.glm.preconditioner cimport Preconditioner
from _fastopt.glm.proximal cimport ProximalStep, least_slope
from _fastopt.glm.step cimport DEFINITE
from _fastopt.kernels.vector cimport add_scaled, combine, dot, scale
from _fastopt.threads cimport poll_interrupt

cdef enum:
    MOST_HALVINGS = 50

# Conjugate gradients stop once projecting their step would cost this share of its gain. Without
# the test, they chase the null space of a face that has more coefficients than there are rows.
cdef double OVERSHOOT = 0.1


@cython.final
cdef class ConjugateStep(ProximalStep):
    """After `budget` products it gives a step of NaN, at which the loop stalls."""

    cdef Preconditioner metric
    cdef Py_ssize_t budget
    cdef readonly Py_ssize_t products  # made since the last `aim`
    cdef double* signs
    cdef double* remainder
    cdef double* search
    cdef double* image  # of `search` under H + diag(l2)
    cdef double* step
    cdef double* step_image

    def __init__(self, Model model not None, Py_ssize_t budget):
        super().__init__(model, 6)
        self.matrix_free = True
        self.metric = Preconditioner(model)
        self.budget = budget
        self.signs = self.spare
        self.remainder = self.signs + self.size
        self.search = self.remainder + self.size
        self.image = self.search + self.size
        self.step = self.image + self.size
        self.step_image = self.step + self.size

    def aim(self, double l1, double l2, tol=None):
        self.products = 0
        return ProximalStep.aim(self, l1, l2, tol)

    cdef int prepare(self, Model model) except -1 nogil:
        cdef Py_ssize_t i
        # Under some links a row's curvature can be negative. Zero errs toward shorter steps.
        for i in range(model.predictors * self.metric.rows):
            model.row_weights[i] = max(model.row_weights[i], 0.0)
        self.metric.prepare(model, self.l1, self.curvature)
        return DEFINITE

    cdef int descend(self, Model model) except -1 nogil:
        self.metric.choose_share(self.l1, self.l2)
        cdef double residual = self.residual()
        cdef double enough = max(self.tolerance**3 * self.objective, self.rounding())

        # A step need be no more exact than the quadratic model that it minimises.
        cdef double forcing = 0 if model.family.linear else sqrt(residual / self.objective)
        cdef double target = max(min(forcing, 0.1) * residual, enough)
        while residual > target:
            if self.products >= self.budget:
                self.point[0] = NAN
                return 1
            self.choose_face()
            self.conjugate_gradients(model, target)
            if not self.project(model):
                break
            residual = self.residual()
        return not residual <= enough

    cdef int multiply(self, Model model) except -1 nogil:
        cdef Py_ssize_t j, k
        cdef double shift = 0
        self.products += 1
        poll_interrupt()
        model.multiply(self.search, self.image)
        for j in range(self.size):
            self.image[j] += self.l2[j] * self.search[j]

        # Give a shift of all the intercepts some curvature, lest rounding send a step along it.
        for k in range(model.predictors if self.shifts else 0):
            shift += self.search[k * model.columns] / model.predictors
        for k in range(model.predictors if self.shifts else 0):
            self.image[k * model.columns] += self.curvature[0] * shift
        return 0

    cdef void choose_face(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double x
        for j in range(self.size):
            x = self.point[j]
            self.remainder[j] = -least_slope(x, self.slope[j], self.l1[j])
            self.signs[j] = copysign(self.l1[j] > 0, x if x != 0 else self.remainder[j])
            self.metric.inverse[j] = 0
            if x != 0 or self.remainder[j] != 0 or self.l1[j] == 0:
                self.metric.admit(j, self.l2[j])

    cdef int conjugate_gradients(self, Model model, double target) except -1 nogil:
        cdef Py_ssize_t size = self.size
        cdef double previous, curvature, length, gain = 0
        memset(self.step, 0, size * sizeof(double))
        memset(self.step_image, 0, size * sizeof(double))
        self.metric.apply(self.remainder, self.search)
        cdef double energy = dot(size, self.remainder, self.search)

        # The face's residual is dear to find, and falls about as the energy does.
        cdef double goal = 0.5 * energy * (target / self.residual())
        while self.products < self.budget:
            self.multiply(model)
            curvature = dot(size, self.search, self.image)
            if not curvature > 0:
                break
            length = energy / curvature
            gain += length * energy
            add_scaled(size, length, self.search, self.step)
            add_scaled(size, length, self.image, self.step_image)
            add_scaled(size, -length, self.image, self.remainder)

            self.metric.apply(self.remainder, self.image)
            previous, energy = energy, dot(size, self.remainder, self.image)
            if not energy > goal or self.overshoot() > OVERSHOOT * gain:
                break
            combine(size, energy / previous, self.search, 1.0, self.image, self.search)
        return 0

    cdef double overshoot(self) noexcept nogil:
        """About twice what it would cost to set the step's wrong signs to zero."""
        cdef double x, total = 0
        cdef Py_ssize_t j
        for j in range(self.size if self.l1[self.size - 1] > 0 else 0):
            x = min((self.point[j] + self.step[j]) * self.signs[j], 0.0)
            total += x * x * self.diagonal[j]
        return total

    cdef int project(self, Model model) except -1 nogil:
        """Take the step with wrong signs set to zero, halved until q falls. 0 if it never does."""
        cdef Py_ssize_t j, _
        cdef double length = 1
        cdef double descent
        cdef bint clipped
        for _ in range(MOST_HALVINGS):
            clipped = False
            descent = 0
            for j in range(self.size):
                self.search[j] = length * self.step[j]
                if (self.point[j] + self.search[j]) * self.signs[j] < 0:
                    self.search[j] = -self.point[j]
                    clipped = True
                descent += least_slope(self.point[j], self.slope[j], self.l1[j]) * self.search[j]
            if clipped:
                self.multiply(model)
            else:
                scale(self.size, length, self.step_image, self.image)
            if descent < 0 and dot(self.size, self.search, self.image) < -1.999 * descent:
                add_scaled(self.size, 1.0, self.search, self.point)
                add_scaled(self.size, 1.0, self.image, self.slope)
                return 1
            length /= 2
        return 0
