"""Runs of small least-squares problems, one to a SIMD lane, flagged as in lanes.pxd."""

from _fastopt.kernels.residuals cimport System

# Bytes of aligned scratch.
cdef Py_ssize_t fit_lanes_work(Py_ssize_t m, Py_ssize_t n) noexcept nogil

# The items' weights are `weights_step` apart. x is (count, n, k) and rss is (count, k), in C order.
# Wide problems must have no weights.
# An item is doubtful unless its singular values on unit columns are well within 1 / `rcond`.
cdef void fit_lanes(
    const System* system, Py_ssize_t weights_step, Py_ssize_t count, double rcond,
    double* x, double* rss, unsigned char* doubtful, void* work,
) noexcept nogil
