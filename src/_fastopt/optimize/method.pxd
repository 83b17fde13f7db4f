from _fastopt.optimize.state cimport State

# The three parts that a driver is built from. None allocates or takes the GIL once it is built,
# and `reset` makes each as good as new.


cdef class Part:
    cdef void reset(self, State state) noexcept nogil


cdef class Method(Part):
    # Fill state.direction and set state.slope and state.decrease. Return 0, or a Status.
    cdef int propose(self, State state) except -1 nogil
    # A step was accepted: state.here is the new point and state.trial the old one.
    cdef int learn(self, State state) except -1 nogil


cdef class Search(Part):
    cdef bint fixed  # it takes every step as proposed, and nothing else may move the run

    # Leave an acceptable point, with its gradient, in state.trial and return 0.
    # Return STALLED if there is none, or another Status to end the run.
    cdef int find(self, State state) except -1 nogil


# What a review can decide, besides a Status.
cdef enum:
    AGAIN = 100  # propose again from the same point
    MOVED = 101  # accept state.trial and go on
    ARRIVED = 102  # accept state.trial: the run has converged


cdef class Rule(Part):
    # Whether to review the run instead of searching along the proposed step.
    cdef bint is_due(self, State state) noexcept nogil
    # Called when that is so, or when the search has stalled. May set state.reason.
    cdef int review(self, State state, bint stalled) except -1 nogil
    # A step was accepted, as for Method.learn.
    cdef void learn(self, State state) noexcept nogil


# The multiple of the gradient that a method steps by while it knows no curvature.
cdef double first_step(State state) noexcept nogil
