"""The factor of a lasso's face, kept as coefficients come and go.

Rows are in order of arrival, so those before the first to leave stay valid, and the rest are
appended as a block: L₂₁ = H₂₁ L₁₁⁻ᵀ and L₂₂ L₂₂ᵀ = H₂₂ − L₂₁ L₂₁ᵀ.
"""

import numpy as np

from _fastopt.kernels.pack cimport copy_block
from _fastopt.linalg.cholesky cimport cholesky, cholesky_solve
from _fastopt.linalg.product cimport multiply
from _fastopt.linalg.triangular cimport substitute_columns
from _fastopt.memory cimport allocate, release

# Added to the diagonal, relatively. A singular face then gives a long step along its null space,
# which ends where a coefficient reaches zero, as it should.
cdef double DAMPING = 1e-12


cdef class Face:
    def __cinit__(self, Py_ssize_t size):
        self.size = size
        self.factor = <double*> allocate(<double> size * size + 1, sizeof(double))
        self.members = np.zeros(size, np.intp)
        self.listed = np.zeros(size, np.uint8)
        self.forget()

    def __dealloc__(self):
        release(self.factor)

    cdef void forget(self) noexcept nogil:
        self.count = 0
        self.damping = DAMPING

    cdef int follow(self, const double* gram, const double* x) except -1 nogil:
        cdef Py_ssize_t a, j, kept = 0, count = 0
        self.listed[:] = 0
        for a in range(self.count):
            j = self.members[a]
            if x[j] != 0:
                kept += count == a
                self.members[count] = j
                self.listed[j] = 1
                count += 1
        for j in range(self.size):
            if x[j] != 0 and not self.listed[j]:
                self.members[count] = j
                count += 1
        self.count = count

        if 2 * kept < count:
            kept = 0
        while not self.extend(gram, kept):
            kept = 0
            self.damping *= 1000
            if self.damping > 1:
                self.count = 0
        return 0

    cdef int extend(self, const double* gram, Py_ssize_t kept) except -1 nogil:
        """Factor the rows from `kept` on. Return whether their pivots are positive."""
        cdef Py_ssize_t a, b, step = self.size, added = self.count - kept
        cdef double* beside = self.factor + kept * step
        cdef double* above = self.factor + kept
        cdef double* corner = beside + kept
        cdef const double* source
        if added == 0:
            return True
        for a in range(kept, self.count):
            source = gram + self.members[a] * step
            for b in range(a + 1):
                self.factor[a * step + b] = source[self.members[b]]
            self.factor[a * step + a] *= 1 + self.damping

        if kept:
            copy_block(kept, added, beside, 1, step, above, step)
            substitute_columns(kept, added, self.factor, step, 1, True, False, above, step)
            copy_block(added, kept, above, 1, step, beside, step)
            multiply(added, added, kept, -1.0, beside, step, 1, above, step, 1, corner, step)
        return cholesky(added, corner, step, corner, step) == added

    cdef bint is_sound(self, const double* diagonal) noexcept nogil:
        cdef Py_ssize_t a
        cdef double pivot
        for a in range(self.count):
            pivot = self.factor[a * self.size + a]
            if not pivot * pivot > 1e-4 * diagonal[self.members[a]]:
                return False
        return self.damping == DAMPING

    cdef void solve(self, double* v) noexcept nogil:
        cholesky_solve(self.count, self.factor, self.size, v)
