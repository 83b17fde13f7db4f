from _fastopt.optimize.probe cimport Probe
from _fastopt.optimize.state cimport State
from _fastopt.optimize.wolfe cimport Wolfe


# Whether the probe has met a direction with too little curvature to trust.
cdef bint has_flats(State state, Probe probe) noexcept nogil

# Whether the run has gone down an asymptote. A well-curved minimum costs nothing here.
cdef int has_slid(State state, Probe probe, bint settled) except -1 nogil

# Search the flat directions, which uses them up. Return UNDECIDED, or what the review should.
cdef int search_flats(State state, Probe probe, Wolfe wolfe, bint settled) except -1 nogil
