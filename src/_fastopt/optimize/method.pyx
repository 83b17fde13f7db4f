"""A method proposes a step, a search accepts a point along it, and a rule says when to stop.

method.pxd states the contracts.
"""


from libc.math cimport fabs, sqrt

from _fastopt.kernels.vector cimport max_abs, norm


cdef class Part:
    """A piece of a driver, which may remember things from one iteration to the next."""

    cdef void reset(self, State state) noexcept nogil:
        pass

    def save(self):
        """Return what a resumed run needs, as numbers and arrays."""
        return None

    def load(self, saved):
        """Take up what `save` returned."""


cdef class Method(Part):
    cdef int propose(self, State state) except -1 nogil:
        raise NotImplementedError

    cdef int learn(self, State state) except -1 nogil:
        return 0


cdef class Search(Part):
    cdef int find(self, State state) except -1 nogil:
        raise NotImplementedError


cdef class Rule(Part):
    cdef bint is_due(self, State state) noexcept nogil:
        return False

    cdef int review(self, State state, bint stalled) except -1 nogil:
        raise NotImplementedError

    cdef void learn(self, State state) noexcept nogil:
        pass


cdef double first_step(State state) noexcept nogil:
    cdef double largest = 0, squares = 0
    cdef Py_ssize_t i
    for i in range(state.n):
        if not state.is_held(i):
            largest = max(largest, fabs(state.here.g[i]))
    if not largest > 1e-300:
        return 0
    for i in range(state.n):
        if not state.is_held(i):
            squares += (state.here.g[i] / largest) ** 2
    cdef double length = 1
    if knob[0] == 1:
        length = max(1.0, norm(state.n, state.here.x))
    if knob[0] == 2:
        length = norm(state.n, state.here.x) or 1
    if knob[0] == 3:
        length = max(1.0, max_abs(state.n, state.here.x))
    if knob[0] == 4:
        length = sqrt(state.n)
    if knob[0] == 5:
        length = max(1.0, 0.1*norm(state.n, state.here.x))
    return length / (largest * sqrt(squares))

def set_knob(i, v):
    knob[i] = v

knob[1]=1; knob[2]=1; knob[4]=2; knob[5]=0.5; knob[6]=10; knob[7]=3; knob[8]=0
