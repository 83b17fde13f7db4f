"""The strong Wolfe search: φ(t) ≤ φ(0) + c₁ t φ′(0) and |φ′(t)| ≤ c₂ |φ′(0)|.

Near a minimum f turns to noise long before its gradient does, so the first test forgives a rise
within that noise and leaves the slopes to decide (Hager and Zhang's approximate conditions).
A trial that is not finite was too long.
"""

from libc.math cimport INFINITY, NAN, fabs, isfinite, pow, sqrt

from _fastopt.optimize.state cimport State
from _fastopt.status cimport STALLED

cdef double SUFFICIENT = 1e-4  # c₁
cdef double FLATTER = 0.9  # c₂


cdef struct Sample:
    double step
    double f
    double slope  # NaN if it was not asked for


cdef class Wolfe(Search):
    """Bracket a step that meets the conditions, then close in on it by interpolation."""

    def __init__(self, int max_trials=30):
        self.max_trials = max_trials

    cdef int find(self, State state) except -1 nogil:
        cdef double f = state.origin.f, allowance = state.allowance()
        cdef Sample low = Sample(0, f, state.slope)  # acceptable, but f still falls beyond it
        cdef Sample high = Sample(INFINITY, INFINITY, NAN)
        cdef Sample trial = Sample(state.step, NAN, NAN)
        cdef int status, extensions = 0, cuts = 0
        cdef bint lower
        if not (state.slope < 0 or state.curvature < 0):
            return STALLED

        for _ in range(self.max_trials):
            status = state.place(trial.step)
            if status:
                return status
            if state.distance == 0 and cuts > 0:
                break
            trial.f = state.trial.f
            trial.slope = state.slope if state.distance == 0 else NAN
            lower = trial.f <= min(f + SUFFICIENT * state.expected, low.f) + allowance
            if state.distance > 0 and trial.f < INFINITY:
                if lower or not state.objective.costly_gradient:
                    status = state.trial_slope(&trial.slope)
                    if status:
                        return status
                    lower = lower and isfinite(trial.slope)
                if lower and is_acceptable(state, trial, cuts):
                    return 0

            if lower and trial.slope < 0:
                low = trial
            else:
                high = trial
            if high.step == INFINITY:
                extensions += 1
                trial.step = extend(state.slope, low, extensions)
            else:
                cuts += 1
                trial.step = cut(low, high, allowance, cuts)

        if not is_real_gain(state, low.f):
            return STALLED
        return state.place(low.step) or state.trial_slope(&trial.slope)


cdef bint is_acceptable(State state, Sample trial, int cuts) noexcept nogil:
    """Whether to stop at a trial that has lowered f enough."""
    cdef double steep = FLATTER * fabs(state.slope + trial.step * state.curvature)
    if fabs(trial.slope) <= steep:
        return True
    if trial.f < state.abyss or state.distance > state.horizon:
        return True
    # At a corner of a projected path, or at the edge of f's domain, no step has a flat slope.
    return cuts >= 6 and is_real_gain(state, trial.f)


cdef bint is_real_gain(State state, double f) noexcept nogil:
    """Whether f is lower by more than noise, and by a fair share of what the slope promised."""
    return state.origin.f - f > max(state.allowance(), -1e-9 * state.step * state.slope)


cdef double extend(double first_slope, Sample low, int extensions) noexcept nogil:
    """Return a longer step, where the slopes' secant is zero if that is not too bold."""
    cdef double limit = pow(4, extensions)
    cdef double flattening = low.slope - first_slope
    if flattening * limit <= -first_slope:
        return low.step * limit
    return low.step * max(2.0, -first_slope / flattening)


cdef double cut(Sample low, Sample high, double allowance, int cuts) noexcept nogil:
    """Return a step between the two, at the minimum of a model of f where there is one."""
    cdef double width = high.step - low.step
    cdef double fraction = interpolate(
        low.slope * width, high.slope * width, high.f - low.f, allowance
    )
    if not 0 < fraction < INFINITY:
        fraction = 0.1 if low.step == 0 else 0.5
    if low.step > 0:
        if high.step > 100 * low.step and cuts > 1:
            return sqrt(low.step) * sqrt(high.step)
        return low.step + width * min(max(fraction, 0.1), 0.9)
    # Models that keep failing say little: the scale is wrong, so cut ever deeper.
    return width * min(max(fraction, 1e-6), 0.9 if cuts < 3 else pow(4, 2 - cuts))


cdef double interpolate(double first, double last, double rise, double allowance) noexcept nogil:
    """Return the minimum on [0, 1] of a curve with these end slopes and this change in value."""
    cdef double bulge = rise - first
    if not isfinite(rise):
        return NAN
    if not isfinite(last):
        return -first / (2 * bulge)
    if last > 0 and bulge <= 10 * allowance:
        return first / (first - last)

    # The curve first·t + bulge·tᵖ has both slopes. Above p = 3 it follows a steep wall, such as
    # that of a quartic or an exponential, far better than a cubic does.
    cdef double power = (last - first) / bulge
    if power > 3:
        return pow(first / (first - last), 1 / (power - 1))
    cdef double square = 3 - power, cube = power - 2, linear = first / bulge
    return -linear / (square + sqrt(square * square - 3 * cube * linear))
