"""The one loop of every minimiser: propose a step, search along it, accept it, decide to stop."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport fabs, sqrt

from _fastopt.kernels.vector cimport norm
from _fastopt.optimize.method cimport AGAIN, ARRIVED, MOVED
from _fastopt.optimize.objective cimport Objective, address
from _fastopt.optimize.state cimport FTOL, GTOL, XTOL
from _fastopt.status cimport CONVERGED, MAX_ITERATIONS, NOT_FINITE, STALLED, STOPPED, UNBOUNDED
from _fastopt.threads cimport poll_interrupt

# A review sends a method back only with a sharper gradient or a larger estimate of the noise.
cdef int MAX_PROPOSALS = 12


@cython.final
cdef class Driver:
    """A minimiser put together from its parts, which can be run any number of times."""

    def __init__(
        self,
        Objective objective not None,
        Method method not None,
        Search search not None,
        Rule rule not None,
        lower=None,
        upper=None,
    ):
        self.state = State(objective, lower, upper)
        self.method = method
        self.search = search
        self.rule = rule
        self.maxiter = 20_000
        self.maxfun = PY_SSIZE_T_MAX
        self.gtol = self.ftol = self.xtol = -1
        self.ftol_floor = 1
        self.natives = ()

    cdef int solve(self, const double* x0) except -1 nogil:
        self.state.objective.maxfun = self.maxfun
        cdef int status = self.state.begin(x0)
        self.method.reset(self.state)
        self.search.reset(self.state)
        self.rule.reset(self.state)
        if status:
            return status
        if self.observer is not None and self.observe():
            return STOPPED
        return self.iterate()

    cdef int iterate(self) except -1 nogil:
        cdef int status = self.loop()
        return self.state.catch_up() or status

    cdef int loop(self) except -1 nogil:
        cdef bint is_watched = self.observer is not None or self.gtol >= 0 or self.ftol >= 0
        cdef Py_ssize_t iterations = 0
        cdef int outcome, verdict
        while True:
            if self.gtol >= 0 and self.state.gradient_norm() <= self.gtol:
                self.state.reason = GTOL
                return CONVERGED
            if iterations >= self.maxiter:
                return MAX_ITERATIONS
            outcome = self.take_step()
            if outcome != MOVED and outcome != ARRIVED:
                return outcome

            iterations += 1
            self.state.accept()
            if is_watched and self.state.catch_up():
                return NOT_FINITE
            verdict = self.check_step()
            self.method.learn(self.state)
            self.rule.learn(self.state)
            if self.observer is not None and self.observe():
                return STOPPED
            if outcome == ARRIVED:
                return CONVERGED
            if verdict != MOVED:
                return verdict
            # A small problem's iteration takes less time than asking would.
            if self.state.n > 100 or iterations % 64 == 0:
                poll_interrupt()

    cdef int take_step(self) except -1 nogil:
        """Return MOVED or ARRIVED, with the next point in state.trial, or a Status."""
        cdef int outcome
        cdef bint stalled
        for _ in range(MAX_PROPOSALS):
            self.state.clear_proposal()
            outcome = self.method.propose(self.state)
            if outcome:
                return outcome

            stalled = self.state.detour = False
            if not self.rule.is_due(self.state):
                outcome = self.search.find(self.state)
                if outcome != STALLED:
                    return outcome or MOVED
                stalled = True
            self.state.detour = True
            outcome = self.state.catch_up() or self.rule.review(self.state, stalled)
            if outcome != AGAIN:
                return outcome
        return STALLED

    cdef int check_step(self) except -1 nogil:
        """Return the Status that the step just accepted earns, or MOVED to go on."""
        cdef double f = self.state.here.f, last_f = self.state.trial.f
        if f < self.state.abyss or (self.state.distance > self.state.horizon and f < last_f):
            return UNBOUNDED
        if self.ftol >= 0:
            if fabs(last_f - f) <= self.ftol * max(fabs(last_f), fabs(f), self.ftol_floor):
                self.state.reason = FTOL
                return CONVERGED
        if self.xtol >= 0 and is_short_step(self.state, self.xtol):
            self.state.reason = XTOL
            return CONVERGED
        return MOVED

    cdef bint observe(self) except -1 with gil:
        return self.observer(self.state)

    def run(self, const double[::1] x0):
        """Minimise from x0 and return the Status as an integer."""
        cdef int status
        cdef const double* x = address(x0, self.state.n)
        if self.needs_gil:
            return self.solve(x)
        with nogil:
            status = self.solve(x)
        return status

    def resume(self, saved):
        """Carry on the run that `save` described, and return the Status as an integer."""
        cdef int status
        self.state.load(saved["state"])
        self.state.objective.load(saved["objective"])
        self.method.load(saved["method"])
        self.rule.load(saved["rule"])
        cdef Py_ssize_t spent = self.state.objective.nfev
        self.state.objective.maxfun = spent + min(self.maxfun, PY_SSIZE_T_MAX - spent)
        if self.needs_gil:
            return self.iterate()
        with nogil:
            status = self.iterate()
        return status

    def save(self):
        """Return what `resume` needs, as numbers and arrays, some of them this driver's own."""
        return {
            "state": self.state.save(),
            "objective": self.state.objective.save(),
            "method": self.method.save(),
            "rule": self.rule.save(),
        }

    def fields(self):
        """Return the point reached and the counts, named as a Result names them."""
        return self.state.fields()

    @property
    def needs_gil(self):
        """Whether the objective calls Python."""
        return self.state.objective.needs_gil


cdef bint is_short_step(State state, double xtol) noexcept nogil:
    cdef double squares = 0
    cdef Py_ssize_t i
    for i in range(state.n):
        squares += (state.here.x[i] - state.trial.x[i]) ** 2
    return sqrt(squares) <= xtol * (xtol + norm(state.n, state.here.x))
