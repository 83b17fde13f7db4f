"""Why an iteration ended: the numbers of `fastopt.Status`, and RUNNING while it has not."""

cdef enum Status:
    RUNNING = -1
    CONVERGED = 0
    MAX_ITERATIONS = 1
    MAX_EVALUATIONS = 2
    STALLED = 3
    NOT_FINITE = 4
    UNBOUNDED = 5
    SEPARATED = 6
    STOPPED = 7
