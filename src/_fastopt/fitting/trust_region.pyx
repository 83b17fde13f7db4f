"""The search of Levenberg-Marquardt: shrink the radius until the model's step is borne out."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.fitting.squares cimport SumOfSquares
from _fastopt.fitting.subproblem cimport DEPENDENT, FREE, HELD, Freedom, Subproblem
from _fastopt.kernels.vector cimport add_scaled, combine, dot, norm, scale
from _fastopt.optimize.method cimport Search
from _fastopt.optimize.rows cimport Rows
from _fastopt.optimize.state cimport State
from _fastopt.status cimport NOT_FINITE, STALLED

cdef enum:
    MAX_TRIALS = 100
    CORRECTIONS = 12

# Enough damping to make dependent columns solvable, and too little to be seen in the others.
cdef double LEAST_DAMPING = 1e-20


@cython.final
cdef class TrustRegion(Search):
    cdef LevenbergMarquardt method
    cdef SumOfSquares squares
    cdef Subproblem linear
    cdef Freedom* proposed  # the freedoms that the method chose
    cdef Rows steps  # the proposed one, and its corrections
    cdef double* reached  # their sum so far
    cdef double* further
    cdef Py_ssize_t* pressed  # the last iteration at which a bound stopped each variable
    cdef bint shortened  # the radius cut this step short
    cdef bint clipped, approaches  # a bound cut this step short; and the step moves toward it
    cdef Rows memory

    def __init__(self, LevenbergMarquardt method not None):
        self.method = method
        self.squares = method.squares
        self.linear = method.linear
        self.memory = Rows(4, method.squares.n)
        self.steps = Rows(CORRECTIONS + 1, method.squares.n)
        self.proposed = <Freedom*>self.memory.row(0)
        self.reached = self.memory.row(1)
        self.further = self.memory.row(2)
        self.pressed = <Py_ssize_t*>self.memory.row(3)

    cdef void reset(self, State state) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(state.n):
            self.pressed[j] = -2

    cdef int find(self, State state) except -1 nogil:
        cdef double size = self.squares.base.size, blur = self.squares.blur()
        cdef double length, predicted, gain, ratio
        cdef bint newton = self.method.curved or self.method.softened
        cdef bint poor
        cdef int status, trial
        cdef Py_ssize_t j
        memcpy(self.proposed, self.linear.freedom, state.n * sizeof(Freedom))
        if self.method.offset ** 2 <= blur:
            length = size * self.linear.length(self.linear.z)
            self.method.radius = max(self.method.radius, length)
        for trial in range(MAX_TRIALS):
            length = size * self.choose_step(state, trial == 0)
            predicted = self.linear.predicted()
            if not (0 < length and isfinite(length + predicted)):
                return STALLED
            if self.clipped and predicted <= (-blur if self.approaches else blur):
                self.method.radius = length / 4
                continue
            status = self.try_step(state, self.linear.z)
            if status:
                return status
            gain = self.squares.gain()

            if predicted <= blur and gain <= blur:
                # The cost is too coarse to judge a step, but the gradient vouches for a full one.
                if gain < -blur or (self.shortened and not self.approaches):
                    return STALLED
            else:
                poor = gain < 0.75 * predicted - blur
                if (poor or self.is_full()) and isfinite(gain) and not newton:
                    status = self.correct(state, poor)
                    if status:
                        return status
                    gain = self.squares.gain()
                ratio = gain / predicted
                if self.method.offset > 0.5 and self.rein_in(state):
                    self.method.radius = 0.7 * length
                    continue
                if ratio < 0.25:
                    self.method.radius = length / (2 if ratio > -1 else 4)
                elif ratio > 0.75:
                    self.method.radius = max(self.method.radius, 2 * length)
                if not ratio > 1e-4:
                    continue
                self.method.curved &= fabs(gain - predicted) < predicted / 2 + blur

            for j in range(state.n):
                if self.linear.freedom[j] == HELD:
                    self.pressed[j] = state.nit
            status = state.differentiate(&state.trial)
            if status == 0 and self.evaporates(state, size):
                self.squares.exchange()
            elif status != NOT_FINITE:
                return status
            self.method.radius = length / 4
            status = self.squares.linearize(state.here.x, state.here.g)
            if status:
                return status
        return STALLED

    cdef bint rein_in(self, State state) noexcept nogil:
        """Make it dearer to move parameters that crossed zero unforeseen. Return whether any did.

        Far from the fit, a rate or a width is cheap to move while its amplitude is too small, and
        crosses zero into another basin. On common curves from crude starts, refusing that unless
        the linear model holds cut the wrong minima from as many as 25% to under 1%.
        """
        cdef double* largest = self.method.largest
        cdef double* metric = self.linear.metric
        cdef bint found = False
        cdef Py_ssize_t j
        for j in range(state.n):
            if state.here.x[j] < 0 < state.trial.x[j] or state.trial.x[j] < 0 < state.here.x[j]:
                if not found and self.was_foreseen():
                    return False
                largest[j] *= 3
                metric[j] *= 3
                found = True
        return found

    cdef bint was_foreseen(self) noexcept nogil:
        """Whether the residuals changed by nearly J p."""
        cdef Py_ssize_t m = self.squares.m, j
        cdef double size = self.squares.base.size
        cdef double* change = self.squares.spare
        cdef double actual = self.squares.weigh_latest(self.squares.r)
        for j in range(self.squares.n):
            add_scaled(m, -size * self.linear.z[j], self.squares.columns + j * m, change)
        return norm(m, change) < 0.3 * actual + self.squares.base.noise

    cdef bint evaporates(self, State state, double size) noexcept nogil:
        """Whether a parameter has leapt to where it has no effect, and so no way back."""
        cdef double shrinkage = min(self.squares.base.size / size, 1.0)
        cdef Py_ssize_t j
        for j in range(state.n):
            if fabs(state.trial.x[j]) > 3 * fabs(state.here.x[j]) and self.method.unit[j]:
                if self.squares.about[j].norm * self.method.unit[j] < 1e-4 * shrinkage:
                    return self.proposed[j] == FREE and self.linear.freedom[j] == FREE
        return False

    cdef double choose_step(self, State state, bint first) noexcept nogil:
        """Put the step for the current radius in linear.z, and return its length before bounds."""
        cdef Py_ssize_t n = state.n, j
        cdef double radius = self.method.radius / self.squares.base.size
        cdef bint loose = False
        if not first:
            memset(self.linear.z, 0, n * sizeof(double))
            memcpy(self.linear.freedom, self.proposed, n * sizeof(Freedom))
        # Leaving dependent columns out breaks the symmetry of a start such as (1, 1, 1, 1). A step
        # that is damped anyway, or has too few residuals to meet, is shorter with them.
        if not first or self.squares.m < n or self.linear.length(self.linear.z) > 1.1 * radius:
            for j in range(n):
                if self.linear.freedom[j] == DEPENDENT and not self.method.curved:
                    self.linear.freedom[j] = FREE
                    loose = True
        if loose or not first:
            self.linear.reduce(LEAST_DAMPING if loose else 0)
            self.linear.solve()
        self.shortened = self.linear.length(self.linear.z) > 1.1 * radius
        self.linear.shorten(radius)
        cdef double length = self.linear.length(self.linear.z)

        self.clipped = self.approaches = False
        while state.lower and self.pin(state):
            self.clipped = True
            self.linear.reduce(self.linear.damping)
            self.linear.solve()
        return length

    cdef bint pin(self, State state) noexcept nogil:
        """Fix the variables that would cross a bound. Return whether there were any."""
        cdef bint found = False
        cdef double room
        cdef Py_ssize_t j
        for j in range(state.n):
            if self.linear.freedom[j] != FREE or self.method.unit[j] == 0:
                continue
            room = (state.upper[j] if self.linear.z[j] > 0 else state.lower[j]) - state.here.x[j]
            room *= self.squares.about[j].norm / self.squares.base.size
            if fabs(self.linear.z[j]) > fabs(room):
                # Models degenerate on their bounds (no amplitude, no width), so stop short once.
                room *= 1 + 16 * DBL_EPSILON if self.pressed[j] == state.nit - 1 else 0.9
                self.linear.z[j] = room
                self.linear.freedom[j] = HELD
                self.approaches |= room != 0
                found = True
        return found

    cdef int try_step(self, State state, const double* z) except -1 nogil:
        self.place(state, z)
        return state.evaluate(&state.trial)

    cdef void place(self, State state, const double* z) noexcept nogil:
        cdef double x
        cdef Py_ssize_t j
        for j in range(state.n):
            x = state.here.x[j] + z[j] * self.squares.base.size * self.method.unit[j]
            state.trial.x[j] = min(max(x, self.squares.lower[j]), self.squares.upper[j])

    cdef int correct(self, State state, bint poor) except -1 nogil:
        """Improve the trial point with the Jacobian in hand, for one evaluation a step.

        What a trial's residuals show beyond r + J p is half their second derivative along p, so
        the first correction follows a curved valley, as geodesic acceleration does (Transtrum and
        Sethna). After a full step, Broyden's method carries on while that beats a new Jacobian.
        """
        cdef Py_ssize_t n = state.n
        cdef double size = self.squares.base.size, noise = self.squares.base.noise
        cdef double f, magnitude, effect, floor = 0
        cdef int status, k
        memcpy(self.steps.row(0), self.linear.z, n * sizeof(double))
        memcpy(self.reached, self.linear.z, n * sizeof(double))
        for k in range(1, 1 + (CORRECTIONS if self.is_full() else 1)):
            effect = self.next_step(k)
            if not self.step_length(k) < self.step_length(k - 1) / 2:
                return 0
            # The old Jacobian leads to a point that is off by its own error times a standard error.
            if k == 1:
                floor = max(effect / (self.method.offset * sqrt(self.squares.m)), 1e-6)
            magnitude = self.squares.latest_magnitude
            if effect * size < max(floor * magnitude, noise / 4) and (k > 1 or not poor):
                return 0

            f = state.trial.f
            combine(n, 1.0, self.reached, 1.0, self.steps.row(k), self.further)
            self.squares.latest, self.squares.spare = self.squares.spare, self.squares.latest
            status = self.try_step(state, self.further)
            if status or not self.squares.latest_magnitude < magnitude:
                self.squares.latest, self.squares.spare = self.squares.spare, self.squares.latest
                self.squares.latest_magnitude = magnitude
                state.trial.f = f
                self.place(state, self.reached)
                return status
            self.reached, self.further = self.further, self.reached
        return 0

    cdef double next_step(self, int k) noexcept nogil:
        """Set step k from the trial's residuals, and return the share of |r| that it removes."""
        cdef Py_ssize_t n = self.squares.n, m = self.squares.m, i, j
        cdef double* step = self.steps.row(k)
        cdef double* downhill = self.further
        cdef const double* r = self.squares.latest
        if self.squares.base.root_weight:
            self.squares.weigh_latest(NULL)
            r = self.squares.spare
        for j in range(n):
            downhill[j] = -dot(m, self.squares.columns + j * m, r) / self.squares.base.size
            # A step that was cut short aims at the residuals that it predicted, not at zero.
            for i in range(0 if self.is_full() else j + 1):
                downhill[j] += self.linear.factor[i * (n + 1) + j] * self.linear.vector[i]
        memcpy(step, downhill, n * sizeof(double))
        self.linear.divide(step)
        cdef double effect = sqrt(dot(n, step, downhill))

        # The inverse update, in the product form that needs only the earlier steps (Kelley).
        if self.is_full():
            for i in range(k - 1):
                add_scaled(n, self.share(step, i), self.steps.row(i + 1), step)
            scale(n, 1 / (1 - self.share(step, k - 1)), step, step)
        return effect

    cdef double share(self, const double* z, Py_ssize_t k) noexcept nogil:
        """The component of z along step k, in units of that step."""
        cdef double* step = self.steps.row(k)
        return dot(self.squares.n, z, step) / dot(self.squares.n, step, step)

    cdef double step_length(self, Py_ssize_t k) noexcept nogil:
        return self.linear.length(self.steps.row(k))

    cdef bint is_full(self) noexcept nogil:
        return not (self.shortened or self.clipped)
