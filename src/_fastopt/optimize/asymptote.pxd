from _fastopt.optimize.state cimport State


# Whether f levels off along ±p without ever reaching a floor. `room` is a vector to work in, and
# may be p. A budget that runs out gives False.
cdef int is_asymptote(State state, const double* p, double* room) except -1 nogil

# Put the trial point at this step along the line, within the bounds, and return how much higher
# f is there: NaN if the budget has run out.
cdef double height(State state, const double* line, double step) except? -1 nogil
