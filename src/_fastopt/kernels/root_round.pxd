"""The state of many searches for a root, and what one round of them is given."""


# An array for each part of the state, which round 0 fills. `status` has room for 8 more.
cdef struct Search:
    double* trial  # where f is wanted next; the answer, once an equation has finished
    double* x  # the best point
    double* fx
    double* other  # a point where f has the other sign, or NaN
    double* nearby  # the larger |f| at the ends of the latest step that was not tiny
    float* status  # a Status once finished; until then −1 − (setbacks + probes)


cdef struct Round:
    Py_ssize_t number  # counts from 0
    double tol  # an absolute error that is good enough
    bint ends  # rounds 0 and 1 try the ends of a bracket
    bint newton  # there is a derivative, though a round may go without
    const double* points  # the trial points: the starts, and then search.trial
    const double* values  # f at them
    const double* slopes  # f′ at them, or NULL
    const double* planned  # the next trial points, or NULL to have them chosen
    Search search
