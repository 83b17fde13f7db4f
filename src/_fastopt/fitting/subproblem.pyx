"""The linear problem behind each step: minimise |c + R z|² + λ |d z|² over the free entries of z.

[R c] comes from a QR factorisation of [J r], and damping folds in more rows, so the condition
number is never squared (Moré, "The Levenberg-Marquardt algorithm: implementation and theory").
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from _fastopt.kernels.vector cimport dot
from _fastopt.linalg.cholesky cimport cholesky
from _fastopt.linalg.streaming cimport fold_rows, fold_work, merge_factors
from _fastopt.linalg.triangular cimport substitute
from _fastopt.optimize.rows cimport Rows


cdef class Subproblem:
    def __init__(self, Py_ssize_t n):
        cdef Rows squares = Rows(3, (n + 1) * (n + 1))
        cdef Rows vectors = Rows(4, n)
        cdef Rows work = Rows(1, fold_work(n + 1))
        self.memory = (squares, vectors, work)
        self.n = n
        self.factor = squares.row(0)
        self.reduced = squares.row(1)
        self.extra = squares.row(2)
        self.metric = vectors.row(0)
        self.z = vectors.row(1)
        self.vector = vectors.row(2)
        self.freedom = <Freedom*>vectors.row(3)
        self.work = work.row(0)

    cdef void factorize(self, Py_ssize_t m, const double* columns) noexcept nogil:
        memset(self.factor, 0, (self.n + 1) * (self.n + 1) * sizeof(double))
        fold_rows(m, self.n + 1, columns, 1, m, self.factor, self.work)

    cdef double factorize_roughly(self, Py_ssize_t m, const double* columns) except -1 nogil:
        cdef Py_ssize_t n = self.n, step = n + 1, i, j
        cdef double determinant = 1
        for i in range(n + 1):
            for j in range(i):
                self.extra[i * step + j] = dot(m, columns + i * m, columns + j * m)
            self.extra[i * step + i] = 1
        memset(self.factor, 0, step * step * sizeof(double))
        if not self.adopt_extra():
            return 0
        for j in range(n):
            determinant *= self.factor[j * step + j]
        return determinant

    cdef void reduce(self, double damping) noexcept nogil:
        cdef Py_ssize_t n = self.n, step = n + 1, i, j
        cdef bint plain = damping == 0
        self.damping = damping
        memcpy(self.reduced, self.factor, step * step * sizeof(double))
        for j in range(n):
            plain &= self.freedom[j] == FREE
        if plain:
            return

        # A fixed column moves to the right-hand side, and a unit row keeps the factor regular.
        memset(self.extra, 0, step * step * sizeof(double))
        for j in range(n):
            if self.freedom[j] == FREE:
                self.extra[j * step + j] = sqrt(damping) * self.metric[j]
                continue
            self.extra[j * step + j] = 1
            for i in range(j + 1):
                self.reduced[i * step + n] += self.reduced[i * step + j] * self.z[j]
                self.reduced[i * step + j] = 0
        merge_factors(step, self.extra, self.reduced, self.work)

    cdef Py_ssize_t find_rank(self, const double* error) noexcept nogil:
        cdef Py_ssize_t n = self.n, count = 0, i, j, k
        cdef double worst = 0, doubt, pivot
        memset(self.z, 0, n * sizeof(double))
        for j in range(n):
            if self.freedom[j] == FREE and error[j] > 0.1:
                self.freedom[j] = DEPENDENT
                count += 1
        self.reduce(0)
        for j in range(n):
            if self.freedom[j] != FREE:
                continue
            worst = max(worst, error[j])
            pivot = fabs(self.reduced[j * (n + 1) + j])
            if pivot > 1e6 * worst:
                continue
            self.combine(j)
            doubt = error[j]
            for i in range(j):
                doubt += fabs(self.vector[i]) * error[i]
            if pivot <= 2 * doubt:
                self.freedom[j] = DEPENDENT
                count += 1
                # With more parameters than residuals, the rest follow at once.
                for k in range(j + 1, n):
                    if self.freedom[k] == FREE and lies_before(n, self.reduced, j, k, error[k]):
                        self.freedom[k] = DEPENDENT
                        count += 1
                self.reduce(0)
        return count

    cdef void combine(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t step = self.n + 1, i, k
        memset(self.vector, 0, self.n * sizeof(double))
        if self.freedom[j] == FREE:
            for i in range(j):
                self.vector[i] = self.reduced[i * step + j]
            substitute(j, self.reduced, step, 1, False, False, self.vector)
            return
        # The reduction has dropped this column, so go by the normal equations.
        for k in range(j + 1):
            for i in range(k, self.n):
                self.vector[i] += self.factor[k * step + i] * self.factor[k * step + j]
        self.divide(self.vector)

    cdef void solve(self) noexcept nogil:
        cdef Py_ssize_t n = self.n, j
        for j in range(n):
            self.vector[j] = -self.reduced[j * (n + 1) + n]
        substitute(n, self.reduced, n + 1, 1, False, False, self.vector)
        for j in range(n):
            if self.freedom[j] == FREE:
                self.z[j] = self.vector[j]

    cdef void shorten(self, double radius) noexcept nogil:
        # 1 / |d z| is concave and nearly linear in λ, so Newton's method climbs straight to it.
        cdef Py_ssize_t n = self.n, j
        cdef double length, slope
        for _ in range(30):
            length = self.length(self.z)
            if not length > 1.1 * radius:
                return
            for j in range(n):
                self.vector[j] = self.metric[j] * (self.metric[j] * self.z[j] / length)
            substitute(n, self.reduced, 1, n + 1, True, False, self.vector)
            slope = 0
            for j in range(n):
                slope += self.vector[j] * self.vector[j]
            self.reduce(self.damping + (length / radius - 1) / slope)
            self.solve()

    cdef void divide(self, double* gradient) noexcept nogil:
        cdef Py_ssize_t n = self.n, j
        for j in range(n):
            if self.freedom[j] != FREE:
                gradient[j] = 0
        substitute(n, self.reduced, 1, n + 1, True, False, gradient)
        substitute(n, self.reduced, n + 1, 1, False, False, gradient)

    cdef double offset(self) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            total += self.reduced[j * (self.n + 1) + self.n] ** 2
        return sqrt(total)

    cdef double length(self, const double* z) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.n):
            total += (self.metric[j] * z[j]) ** 2
        return sqrt(total)

    cdef double predicted(self) noexcept nogil:
        cdef Py_ssize_t n = self.n, i, j
        cdef double total = 0, change, c
        for i in range(n):
            change = 0
            for j in range(i, n):
                change += self.factor[i * (n + 1) + j] * self.z[j]
            c = self.factor[i * (n + 1) + n]
            total -= change * (2 * c + change)
            self.vector[i] = c + change
        return total

    cdef bint add_curvature(self, const double* curvature, const double* unit) except -1 nogil:
        cdef Py_ssize_t n = self.n, step = n + 1, i, j, k
        cdef double* h = self.extra
        for i in range(n + 1):
            for j in range(min(i + 1, n)):
                h[i * step + j] = i == j
                if self.freedom[j] != FREE or (i < n and self.freedom[i] != FREE):
                    continue
                h[i * step + j] = curvature[i * n + j] * unit[i] * unit[j] if i < n else 0
                for k in range(j + 1):
                    h[i * step + j] += self.factor[k * step + i] * self.factor[k * step + j]
        return self.adopt_extra()

    cdef bint adopt_extra(self) except -1 nogil:
        """Make [R c] from `extra`: a Hessian's lower triangle, with the gradient as row n."""
        cdef Py_ssize_t n = self.n, step = n + 1, i, j
        cdef double* h = self.extra
        if cholesky(n, h, step, h, step) < n:
            return False
        substitute(n, h, step, 1, True, False, h + n * step)
        for i in range(n):
            for j in range(i, n + 1):
                self.factor[i * step + j] = h[j * step + i]
        return True


cdef bint lies_before(
    Py_ssize_t n, const double* factor, Py_ssize_t j, Py_ssize_t k, double error
) noexcept nogil:
    """Whether column k of a factor lies in the span of the columns before j."""
    cdef Py_ssize_t i
    for i in range(j, k + 1):
        if fabs(factor[i * (n + 1) + k]) > error:
            return False
    return True
