"""L-BFGS's sweeps over its history. Vectors are padded, and a mask has all bits set or none.

A table of rows must be readable, and point at finite rows, up to a multiple of four.
"""

# out[v · stride + r] ← vectors[v]ᵀ rows[r] over the variables in `mask` (all, if it is NULL), where
# stride is row_count rounded up to a multiple of four. vector_count is even. `partial` has room
# for that result once for each slab.
cdef int inner_products(
    Py_ssize_t n, const double** rows, Py_ssize_t row_count, const double** vectors,
    Py_ssize_t vector_count, const double* mask, double* out, double* partial,
) except -1 nogil

# out ← a·g + Σ weights[r] rows[r], with zero weights up to a multiple of four; slope ← gᵀout
cdef int weighted_sum(
    Py_ssize_t n, const double** rows, Py_ssize_t row_count, const double* weights, double a,
    const double* g, double* out, double* slope,
) except -1 nogil


cdef struct Box:
    const double* x
    const double* g
    const double* lower
    const double* upper
    double* free  # a mask


# Pin the variables that x − reach·g takes to or past a bound, and free the rest.
# changes ← how many changed sides.
cdef int choose_free(Py_ssize_t n, Box box, double reach, double* changes) except -1 nogil

# Send each pinned variable's d to its bound, and stop any that leaves the box at once; slope ← gᵀd
cdef int confine(Py_ssize_t n, Box box, double* d, double* slope) except -1 nogil
