"""Ask the cost itself, where the Jacobian cannot tell whether a point is a minimum.

A redundant parameter, a saddle and a plateau all give a dependent column, and only the first is a
minimum. Along that direction the cost stays level or rises, it falls, or it is level on one side.
"""

from libc.math cimport copysign, fabs, isfinite, sqrt
from libc.string cimport memset

from _fastopt.fitting.subproblem cimport DEPENDENT, HELD
from _fastopt.optimize.method cimport MOVED
from _fastopt.optimize.state cimport FAINT
from _fastopt.status cimport CONVERGED, STALLED

# What a walk finds, besides MOVED or a Status.
cdef enum:
    LEVEL = 200
    RISES = 201

cdef enum:
    NEAR = 11
    FAR = 17
    LONG_RUN = 60  # iterations

# In units of the parameter. The far ones find a parameter whose start was on the wrong scale.
cdef double[FAR] DISTANCES = [
    1e-9, 1e-7, 1e-5, 1e-3, 1e-2, 0.1, 0.25, 0.5, 0.9, 0.999, 1, 10, 1e3, 1e6, 1e12, 1e24, 1e48
]


cdef int probe_dependent(LevenbergMarquardt method, State state) except -1 nogil:
    cdef Py_ssize_t unseen = 0, last = 0, j
    cdef bint plateau = False, trades = False, responds = method.dependent < state.n
    cdef int up, down, reach
    # A cost that differs from call to call would answer the probes at random.
    move(method, state, 0, False)
    up = state.evaluate(&state.trial)
    if up or fabs(method.squares.gain()) > 100 * method.squares.blur():
        return up or STALLED
    for j in range(state.n):
        if method.linear.freedom[j] != DEPENDENT:
            continue
        aim_along_null(method, state, j)
        reach = FAR if is_unseen(method, j) else NEAR
        up = walk(method, state, scale_of(state, j), reach, False)
        if up < LEVEL:
            return up
        down = walk(method, state, -scale_of(state, j), reach, False)
        if down < LEVEL:
            return down
        responds |= up == RISES or down == RISES
        if not is_unseen(method, j):
            plateau |= has_collapsed(method, j) or is_drowned(method, state, j)
            trades |= trades_off(method, state, j)
            continue
        unseen += 1
        last = j
        plateau |= up != down and state.here.x[j] != 0
        # An amplitude held at zero hides its peak, and might rise if the peak were elsewhere.
        if state.lower and up == down == LEVEL:
            up = walk_both_ways(method, state, scale_of(state, j), True)
            if up < LEVEL:
                return up

    # A product of parameters that are all zero changes only when they move together.
    if unseen > 1:
        for j in range(state.n):
            state.direction[j] = scale_of(state, j) if is_unseen(method, j) else 0
        for _ in range(2):
            up = walk(method, state, 1, NEAR, False)
            if up < LEVEL:
                return up
            state.direction[last] *= -1
    if method.dependent > method.fewest_dependent and (trades or has_run_off(method, state)):
        state.reason = FAINT
        return STALLED
    return CONVERGED if responds and not plateau else STALLED


cdef int probe_faint(LevenbergMarquardt method, State state) except -1 nogil:
    cdef Py_ssize_t j
    cdef int outcome
    for j in range(state.n):
        if method.squares.about[j].norm * fabs(state.here.x[j]) < 1e-6 * method.squares.base.size:
            aim_along_axis(state, j)
            outcome = walk_both_ways(method, state, state.here.x[j], False)
            if outcome < LEVEL:
                return outcome
    return STALLED


cdef int has_kink(LevenbergMarquardt method, State state, Py_ssize_t j) except -1 nogil:
    cdef double[4] steps = [1, -1, 4, -4]
    cdef double[4] rises
    cdef double unit = 1e-6 * min(scale_of(state, j), method.squares.base.size * method.unit[j])
    cdef int k
    aim_along_axis(state, j)
    for k in range(4):
        if not move(method, state, steps[k] * unit, False) or state.evaluate(&state.trial):
            return False
        rises[k] = -method.squares.gain()
        if not rises[k] > 10 * method.squares.blur():
            return False
    # At a smooth minimum this ratio is 16.
    return 3 < (rises[2] + rises[3]) / (rises[0] + rises[1]) < 5


cdef bint has_collapsed(LevenbergMarquardt method, Py_ssize_t j) noexcept nogil:
    """Whether a column has become dependent by shrinking onto one or two residuals.

    A spike or a pole has then caught a data point, and hides what the other points have to say.
    """
    cdef Py_ssize_t m = method.squares.m, i
    cdef double first = 0, second = 0, share
    if method.dependent == method.fewest_dependent or m <= 2 * method.squares.n:
        return False
    for i in range(m):
        share = method.squares.columns[j * m + i] ** 2
        first, second = max(first, share), max(second, min(first, share))
    return first + second > 0.99


cdef bint has_run_off(LevenbergMarquardt method, State state) noexcept nogil:
    """Whether rank was lost because parameters grew huge while their effects cancelled.

    The valley then goes on to infinity, and only the Jacobian's digits have run out. A true
    redundancy is there from the start, or soon settles on the scale of the data.
    """
    cdef Py_ssize_t m = method.squares.m, i, j
    cdef double largest = 0, grown = 0, squares = 0, effect, total
    cdef bint far = state.nit > LONG_RUN
    for j in range(state.n):
        effect = method.squares.about[j].norm * fabs(state.here.x[j])
        largest = max(largest, effect)
        if fabs(state.here.x[j]) > 10 * state.reach:
            grown = max(grown, effect)
        far |= fabs(state.here.x[j]) > 1e6 * state.reach and effect > 0
    if not (far or grown > 100 * sqrt(2 * state.first_f)):
        return False
    for i in range(m):
        total = 0
        for j in range(state.n):
            total += (
                method.squares.columns[j * m + i] * method.squares.about[j].norm * state.here.x[j]
            )
        squares += (total / largest) ** 2
    return sqrt(squares) < 0.1


