from _fastopt.optimize.objective cimport Objective
from _fastopt.optimize.rows cimport Rows


cdef struct Point:
    double* x
    double* g
    double f
    bint deferred  # g is yet to be evaluated, and f may be a nearby point's
    double squares  # gᵀg once `gradient_squares` has found it, else negative


# Why a run ended, where its Status does not say enough.
cpdef enum Reason:
    PLAIN
    GTOL
    FTOL
    XTOL
    ROUNDING  # f cannot be lowered by more than its noise
    FAINT  # f has all but vanished, though x is still moving
    WRONG_GRADIENT
    BAD_START
    BAD_HESSIAN
    BAD_STEP  # a fixed step left the domain
    EDGE  # f is not finite just beyond x
    KINK
    LEVEL  # f has had the same value at every point tried


cdef class State:
    # Every vector here is aligned and padded with zeros, as kernels/slabs.pxd asks.
    cdef readonly Objective objective
    cdef readonly Py_ssize_t n, nit
    cdef readonly Reason reason
    cdef Point here, trial
    cdef double* lower  # NULL without bounds
    cdef double* upper
    cdef Py_ssize_t version  # changes whenever here.g does

    # The proposal: search along origin.x + step * direction, projected onto the bounds.
    cdef Point* origin  # here, unless a method says otherwise
    cdef double* direction  # work, unless a method says otherwise
    cdef double* work
    cdef double step  # the first to try
    cdef double slope  # of f along the direction
    cdef double curvature  # of f along the direction if that is negative, else 0
    cdef double decrease  # that the method's model predicts
    cdef bint modelled  # that model has curvature, so the step estimates the distance left
    cdef bint exact  # it is the true Hessian, and positive definite

    cdef bint may_defer  # the method will need nothing at the trial point but its x
    cdef bint detour  # the step came from a review, not from the method

    # Set by `move`.
    cdef double expected  # the change in f, to first order
    cdef double distance  # from the origin, in the 1-norm

    # What the run has seen of the scales of x and f.
    cdef double* peak  # the largest size of each variable
    cdef double first_f
    cdef double noise  # measured in f near here, or 0
    cdef bint single  # every value of f has fitted a float32
    cdef double reach  # the size of x at the start, or 1 if that is more
    cdef double abyss, horizon  # a value of f and a distance that show there is no minimum
    cdef bint met_edge  # a value since the last accepted step was not finite

    cdef Rows rows

    # Put x0 inside the bounds and evaluate it. These four return 0 or a Status.
    cdef int begin(self, const double* x0) except -1 nogil
    # Set point.f, to infinity if it is not finite.
    cdef int evaluate(self, Point* point) except -1 nogil
    # Set point.g, after `evaluate`.
    cdef int differentiate(self, Point* point) except -1 nogil
    # Move the trial point to `step` along the proposal. `place` also evaluates it, if it has moved.
    cdef int move(self, double step) except -1 nogil
    cdef int place(self, double step) except -1 nogil
    # The slope along the proposal at the trial point, which is not finite if its gradient is not.
    cdef int trial_slope(self, double* slope) except -1 nogil
    cdef bint has_finite_gradient(self, Point* point) noexcept nogil
    # Set point.squares, if it is not set yet.
    cdef int gradient_squares(self, Point* point) except -1 nogil
    # Leave the trial point unevaluated, if the proposal and the budget allow it.
    cdef bint defer(self) noexcept nogil
    # Evaluate the current point if that was deferred. Return 0 or a Status.
    cdef int catch_up(self) except -1 nogil
    # Swap the trial point and the current one.
    cdef void accept(self) noexcept nogil
    # Drop any proposal's special origin, direction and curvature.
    cdef void clear_proposal(self) noexcept nogil

    # The error in f, and the rise in f that a search may put down to it.
    cdef double rounding(self) noexcept nogil
    cdef double allowance(self) noexcept nogil
    # Whether variable i lies on a bound that its gradient presses against.
    cdef bint is_held(self, Py_ssize_t i) noexcept nogil
    # The largest component of the projected gradient.
    cdef double gradient_norm(self) noexcept nogil
