from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.fitting.squares cimport SumOfSquares
from _fastopt.optimize.driver cimport Driver
from _fastopt.optimize.rows cimport Rows


cdef class Fitter:
    cdef readonly Driver driver
    cdef SumOfSquares squares
    cdef LevenbergMarquardt method
    cdef bint absolute  # the residuals are known to have unit variance

    # Set by `estimate`.
    cdef Rows rows
    cdef double* root  # n by n: the covariance is root rootᵀ where the parameters are determined
    cdef double* se  # infinite where they are not
    cdef double* undetermined
    cdef readonly Py_ssize_t rank
    cdef readonly double variance

    # Fit from x0 and estimate the errors. No allocation, and no GIL unless the model needs it.
    cdef int solve(self, const double* x0) except -1 nogil
    cdef int estimate(self, bint factorized) except -1 nogil
    cdef void write_covariance(self, double* cov) noexcept nogil
