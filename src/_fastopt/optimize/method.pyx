"""A method proposes a step, a search accepts a point along it, and a rule says when to stop.

method.pxd states the contracts.
"""


from libc.math cimport fabs, sqrt

from _fastopt.kernels.vector cimport norm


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
    cdef double largest = 0, squares = 0, size = norm(state.n, state.here.x)
    cdef Py_ssize_t i
    for i in range(state.n):
        if not state.is_held(i):
            largest = max(largest, fabs(state.here.g[i]))
    if not largest > 1e-300:
        return 0
    for i in range(state.n):
        if not state.is_held(i):
            squares += (state.here.g[i] / largest) ** 2
    # A step of unit length is the custom, but x's own size overrules it if they are far apart.
    cdef double length = min(max(1.0, size / 100), 10 * size) if size > 1e-100 else 1
    return length / largest / sqrt(squares)
