"""A method proposes a step, a search accepts a point along it, and a rule says when to stop.

method.pxd states the contracts.
"""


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
