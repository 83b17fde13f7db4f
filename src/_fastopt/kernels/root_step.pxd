"""One round of safeguarded Newton or secant iteration, on many independent equations."""

from _fastopt.kernels.root_round cimport Round


# What the next round needs.
cdef enum:
    VALUES = 1
    SLOPES = 2

# Advance equations start … end − 1, and return their needs: 0 if all have finished.
cdef int advance(const Round* round, Py_ssize_t start, Py_ssize_t end) noexcept nogil