cdef bint trades_off(LevenbergMarquardt method, State state, Py_ssize_t dependent) noexcept nogil:
    """Whether the null direction links a parameter that grew huge with one that all but vanished.

    That valley also goes on to infinity, as for a (1 − exp(−b t)) on a straight line.
    """
    cdef bint grown = False, shrunk = False
    cdef double size
    cdef Py_ssize_t j
    for j in range(state.n):
        if j == dependent or fabs(method.linear.vector[j]) > 0.1:
            size = fabs(state.here.x[j])
            grown |= size > 1e3 * state.reach
            shrunk |= size < 1e-3 * state.peak[j]
    return grown and shrunk


cdef bint is_drowned(LevenbergMarquardt method, State state, Py_ssize_t dependent) noexcept nogil:
    """Whether a residual responds to the null direction, and only far larger rows have hidden it.

    A true redundancy cancels within every row.
    """
    cdef Py_ssize_t m = method.squares.m, i, j
    cdef double total, size, doubt, entry, terms = 0
    # A multiple root at zero drowns its own rows, but only once they are nothing beside the start.
    for j in range(state.n):
        terms += method.squares.about[j].norm * state.peak[j]
    if method.squares.magnitude < method.squares.base.epsilon * terms:
        return False
    for i in range(m):
        total = size = doubt = 0
        terms = method.squares.base.size
        for j in range(state.n):
            entry = method.squares.columns[j * m + i] * method.squares.about[j].norm
            terms += fabs(entry * state.here.x[j])
            if j == dependent or fabs(method.linear.vector[j]) > 1e-6:
                total += entry * state.direction[j]
                size += fabs(entry * state.direction[j])
                doubt += fabs(state.direction[j]) / method.squares.about[j].step
        if fabs(total) > 0.01 * size + 1e4 * method.squares.base.epsilon * terms * doubt:
            return True
    return False


cdef inline bint is_unseen(LevenbergMarquardt method, Py_ssize_t j) noexcept nogil:
    return method.linear.freedom[j] == DEPENDENT and method.squares.error[j] > 0.1


cdef inline double scale_of(State state, Py_ssize_t j) noexcept nogil:
    return fabs(state.here.x[j]) if state.here.x[j] else 1


cdef void aim_along_axis(State state, Py_ssize_t j) noexcept nogil:
    memset(state.direction, 0, state.n * sizeof(double))
    state.direction[j] = 1


cdef void aim_along_null(LevenbergMarquardt method, State state, Py_ssize_t j) noexcept nogil:
    """The direction in which the free parameters make up for a unit change in parameter j."""
    cdef Py_ssize_t i
    aim_along_axis(state, j)
    if not is_unseen(method, j):
        method.linear.combine(j)
        for i in range(state.n):
            state.direction[i] -= method.linear.vector[i] * method.unit[i] / method.unit[j]


cdef int walk_both_ways(
    LevenbergMarquardt method, State state, double unit, bint lift
) except -1 nogil:
    cdef int outcome = walk(method, state, unit, NEAR, lift)
    return outcome if outcome < LEVEL else walk(method, state, -unit, NEAR, lift)


cdef int walk(
    LevenbergMarquardt method, State state, double unit, int count, bint lift
) except -1 nogil:
    """Step ever further along state.direction, and move to the lowest point if that is a gain."""
    cdef double margin = 1e-10 + 100 * method.squares.blur(), gain
    cdef double best = margin, best_distance = 0, distance
    cdef int k, status, outcome = LEVEL
    for k in range(count):
        distance = DISTANCES[k] * (unit if k < NEAR else copysign(max(fabs(unit), 1.0), unit))
        if not move(method, state, distance, lift):
            break
        status = state.evaluate(&state.trial)
        if status:
            return status
        gain = method.squares.gain()
        if gain > best:
            best, best_distance = gain, distance
        elif not isfinite(gain):
            break
        elif gain < -margin:
            outcome = RISES
        if k >= NEAR - 1 and gain < best and (best_distance or outcome == RISES):
            break
    if not best_distance:
        return outcome
    move(method, state, best_distance, lift)
    method.restart()
    method.curved = False
    return state.evaluate(&state.trial) or state.differentiate(&state.trial) or MOVED


cdef bint move(LevenbergMarquardt method, State state, double distance, bint lift) noexcept nogil:
    """Place the trial point, and return whether it is inside the bounds.

    With `lift`, the parameters that bounds hold are moved a little inside.
    """
    cdef double lower, upper, x, nudge
    cdef Py_ssize_t j
    for j in range(state.n):
        lower, upper = method.squares.lower[j], method.squares.upper[j]
        x = state.here.x[j] + (distance * state.direction[j] if distance else 0)
        if lift and method.linear.freedom[j] == HELD:
            nudge = min(1e-3 * method.squares.base.size * method.unit[j], (upper - lower) / 2)
            x += nudge if x == lower else -nudge
        if not lower <= x <= upper:
            return False
        state.trial.x[j] = x
    return True
