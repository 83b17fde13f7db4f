from _fastopt.fitting.squares cimport SumOfSquares


# Raise squares.base.epsilon to what the residuals show near x, the current point. `moved` is room
# for n numbers. Return 0 or a Status.
cdef int measure_noise(SumOfSquares squares, const double* x, double* moved) except -1 nogil
