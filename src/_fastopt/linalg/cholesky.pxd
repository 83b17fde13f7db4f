"""A = LLᵀ on plain arrays with contiguous rows. Steps count elements.

Only the lower triangle of L means anything: what lies above its diagonal is never read, and a
factorisation may overwrite it.
"""

from _fastopt.real cimport real


# Factor the lower triangle of A, which L may overwrite. Returns the number p of positive, finite
# pivots. If p < n, L[p, p] is the pivot that failed, and L is valid above it and to its left.
# Up to n = 160 it takes neither the heap nor the GIL, and cannot raise.
cdef Py_ssize_t cholesky(
    Py_ssize_t n, const real* a, Py_ssize_t a_step, real* l, Py_ssize_t l_step
) except -1 nogil

# The same for any layout of A. With weights w, which are as for `rows_are_symmetric`, it also stops
# short unless |aᵢⱼ − aⱼᵢ| ≤ wᵢwⱼ throughout, and L then means nothing.
cdef Py_ssize_t cholesky_strided(
    Py_ssize_t n, const real* a, Py_ssize_t a_row, Py_ssize_t a_column, const real* weights,
    real* l, Py_ssize_t l_step,
) except -1 nogil

# x ← A⁻¹x
cdef void cholesky_solve(Py_ssize_t n, const real* l, Py_ssize_t l_step, real* x) noexcept nogil
