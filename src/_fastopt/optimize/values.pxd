from _fastopt.optimize.state cimport State

# A phase of a review has found nothing.
cdef enum:
    UNDECIDED = 200

# Look for a lower f a little way off. Return UNDECIDED, or what the review should.
cdef int look_around(State state) except -1 nogil

# After a run that has gone very far, look further along its ray. Return as `look_around` does.
cdef int look_beyond(State state) except -1 nogil

# Estimate the noise in f from values `spacing` widths apart. Return 0, or a Status.
# The estimate is infinite if f is too rough there to be called noisy.
cdef int measure_noise(State state, double spacing, double* noise) except -1 nogil

# Without a gradient, measure the noise and refit the differences. Return as `look_around` does.
cdef int check_noise(State state) except -1 nogil

# Recompute the gradient and return AGAIN. If the budget runs out first, the old one stays.
cdef int refresh_gradient(State state) except -1 nogil
