from _fastopt.optimize.state cimport State


# If f has not fallen since the start, look for where it changes. `room` is a vector to work in.
# Return UNDECIDED, or what the review should.
cdef int leave_plateau(State state, double* room) except -1 nogil

# Whether f is exactly level along the proposed step, as it is on a floor.
cdef int is_level(State state) except -1 nogil
