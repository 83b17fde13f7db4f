"""A driver assembled for least squares, and the covariance s² (JᵀJ)⁻¹ of what it finds."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, fabs, isfinite, isinf, sqrt
from libc.string cimport memset

import numpy as np

from _fastopt.arrays cimport empty, vector_from
from _fastopt.fitting.residuals cimport Residuals
from _fastopt.fitting.subproblem cimport DEPENDENT, FREE, HELD
from _fastopt.kernels.misfit cimport LINEAR, ROOT_WEIGHT, SOFTENING
from _fastopt.kernels.vector cimport add_scaled, norm, scale
from _fastopt.linalg.triangular cimport substitute
from _fastopt.optimize.state cimport PLAIN
from _fastopt.status cimport CONVERGED, NOT_FINITE

from _fastopt.fitting.convergence import RelativeOffset
from _fastopt.fitting.trust_region import TrustRegion

cnp.import_array()


@cython.final
cdef class Fitter:
    """`bounds` is None or (lower, upper), each with n entries."""

    def __init__(
        self, Residuals residuals, bounds=None, loss="linear", f_scale=1.0, absolute=False
    ):
        cdef Py_ssize_t n = residuals.n
        self.squares = SumOfSquares(residuals, bounds, loss, f_scale)
        self.method = LevenbergMarquardt(self.squares)
        search, rule = TrustRegion(self.method), RelativeOffset(self.method)
        self.driver = Driver(self.squares, self.method, search, rule, *(bounds or ()))
        self.driver.ftol_floor = 0
        self.driver.maxiter = 200 * (n + 1)
        self.absolute = absolute
        self.rows = Rows(1, (n + 2) * n)
        self.root = self.rows.row(0)
        self.se = self.root + n * n
        self.undetermined = self.se + n

    cdef int solve(self, const double* x0) except -1 nogil:
        cdef int status = self.driver.solve(x0)
        # The caller's own tests end a run before its last Jacobian has been factorised.
        cdef bint reviewed = status == CONVERGED and self.driver.state.reason == PLAIN
        self.estimate(reviewed and not (self.method.curved or self.method.softened))
        return NOT_FINITE if self.squares.residuals.raised() else status

    cdef int estimate(self, bint factorized) except -1 nogil:
        cdef Py_ssize_t n = self.squares.n, j, k
        cdef double* row
        memset(self.root, 0, (n + 2) * n * sizeof(double))
        self.rank = 0
        self.variance = NAN
        if not self.squares.linearized:
            for j in range(n):
                self.se[j] = NAN
            return 0

        # As in SciPy, a parameter that ends on a bound has the error that it would have without.
        if not factorized:
            self.method.factorize(self.driver.state, False)
        for j in range(n):
            self.method.linear.freedom[j] = FREE
            if self.squares.lower[j] == self.squares.upper[j]:
                self.method.linear.freedom[j] = HELD
        if self.method.linear.find_rank(self.squares.error):
            mark_undetermined(self)
        for j in range(n):
            self.rank += self.method.linear.freedom[j] == FREE

        cdef double deviation = 1 if self.absolute else residual_deviation(self.squares, self.rank)
        self.variance = deviation * deviation
        for j in range(n):
            if self.method.linear.freedom[j] == FREE:
                # Row j of R⁻¹ is the solution of Rᵀv = eⱼ.
                row = self.root + j * n
                row[j] = 1
                substitute(n, self.method.linear.reduced, 1, n + 1, True, False, row)
                for k in range(j, n):
                    row[k] *= self.method.unit[j] * (deviation if isfinite(deviation) else 1)
                self.se[j] = norm(n, row) if isfinite(deviation) else INFINITY
            if self.undetermined[j]:
                self.se[j] = INFINITY
        return 0

    cdef void write_covariance(self, double* cov) noexcept nogil:
        cdef Py_ssize_t n = self.squares.n, i, j, k
        cdef double total
        for i in range(n):
            for j in range(i + 1):
                total = 0
                for k in range(i, n):
                    total += self.root[i * n + k] * self.root[j * n + k]
                if not isfinite(self.se[i] + self.se[j]):
                    total = self.se[i] + self.se[j]
                cov[i * n + j] = cov[j * n + i] = total

    def run(self, const double[::1] x0):
        """Fit from x0 and return the Status as an integer."""
        cdef int status
        if self.squares.needs_gil:
            return self.solve(&x0[0])
        with nogil:
            status = self.solve(&x0[0])
        return status

    def fields(self):
        """Return what was found, named as a result names it."""
        cdef Py_ssize_t n = self.squares.n, m = self.squares.m, j
        cdef cnp.npy_intp[2] shape = [n, n]
        cdef cnp.ndarray cov = empty(2, shape, False)
        self.write_covariance(<double*>cnp.PyArray_DATA(cov))
        return {
            "x": vector_from(n, self.driver.state.here.x),
            "cost": self.driver.state.here.f,
            "fun": vector_from(m, self.squares.r),
            "cov": cov,
            "se": vector_from(n, self.se),
            "undetermined": [j for j in range(n) if self.undetermined[j]],
            "rank": self.rank,
            "nit": self.driver.state.nit,
            "nfev": self.squares.nfev,
            "njev": self.squares.njev,
        }

    def jacobian(self):
        """Return the m by n Jacobian of the residuals, with the row weights of a robust loss."""
        cdef Py_ssize_t m = self.squares.m, j
        cdef cnp.npy_intp[2] shape = [self.squares.n, m]
        cdef cnp.ndarray columns = empty(2, shape, False)
        cdef double* out = <double*>cnp.PyArray_DATA(columns)
        cdef double size
        for j in range(self.squares.n):
            size = self.squares.about[j].norm if self.squares.linearized else NAN
            scale(m, size, self.squares.columns + j * m, out + j * m)
        return columns.T

    def deviations(self, const double[::1] x, const double[::1] root, bint sharp):
        """Return the standard error of each residual at x, given a `covariance_root`."""
        cdef Py_ssize_t n = self.squares.n, m = self.squares.m, i, j, k
        cdef double* along = self.squares.latest
        cdef double weight, unit = DBL_MIN  # keeps the squares in range
        self.driver.state.begin(&x[0])
        if sharp and self.squares.linearized and self.squares.sharpen(0):
            self.squares.linearize(self.driver.state.here.x, self.driver.state.here.g)
        if not self.squares.linearized:
            return np.full(m, NAN)

        cdef cnp.ndarray result = np.zeros(m)
        cdef double* out = <double*>cnp.PyArray_DATA(result)
        for j in range(n):
            unit = max(unit, self.squares.about[j].norm * norm(n, &root[j * n]))
        for k in range(n):
            memset(along, 0, m * sizeof(double))
            for j in range(k + 1):
                weight = root[j * n + k] * self.squares.about[j].norm / unit
                add_scaled(m, weight, self.squares.columns + j * m, along)
            for i in range(m):
                out[i] += along[i] * along[i]
        for i in range(m):
            out[i] = unit * sqrt(out[i])
        return result

    def covariance_root(self):
        """Return the n² entries of U, where U Uᵀ is a generalised inverse that gives `cov`."""
        return vector_from(self.squares.n * self.squares.n, self.root)

    @property
    def sharp(self):
        """Whether the last Jacobian was better than forward differences."""
        return self.squares.was_sharp

    @property
    def raised(self):
        """Whether a compiled model raised an exception."""
        return self.squares.residuals.raised()


cdef void mark_undetermined(Fitter self) noexcept nogil:
    """A dependent column leaves open its own parameter, and those of the columns that make it."""
    cdef Py_ssize_t n = self.squares.n, i, j
    for j in range(n):
        if self.method.linear.freedom[j] != DEPENDENT:
            continue
        self.undetermined[j] = True
        if self.squares.error[j] <= 0.1:
            self.method.linear.combine(j)
            for i in range(n):
                if fabs(self.method.linear.vector[i]) > 1e-6 + 10 * self.squares.error[j]:
                    self.undetermined[i] = True


cdef double residual_deviation(SumOfSquares squares, Py_ssize_t rank) except? -1 nogil:
    """The s of the covariance. Under a robust loss with influence ψ, it is Huber's
    √(Σψ² / (m − rank)) / mean ψ′, times the √(mean weight) that the Jacobian carries."""
    cdef Py_ssize_t m = squares.m, i
    cdef double influence = 0, weights = 0, slopes = 0, z, weight
    if m <= rank:
        return INFINITY
    if squares.loss == LINEAR:
        return squares.magnitude / sqrt(m - rank)
    cdef double* softening = squares.sums + m
    squares.loss_terms(ROOT_WEIGHT, squares.r, squares.sums)
    squares.loss_terms(SOFTENING, squares.r, softening)
    for i in range(m):
        z = (squares.r[i] / squares.f_scale) ** 2
        weight = squares.sums[i] ** 2
        if not isinf(z):
            influence += weight * weight * z
            weights += weight
            slopes += weight * (1 - softening[i])
    # A fit passes through `rank` points however small f_scale is, so those say nothing of ψ′.
    slopes = (slopes - rank) / (m - rank)
    if not slopes > 0:
        return INFINITY
    return squares.f_scale * sqrt(influence / (m - rank) * weights / m) / slopes
