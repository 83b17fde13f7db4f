"""Newton's step for a ridge penalty: (H + Λ) d = −(g + Λβ), by Cholesky's factor.

While a factor is reused, the gradients seen since correct it, as in L-BFGS. A multinomial has
K − 1 predictors against its first class, and the penalty on all K rows is least when they sum to
zero. That leaves Λ ⊗ (I − 11ᵀ/K), and a smaller and better conditioned system.
"""

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcpy
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.glm.model cimport GRADIENT, OBSERVED, ROUGH
from _fastopt.kernels.vector cimport add_scaled, combine, dot, scale
from _fastopt.linalg.blocks cimport is_blank
from _fastopt.linalg.cholesky cimport cholesky, cholesky_solve
from _fastopt.linalg.strips cimport solve_strips
from _fastopt.linalg.triangular cimport substitute_strip
from _fastopt.memory cimport allocate, release

import_array()

cdef enum:
    SECANTS = 8

# A pivot² is what remains of a diagonal entry beside the earlier columns. Below these shares of
# it, rounding in a Gram matrix of each precision has left few digits.
cdef double LEAST_ROUGH_PIVOT = 1e-4
cdef double LEAST_PIVOT = 1e-9

# Rounding in a Gram matrix reaches its inverse multiplied by the variance inflation.
MOST_INFLATION = 1e6


cdef class Step:
    cdef double penalty(self, const double* beta) noexcept nogil:
        return 0

    cdef int prepare(self, Model model) except -1 nogil:
        return DEFINITE

    cdef int solve(self, Model model, const double* beta, double* direction) except -1 nogil:
        return 0

    cdef void forget(self) noexcept nogil:
        pass


