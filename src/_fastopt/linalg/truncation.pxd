from _fastopt.linalg.rank cimport Table


# Project a table that `factor_pivoted` has left onto the singular vectors that count, write it as
# a summary (see reduction.pxd), and return the rank. If `gap` is positive, the table's rank is
# right, and `gap` bounds the ratio of the singular values on either side of it. Otherwise those
# above `rcond` times the largest count, and what the table has not factored is rounding error.
cdef Py_ssize_t truncate(
    const Table* table, double gap, double rcond, double* summary
) except -1 with gil
