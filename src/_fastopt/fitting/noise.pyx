"""Measure the noise in a model that is coarser than it looks: float32 inside, or a hidden offset.

Along a line, the differences of a smooth function fall with their order. Those of noise with norm ν
do not: the k-th has norm ν √C(2k, k) (Moré and Wild, "Estimating computational noise").
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from _fastopt.kernels.vector cimport add_scaled, norm
from _fastopt.status cimport MAX_EVALUATIONS

cdef double[3] SPACINGS = [1e-5, 1e-3, 1e-11]  # relative to x; tried until one is conclusive

# The weights of seven points in the mean first difference, the fourth and the sixth.
cdef double[3][7] STENCILS = [
    [-1.0 / 6, 0, 0, 0, 0, 0, 1.0 / 6],
    [0, 1, -4, 6, -4, 1, 0],
    [1, -6, 15, -20, 15, -6, 1],
]


cdef int measure_noise(SumOfSquares squares, const double* x, double* moved) except -1 nogil:
    cdef double[3] sizes
    cdef double noise, epsilon
    cdef Py_ssize_t j
    cdef int k
    for k in range(3):
        if not squares.spend(7):
            return MAX_EVALUATIONS
        take_differences(squares, x, SPACINGS[k], moved, sizes)
        noise = sizes[2] / sqrt(924)
        if not noise < sizes[0] / 10:
            continue
        if noise <= squares.base.noise:
            return 0
        if noise > sizes[1] / sqrt(70) / 3:
            # A kink on the line looks the same, but is not on the opposite line as well.
            if not squares.spend(7):
                return MAX_EVALUATIONS
            take_differences(squares, x, -SPACINGS[k], moved, sizes)
            noise = min(noise, sizes[2] / sqrt(924))
            # Errors from rounding to a precision ε are about ε / 4. Beyond 1e-4 they are jumps.
            epsilon = 4 * noise / squares.terms(x)
            if 3 * squares.base.epsilon < epsilon < 1e-4:
                squares.base.epsilon = epsilon
                for j in range(squares.n):
                    squares.about[j].next_step = 0
            return 0
    return 0


cdef int take_differences(
    SumOfSquares squares, const double* x, double spacing, double* moved, double* sizes
) except -1 nogil:
    """The norms of the three differences. The line goes one way, so a kink at x is not noise."""
    cdef Py_ssize_t m = squares.m, j, k, order
    cdef double step
    memset(squares.sums, 0, 3 * m * sizeof(double))
    for k in range(7):
        for j in range(squares.n):
            step = spacing * (fabs(x[j]) if x[j] else 1)
            if not squares.lower[j] <= x[j] + 7 * step <= squares.upper[j]:
                step = -step if squares.lower[j] <= x[j] - 7 * step <= squares.upper[j] else 0
            moved[j] = x[j] + (k + 1) * step
        squares.residuals.compare(moved, squares.r, 1, squares.base.root_weight, squares.latest)
        for order in range(3):
            add_scaled(m, STENCILS[order][k], squares.latest, squares.sums + order * m)
    for order in range(3):
        sizes[order] = norm(m, squares.sums + order * m)
    return 0
