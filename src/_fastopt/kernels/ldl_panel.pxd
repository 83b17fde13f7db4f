"""A panel of the symmetric indefinite factorisation."""

from _fastopt.real cimport real


# Turn rows first … last − 1 of A's upper triangle into rows of D and Lᵀ, and one more if a 2 × 2
# pivot straddles the end. Returns the first row left. Row q of w becomes row first + q of DLᵀ, with
# which the caller updates the rest of A. Both have rows of `step` numbers, padded with zeros.
cdef Py_ssize_t factor_symmetric_panel(
    Py_ssize_t n, Py_ssize_t first, Py_ssize_t last, real* a, Py_ssize_t step, real* w,
    int* swaps, real* couplings,
) noexcept nogil
