from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.scales cimport Scales
from _fastopt.optimize.state cimport State

# Up to this size every direction is kept: rounding then cannot spoil their conjugacy.
cdef enum:
    SMALL = 100


cdef class Probe:
    cdef Py_ssize_t depth  # how many directions are kept
    cdef Rows rows, curvatures, widths
    cdef Scales scales
    cdef double unit
    cdef float* shares  # each variable's width, as a share of that unit
    cdef bint near_bounds  # a step of one width could leave them
    cdef double* residual
    cdef double first  # the size of the gradient
    cdef Py_ssize_t count, free  # the directions explored, and all that there are
    cdef double* escape  # a direction of no positive curvature, or NULL
    cdef double escape_curvature
    cdef double* flattest  # the direction of least curvature among those kept, or NULL
    cdef double least_curvature
    cdef bint truncated  # the effort ran out, so the true step may be much longer
    cdef Py_ssize_t untouched  # a variable whose gradient the step leaves as it is, or −1
    cdef double stiffness  # the largest curvature met, over one width

    # Forget what was measured.
    cdef void clear(self) noexcept nogil
    # Do that, and set the widths.
    cdef void prepare(self, State state) noexcept nogil
    # Put the measured Newton step in the state's proposal. Return 0, or a Status.
    cdef int measure(self, State state) except -1 nogil
    # Add to that step what lies in the directions that `measure` left out. Return as it does.
    cdef int survey(self, State state) except -1 nogil
    # Whether every direction has been explored, and kept conjugate.
    cdef bint is_complete(self, State state) noexcept nogil
    # The size of the gradient at the trial point, as a share of that here.
    cdef double share_left(self, State state) noexcept nogil
    # x, but 0 in the variables that p hardly moves; or NULL if p is.
    cdef double* part_of_x(self, State state, const double* p) noexcept nogil
    # A step of one width in one variable, or NULL for variable −1.
    cdef double* axis(self, State state, Py_ssize_t i) noexcept nogil
    # Take out of p the variable it moves most for its size. Return that variable, or −1.
    cdef Py_ssize_t take_axis(self, State state, double* p) noexcept nogil
    cdef Py_ssize_t find_untouched(self, State state) noexcept nogil
    cdef bint wants_more(self, State state, double remaining) noexcept nogil
    cdef bint choose_direction(self, State state, double size) noexcept nogil
    cdef int explore(self, State state, double flat, double* out) except -1 nogil
    cdef double* direction(self, Py_ssize_t k) noexcept nogil
    cdef double* change(self, State state, Py_ssize_t k) noexcept nogil
