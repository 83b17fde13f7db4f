from _fastopt.optimize.state cimport State


# change ← g(x + p) − g(x), to first order, from points inside the bounds and the domain.
# Return 0, STALLED if there are no such points, or another Status.
cdef int gradient_change(
    State state, const double* p, bint near_bounds, double* change
) except -1 nogil
