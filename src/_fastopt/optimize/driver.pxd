from _fastopt.optimize.method cimport Method, Rule, Search
from _fastopt.optimize.state cimport State


cdef class Driver:
    cdef readonly State state
    cdef readonly Method method
    cdef readonly Search search
    cdef readonly Rule rule
    cdef public Py_ssize_t maxiter, maxfun  # for each call of `solve`, `run` or `resume`
    cdef public double gtol, ftol, xtol  # SciPy's tests; negative when unset
    cdef public double ftol_floor  # ftol is relative to the larger of this and |f|
    cdef public object observer  # called with the State at each point; true stops the run
    cdef public tuple natives  # the compiled functions inside the objective

    # Minimise from x0 and return the Status. No GIL, no allocation, and no memory of earlier runs.
    cdef int solve(self, const double* x0) except -1 nogil
    cdef int iterate(self) except -1 nogil
    cdef int loop(self) except -1 nogil
    cdef int take_step(self) except -1 nogil
    cdef int check_step(self) except -1 nogil
    cdef bint observe(self) except -1 with gil
