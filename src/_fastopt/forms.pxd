"""What is known of a square matrix, and so which of its entries are read."""

cdef enum Form:
    GENERAL
    POSITIVE  # checked for symmetry
    POSITIVE_LOWER  # only the lower triangle is used
    CHOLESKY_FACTOR  # L of A = LLᵀ
    TRIANGULAR  # either triangle is zero
    LOWER
    UPPER
    UNIT_LOWER
    UNIT_UPPER
    UNIT_TRIANGULAR
    SYMMETRIC  # checked for symmetry
    SYMMETRIC_LOWER  # only the lower triangle is used
    DIAGONAL
    PERMUTATION  # one nonzero entry in each row and column
    ORTHOGONAL
    UNKNOWN  # to be detected