cdef class NewtonStep(Step):
    """`ridge` holds each column's penalty, and `free` is false for those held where they are."""

    def __cinit__(self, Model model not None, ridge=None, free=None):
        cdef Py_ssize_t size = model.size, columns = model.columns, j
        self.size, self.columns, self.predictors = size, columns, model.predictors
        self.memory = <double*>allocate((<double>size + 2 * SECANTS + 8) * size + 1, sizeof(double))
        self.factor = self.memory
        self.ridge = self.factor + size * size
        self.free = self.ridge + size
        self.diagonal = self.free + size
        self.gradient = self.diagonal + size
        self.last_beta = self.gradient + size
        self.last_gradient = self.last_beta + size
        self.spare = self.last_gradient + size
        self.secants = self.spare + 2 * size

        self.penalised = ridge is not None
        self.pinned = free is not None
        if model.family.classes > model.predictors:
            self.coupling = 1.0 / model.family.classes
        for j in range(columns):
            self.ridge[j] = 0
            self.free[j] = 1
        if self.penalised:
            ridge = as_double(ridge, "ridge").reshape(columns)
            memcpy(self.ridge, PyArray_DATA(ridge), columns * sizeof(double))
        if self.pinned:
            free = as_double(free, "free").reshape(columns)
            memcpy(self.free, PyArray_DATA(free), columns * sizeof(double))

    def __dealloc__(self):
        release(self.memory)

    cdef double penalty(self, const double* beta) noexcept nogil:
        cdef double total = 0, squares, line
        cdef Py_ssize_t j, k
        for j in range(self.columns if self.penalised else 0):
            squares = line = 0
            for k in range(self.predictors):
                squares += beta[k * self.columns + j] * beta[k * self.columns + j]
                line += beta[k * self.columns + j]
            total += self.ridge[j] * (squares - self.coupling * line * line)
        return total / 2

    cdef void add_ridge_gradient(self, const double* beta) noexcept nogil:
        cdef double line
        cdef Py_ssize_t j, k, at
        for j in range(self.columns):
            line = 0
            for k in range(self.predictors):
                line += beta[k * self.columns + j]
            for k in range(self.predictors):
                at = k * self.columns + j
                self.gradient[at] += self.ridge[j] * (beta[at] - self.coupling * line)
                self.gradient[at] *= self.free[j]

    cdef void fill(self, Model model, double damping) noexcept nogil:
        """Copy H + Λ to be factored, with the identity's rows for coefficients that are held."""
        cdef Py_ssize_t size = self.size, i, j, column
        cdef double* row
        self.ridge_share = 0
        for i in range(size):
            row = self.factor + i * size
            memcpy(row, model.hessian + i * model.stride, (i + 1) * sizeof(double))
            if self.penalised:
                j = column = i % self.columns
                row[i] += self.ridge[column]
                while j <= i:
                    row[j] -= self.coupling * self.ridge[column]
                    j += self.columns
                if row[i] > 0:
                    self.ridge_share += (1 - self.coupling) * self.ridge[column] / row[i] / size
            for j in range(i + 1 if self.pinned else 0):
                if not (self.free[i % self.columns] and self.free[j % self.columns]):
                    row[j] = i == j
            self.diagonal[i] = row[i]
            if damping:
                row[i] = row[i] * (1 + damping) if row[i] > 0 else 1

    cdef int prepare(self, Model model) except -1 nogil:
        cdef Py_ssize_t size = self.size, i
        cdef double damping = 0, least = 1, pivot
        cdef bint doubtful = (
            model.kind == ROUGH or model.kind == OBSERVED and not model.family.canonical
        )
        self.factor_curvature = model.curvature
        if model.exact:
            self.forget()

        self.fill(model, 0)
        while cholesky(size, self.factor, size, self.factor, size) < size:
            if doubtful or damping > 1:
                return INDEFINITE
            damping = max(1e-13, 100 * damping)
            self.fill(model, damping)
        if damping:
            return SINGULAR

        cdef const double* centres = model.chunk.design.centres()
        cdef const double* scales = model.chunk.design.scales()
        cdef double noise = 1e-13 * sqrt(model.curvature)
        for i in range(size):
            pivot = self.factor[i * size + i]
            least = min(least, pivot * pivot / self.diagonal[i])
            # Centring hides how much of what remains is the rounding error of the column itself.
            if i < self.columns and pivot < noise * fabs(centres[i]) * scales[i]:
                least = 0
        if model.kind == ROUGH and least < LEAST_ROUGH_PIVOT:
            return INDEFINITE
        return DEPENDENT if least < LEAST_PIVOT else DEFINITE

    cdef void forget(self) noexcept nogil:
        self.secant_count = 0
        self.has_last = False

    cdef double* secant(self, Py_ssize_t age) noexcept nogil:
        """A pair's change in β, followed by its change in the gradient. Age 1 is the newest."""
        return self.secants + (self.secant_count - age + SECANTS) % SECANTS * 2 * self.size

    cdef void remember(self, const double* beta) noexcept nogil:
        cdef Py_ssize_t size = self.size
        if self.has_last:
            combine(size, 1.0, beta, -1.0, self.last_beta, self.last_beta)
            combine(size, 1.0, self.gradient, -1.0, self.last_gradient, self.last_gradient)
            if dot(size, self.last_beta, self.last_gradient) > 0:
                memcpy(self.secant(0), self.last_beta, 2 * size * sizeof(double))
                self.secant_count += 1
        memcpy(self.last_beta, beta, size * sizeof(double))
        memcpy(self.last_gradient, self.gradient, size * sizeof(double))
        self.has_last = True

    cdef int solve(self, Model model, const double* beta, double* direction) except -1 nogil:
        cdef Py_ssize_t size = self.size, age
        cdef double shares[SECANTS]
        cdef double* s
        memcpy(self.gradient, model.gradient, size * sizeof(double))
        if self.penalised or self.pinned:
            self.add_ridge_gradient(beta)
        self.remember(beta)

        cdef Py_ssize_t count = min(self.secant_count, SECANTS)
        scale(size, -1.0, self.gradient, direction)
        for age in range(count):
            s = self.secant(age + 1)
            shares[age] = dot(size, s, direction) / dot(size, s, s + size)
            add_scaled(size, -shares[age], s + size, direction)

        # Since the factor was made, the weights have changed by about the ratio of their sums.
        cholesky_solve(size, self.factor, size, direction)
        cdef double ratio = model.curvature / self.factor_curvature
        if ratio != 1 and ratio > 0 and isfinite(ratio):
            ratio += self.ridge_share * (1 - ratio)
            scale(size, 1 / ratio, direction, direction)

        for age in range(count - 1, -1, -1):
            s = self.secant(age + 1)
            ratio = shares[age] - dot(size, s + size, direction) / dot(size, s, s + size)
            add_scaled(size, ratio, s, direction)
        self.decrease = -dot(size, self.gradient, direction)
        return 0

    cdef double invert(self, double* root) except -1 nogil:
        cdef Py_ssize_t size = self.size, i
        cdef double inflation = 1
        solve_strips(
            size, size, <const double*>NULL, 0, 0, root, size, 0, invert_strip, <void*>self
        )
        for i in range(size):
            root[i * size + i] *= self.free[i % self.columns]
            inflation = max(
                inflation,
                self.diagonal[i] * dot(size - i, root + i * size + i, root + i * size + i),
            )
        return inflation if isfinite(inflation) else INFINITY

    def root(self):
        """Return (root, inflation) for the curvature last prepared: see `invert`."""
        cdef npy_intp[2] shape = [self.size, self.size]
        cdef ndarray root = empty(2, shape, False)
        cdef double* data = <double*>PyArray_DATA(root)
        cdef double inflation
        with nogil:
            inflation = self.invert(data)
        return root, inflation


