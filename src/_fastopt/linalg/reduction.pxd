"""One pass that reduces W^½[A B] to a summary with the same least-squares solutions.

The summary is (p + 1) × (n + k) in C order, with p = min(m, n). Its first p rows are [R QᵀB], and
its last ends with the squared norms of the parts of B that lie outside Q's range.
"""

from _fastopt.kernels.residuals cimport System

# Fold rows first … stop − 1 into a summary with p = n, on one thread. If k is 0, the summary needs
# no last row. `work` is `fold_work(n + k)` doubles.
cdef void fold_system(
    const System* system, Py_ssize_t first, Py_ssize_t stop, double* summary, double* work
) noexcept nogil

# Write the summary and the norms of its n + k columns. Where a column is too large or small to be
# squared, fill `scales` and point the system at them first. Return 0 if the data are not finite.
cdef int summarise(System* system, double* summary, double* norms, double* scales) except -1 nogil
