"""How the work on one matrix ended."""

cdef enum Outcome:
    FINE
    SINGULAR
    NOT_FINITE
    BAD_SOLUTION  # not finite, from overflow or from the data
    NOT_POSITIVE
    NOT_SYMMETRIC
    NOT_TRIANGULAR
    NOT_PERMUTATION
    NO_MEMORY


cdef struct Report:
    Outcome outcome
    Py_ssize_t pivot  # the one that is not positive
    double value  # of that pivot, or a singular matrix's reciprocal condition number
