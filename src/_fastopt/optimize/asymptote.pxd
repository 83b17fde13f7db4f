from _fastopt.optimize.state cimport State


# Whether f levels off along ±p without ever reaching a floor. `progress` is how far f has fallen,
# and `room` is a vector to work in. A budget that runs out gives False.
cdef int is_asymptote(State state, const double* p, double progress, double* room) except -1 nogil
