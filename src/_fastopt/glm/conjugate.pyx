"""The matrix-free step: q is minimised through products H v alone, in O(n + p) memory.

Each round fixes the signs s of the coefficients that are nonzero or want to be, runs
preconditioned conjugate gradients on H_AA d = −(slope + l1 s)_A, and projects the result back onto
those signs (Moré and Toraldo's scheme for bounds). For a ridge there are no signs to keep, and
this is Newton-CG.
"""

cimport cython
from libc.math cimport NAN, copysign, sqrt
from libc.string cimport memset

from _fastopt.glm.design cimport Design
from _fastopt.glm.diagonal cimport Squares
from _fastopt.glm.family cimport is_linear
from _fastopt.glm.model cimport Model
from _fastopt.glm.proximal cimport ProximalStep, least_slope
from _fastopt.glm.step cimport DEFINITE
from _fastopt.kernels.vector cimport add_scaled, dot, scale
from _fastopt.threads cimport poll_interrupt

cdef enum:
    MOST_HALVINGS = 50

# Conjugate gradients stop once projecting their step would cost this share of its gain. Without
# the test, they chase the null space of a face that has more coefficients than there are rows.
cdef double OVERSHOOT = 0.1


@cython.final
cdef class ConjugateStep(ProximalStep):
    """After `budget` products it gives a step of NaN, at which the loop stalls."""

    cdef Design design
    cdef Squares squares
    cdef Py_ssize_t budget
    cdef readonly Py_ssize_t products  # made since the last `aim`
    cdef double share  # of H's diagonal that the preconditioner takes
    cdef double* signs
    cdef double* inverse  # of the preconditioner, and zero off the face
    cdef double* remainder
    cdef double* search
    cdef double* image  # of `search` under H + diag(l2)
    cdef double* step
    cdef double* step_image

    def __init__(self, Model model not None, Py_ssize_t budget):
        super().__init__(model, 7)
        self.matrix_free = True
        self.design = model.chunk.design
        self.squares = Squares(self.design)
        self.budget = budget
        self.signs = self.spare
        self.inverse = self.signs + self.size
        self.remainder = self.inverse + self.size
        self.search = self.remainder + self.size
        self.image = self.search + self.size
        self.step = self.image + self.size
        self.step_image = self.step + self.size

    def aim(self, double l1, double l2, tol=None):
        self.products = 0
        return ProximalStep.aim(self, l1, l2, tol)

    cdef int prepare(self, Model model) except -1 nogil:
        cdef Py_ssize_t i, k
        # Under some links a row's curvature can be negative. Zero errs toward shorter steps.
        for i in range(model.predictors * self.design.rows):
            model.row_weights[i] = max(model.row_weights[i], 0.0)
        for k in range(model.predictors):
            self.squares.compute(
                model.row_weights + k * self.design.rows, self.curvature + k * model.columns
            )

        # A ridge's coefficients sum to zero over the classes, and steps stay in that subspace if
        # every class has the same preconditioner. Outside it, H is zero.
        cdef Py_ssize_t j, columns = model.columns
        for j in range(columns if model.family.classes == model.predictors else 0):
            if self.l1[j] == 0:
                for k in range(1, model.predictors):
                    self.curvature[j] += self.curvature[k * columns + j]
                self.curvature[j] /= model.predictors
                for k in range(1, model.predictors):
                    self.curvature[k * columns + j] = self.curvature[j]
        return DEFINITE

    cdef void choose_share(self) noexcept nogil:
        """For a ridge on more columns than rows, precondition with only a part of H's diagonal.

        Most eigenvalues are then l2 exactly, and the whole diagonal would scatter them (Hsia,
        Chiang and Lin, 2018). The rest gather about the mean squared length of a row, so only
        columns longer than that are evened out.
        """
        cdef double lengths = 0
        cdef Py_ssize_t j
        for j in range(self.size if self.design.columns > self.design.rows else 0):
            if self.l2[j] > 0 and self.l1[j] == 0:
                lengths += self.curvature[j] / self.l2[j]
        cdef double rows = self.design.rows * (self.size // max(self.design.columns, 1))
        self.share = max(rows / max(lengths, rows), 1e-12)

    cdef int descend(self, Model model) except -1 nogil:
        self.choose_share()
        cdef double residual = self.residual()
        cdef double enough = max(self.tolerance**3 * self.objective, self.rounding())

        # A step need be no more exact than the quadratic model that it minimises.
        cdef double forcing = 0 if is_linear(&model.family) else sqrt(residual / self.objective)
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
        cdef Py_ssize_t j
        self.products += 1
        poll_interrupt()
        model.multiply(self.search, self.image)
        for j in range(self.size):
            self.image[j] += self.l2[j] * self.search[j]
        self.image[0] += self.gauge * self.search[0]
        return 0

    cdef void choose_face(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double x, evened
        for j in range(self.size):
            x = self.point[j]
            self.remainder[j] = -least_slope(x, self.slope[j], self.l1[j])
            self.signs[j] = copysign(self.l1[j] > 0, x if x != 0 else self.remainder[j])
            self.inverse[j] = 0
            if x != 0 or self.remainder[j] != 0 or self.l1[j] == 0:
                evened = self.l2[j] + self.share * self.curvature[j]
                self.inverse[j] = 1 / (evened if self.l2[j] > 0 else self.diagonal[j])

    cdef int conjugate_gradients(self, Model model, double target) except -1 nogil:
        cdef Py_ssize_t j, size = self.size
        cdef double energy = 0, gain = 0
        cdef double previous, curvature, length, residual, overshoot, x, r
        memset(self.step, 0, size * sizeof(double))
        memset(self.step_image, 0, size * sizeof(double))
        for j in range(size):
            self.search[j] = self.inverse[j] * self.remainder[j]
            energy += self.search[j] * self.remainder[j]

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

            previous = energy
            energy = residual = overshoot = 0
            for j in range(size):
                r = self.remainder[j] if self.inverse[j] != 0 else 0
                energy += r * r * self.inverse[j]
                residual += r * r / self.diagonal[j]
                x = min((self.point[j] + self.step[j]) * self.signs[j], 0.0)
                overshoot += x * x * self.diagonal[j]
            if not residual > 0.5 * target or overshoot > OVERSHOOT * gain:
                break
            for j in range(size):
                self.search[j] *= energy / previous
                self.search[j] += self.inverse[j] * self.remainder[j]
        return 0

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
