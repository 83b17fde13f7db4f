"""One round of safeguarded Newton or secant iteration, on many independent equations."""

cdef enum:
    STATE_NUMBERS = 6  # doubles of state for each equation
    GROUP = 8  # the state is sized for a whole number of groups of equations


cdef struct Round:
    Py_ssize_t number  # counts from 0
    double tol  # an absolute error that is good enough
    bint ends  # rounds 0 and 1 try the ends of a bracket
    const double* start  # the points of round 0
    const double* fx  # f at the trial points
    const double* slope  # f′ there, or NULL
    const double* planned  # the next trial points, or NULL to have them chosen
    double* trial  # receives the next trial points
    double* state


# Advance equations start … end − 1, where start is a multiple of GROUP. Return whether any of
# them is still running. A finished equation keeps its answer as its trial point.
cdef bint advance(const Round* round, Py_ssize_t start, Py_ssize_t end) noexcept nogil

# The best point of each equation, f there, and its Status.
cdef void read_answers(
    const double* state, Py_ssize_t start, Py_ssize_t end, double* x, double* fx, char* status
) noexcept nogil
