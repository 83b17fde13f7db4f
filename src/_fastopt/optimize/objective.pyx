"""What a minimiser needs of a function: its value, its derivatives, and a count of the calls."""

from cpython.pyport cimport PY_SSIZE_T_MAX


cdef class Objective:
    """The base of every objective. objective.pxd states the contract."""

    def __init__(self, Py_ssize_t n):
        self.n = n
        self.maxfun = PY_SSIZE_T_MAX

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        raise NotImplementedError("This objective has no value.")

    cdef int gradient(self, const double* x, double f, double* g) except -1 nogil:
        raise NotImplementedError("This objective has no gradient.")

    cdef int hessian(self, const double* x, double* h) except -1 nogil:
        raise NotImplementedError("This objective has no Hessian.")

    cdef bint sharpen(self, double noise) noexcept nogil:
        return False

    cdef void reset(self) noexcept nogil:
        self.nfev = 0
        self.njev = 0
        self.nhev = 0

    cdef bint spend(self, Py_ssize_t calls) noexcept nogil:
        if calls > self.maxfun - self.nfev:
            return False
        self.nfev += calls
        return True

    @property
    def is_differenced(self):
        return self.spacing != NULL

    def save(self):
        """Return what a resumed run needs, as numbers and arrays."""
        return {"counts": (self.nfev, self.njev, self.nhev)}

    def load(self, saved):
        """Take up what `save` returned."""
        self.nfev, self.njev, self.nhev = saved["counts"]


cdef const double* address(const double[::1] x, Py_ssize_t n) except? NULL:
    if x.shape[0] != n:
        raise ValueError(f"x has {x.shape[0]} items, but the objective has {n} variables.")
    return &x[0] if n else NULL