cdef void invert_strip(void* step, Py_ssize_t width, void* strip, Py_ssize_t line) noexcept nogil:
    """Solve LᵀX = B for some columns of the identity, below whose ones X is zero too."""
    cdef Py_ssize_t size = (<NewtonStep>step).size, rows = size
    cdef double* x = <double*>strip
    while size > 2 * width and is_blank(1, width, x + (rows - 1) * line, line):
        rows -= 1
    substitute_strip(rows, width, (<NewtonStep>step).factor, 1, size, False, False, x, line)


cdef class CorrectedStep(NewtonStep):
    """Newton's step, less its second-order error as a sample of the rows shows it.

    After a step d, the gradient is r = g(β + d) − g(β) − Hd. Cancelling a sample's estimate of r
    leaves only that estimate's error, which saves one pass in four where passes are dear.
    """

    cdef public Model sample

    cdef int solve(self, Model model, const double* beta, double* direction) except -1 nogil:
        NewtonStep.solve(self, model, beta, direction)
        cdef Py_ssize_t size = self.size, i
        cdef double* point = self.spare
        cdef double* excess = self.spare + size
        cdef double* row
        self.sample.evaluate(beta, OBSERVED)
        cdef double share = model.curvature / self.sample.curvature
        memcpy(excess, self.sample.gradient, size * sizeof(double))
        for i in range(size):
            row = self.sample.hessian + i * self.sample.stride
            excess[i] += dot(i + 1, row, direction)
            add_scaled(i, direction[i], row, excess)

        combine(size, 1.0, beta, 1.0, direction, point)
        self.sample.evaluate(point, GRADIENT)
        for i in range(size):
            excess[i] = share * (excess[i] - self.sample.gradient[i]) * self.free[i % self.columns]
        memcpy(point, excess, size * sizeof(double))
        cholesky_solve(size, self.factor, size, point)
        # Trust a correction up to a quarter of the step's length, in the norm of H.
        if isfinite(self.sample.deviance) and 16 * dot(size, point, excess) < self.decrease:
            add_scaled(size, 1.0, point, direction)
        return 0
