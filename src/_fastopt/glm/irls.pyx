"""The one IRLS loop: β ← β + t d, with H d = −g and t cut until the objective falls.

The gradient is always exact, so a Hessian that is reused, sampled or in single precision changes
the speed and not the answer. The loop handles ordinary fits; at the first sign of aliasing,
separation or an optimum on the boundary it returns, and Python looks into it.
"""

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcmp, memcpy, memset
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.arrays cimport as_double, vector_from
from _fastopt.glm.family cimport predictor_unit
from _fastopt.glm.model cimport EXPECTED, GRADIENT, OBSERVED, ROUGH, WEIGHTS
from _fastopt.glm.shortcuts cimport matrix_cost, renewal_pays, rough_pays, stretch_first_step
from _fastopt.glm.step cimport DEFINITE, DEPENDENT, INDEFINITE, SINGULAR
from _fastopt.kernels.vector cimport add_scaled, combine
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport poll_interrupt

import_array()

# The last step is still taken, so the coefficients end far closer than this. The information is
# that of the point before, which makes this the accuracy of the standard errors.
TOLERANCE = 1e-9
ITERATIONS = 200

# Steps to infinity can be as short as 0.01, and no tolerance may take them for convergence.
cdef double LOOSEST = 1e-3

# A step this short is below what a deviance can resolve.
cdef double NOISE = 1e-7


cdef class Irls:
    def __cinit__(self, Model model not None, Step step not None):
        self.model = model
        self.step = step
        cdef Py_ssize_t size = model.size + 16
        self.memory = <double*>allocate(5.0 * size, sizeof(double))
        memset(self.memory, 0, 5 * size * sizeof(double))
        self.beta = self.memory
        self.trial = self.memory + size
        self.direction = self.memory + 2 * size
        self.spread = self.memory + 3 * size
        self.returned = self.memory + 4 * size
        self.resume_passes = -1

    def __dealloc__(self):
        release(self.memory)

    def run(self, ndarray beta not None, tol=None, maxiter=None, callback=None, bint cold=False):
        """Minimise from beta, in place, and return an `Outcome`'s number.

        `callback(nit, beta, deviance)` sees the start and each iterate.
        """
        if beta is not as_double(beta, "beta") or beta.size != self.model.size:
            raise ValueError(f"beta must be a contiguous array of {self.model.size} doubles.")
        cdef double tolerance = TOLERANCE if tol is None else tol
        cdef Py_ssize_t limit = ITERATIONS if maxiter is None else maxiter
        cdef double* data = <double*>PyArray_DATA(beta)
        cdef int outcome
        self.callback = callback
        with nogil:
            outcome = self.minimise(data, tolerance, limit, cold)
        self.callback = None
        return outcome

    def inform(self, beta):
        """Prepare the step on the expected information at beta, and return its length there.

        The length is infinite if the information is singular.
        """
        beta = as_double(beta, "beta").reshape(self.model.size)
        cdef const double* data = <const double*>PyArray_DATA(beta)
        with nogil:
            self.reset()
            self.begin(data, EXPECTED)
            if isfinite(self.objective):
                self.prepare()
                self.step.solve(self.model, self.beta, self.direction)
        usable = self.prepared and self.condition in (DEFINITE, DEPENDENT)
        return self.length() if usable else INFINITY

    @property
    def last_step(self):
        return vector_from(self.model.size, self.direction)

    cdef int minimise(
        self, double* beta, double tol, Py_ssize_t maxiter, bint cold
    ) except -1 nogil:
        cdef size_t size = self.model.size * sizeof(double)
        # From where the last run ended, as along a path, its pass and matrix serve again.
        if self.resume_passes == self.model.passes and memcmp(beta, self.returned, size) == 0:
            self.want = GRADIENT
            self.objective = self.model.deviance / 2 + self.step.penalty(self.beta)
            self.step.forget()
        else:
            self.reset()
            self.at_null = (
                cold and self.model.chunk.design.intercept and self.model.chunk.offset_data == NULL
            )
            if cold and self.model.sampling > 1 and not self.step.matrix_free:
                self.begin_from_sample(beta, tol)
            else:
                self.begin(beta, self.fresh())

        cdef int outcome = self.iterate(min(tol, LOOSEST), maxiter)
        memcpy(beta, self.beta, size)
        # Beside a barrier, even the shortest untried step may leave the domain.
        if outcome == CONVERGED and not self.model.family.barrier:
            add_scaled(self.model.size, 1.0, self.direction, beta)
        memcpy(self.returned, beta, size)
        self.resume_passes = self.model.passes if outcome == CONVERGED else -1
        return outcome

    cdef void reset(self) noexcept nogil:
        cdef Py_ssize_t j
        # Z's columns are scaled to about 1, unless the rows that chose the scale were not typical.
        for j in range(self.model.size):
            self.spread[j] = 0.25
        self.unit = predictor_unit(&self.model.family, self.model.chunk)
        self.prepared = False
        self.allows_rough = rough_pays(self.model) and not self.step.needs_digits
        self.step.forget()

    cdef int begin(self, const double* beta, Want want) except -1 nogil:
        memcpy(self.beta, beta, self.model.size * sizeof(double))
        self.want = want
        self.model.evaluate(beta, want)
        self.objective = self.first_objective = self.model.deviance / 2 + self.step.penalty(beta)
        return 0

    cdef int begin_from_sample(self, const double* beta, double tol) except -1 nogil:
        """Fit evenly spaced blocks of rows, as closely as a sample deserves, and begin there."""
        cdef double rows = <double>self.model.chunk.design.rows / self.model.sampling
        cdef Want want
        cdef double error = 2 * sqrt(self.model.size / rows)
        self.model.on_sample = True
        self.begin(beta, self.fresh())
        cdef double null_objective = self.objective
        cdef int outcome = self.iterate(error, 12)
        self.model.on_sample = False
        self.step.forget()

        if outcome == CONVERGED:
            combine(self.model.size, 1.0, self.beta, 1.0, self.direction, self.trial)
            self.prepared = self.condition == DEFINITE
            self.error += error
            self.age = 0
            want = self.plan(error, self.error, tol) if self.prepared else self.fresh()
            self.begin(self.trial, want)
            # A row outside the sample may lie where the sample's fit is absurd.
            if self.objective < 2 * null_objective:
                self.first_objective = null_objective
                return 0
        self.reset()
        return self.begin(beta, self.fresh())

    cdef int iterate(self, double tol, Py_ssize_t maxiter) except -1 nogil:
        cdef double length, rate
        cdef bint vetoed, close
        self.nit = self.idle_steps = self.blocked_steps = 0
        self.previous_length = INFINITY
        self.deferred = False
        if not isfinite(self.objective):
            return NOT_FINITE

        self.report()
        while True:
            if self.want != GRADIENT and not self.deferred:
                self.prepare()
                if self.condition != DEFINITE and self.nit == 0 and self.checks(self.checks_rank):
                    return COLLINEAR
                if self.condition == INDEFINITE:
                    return STALLED
            vetoed = self.step.solve(self.model, self.beta, self.direction)
            length = self.length()
            if not isfinite(length):
                return STALLED

            close = self.is_close(length, tol)
            if close and not vetoed and self.may_finish():
                if self.deferred:
                    self.prepare()
                return STALLED if self.deferred and self.condition == SINGULAR else CONVERGED
            if self.nit >= maxiter:
                return MAX_ITERATIONS
            self.idle_steps += self.is_idle(length)
            if self.checks(self.watches) and (self.idle_steps > 2 or self.blocked_steps > 4):
                return DIVERGING if self.idle_steps > 2 else BLOCKED

            if self.at_null and not close:
                stretch_first_step(self.model, self.step.decrease, self.direction)

            # How much of the error a step leaves: about the matrix's own relative error, until
            # steps with that matrix have shown it.
            self.error += length / 2
            rate = length / self.previous_length if self.age and self.nit else self.error
            if self.search(self.plan(0 if close else length * rate, rate, tol), length):
                self.report()
            elif self.age == 0 and self.want >= OBSERVED and not self.at_null:
                return BLOCKED if self.blocked_steps and self.checks(self.watches) else STALLED
            else:
                # A shortcut may be to blame.
                self.allows_rough = self.deferred = self.at_null = False
                self.begin(self.beta, self.fresh())
            poll_interrupt()

    cdef bint checks(self, bint wanted) noexcept nogil:
        """A sample's troubles need not be the data's."""
        return wanted and not self.model.on_sample

    cdef bint is_close(self, double length, double tol) noexcept nogil:
        # A short step is not enough where the residuals are shorter still, unless it is the second.
        if length <= tol and (
            self.previous_length <= tol
            or self.step.decrease <= 100 * tol * tol * fabs(self.objective)
        ):
            return True
        # True Newton steps stop shrinking only when they are rounding error.
        cdef bint newton = self.age == 0 and self.model.exact and not self.model.family.barrier
        return self.previous_length <= length <= NOISE and (newton or self.model.family.linear)

    cdef bint may_finish(self) noexcept nogil:
        if self.model.on_sample:  # its last matrix is the first that all the rows will use
            return self.age == 0
        return self.condition != SINGULAR and (
            not self.informs
            or self.want == EXPECTED
            or self.want == OBSERVED and self.model.family.canonical
            or self.model.family.linear
        )

    cdef bint is_idle(self, double length) noexcept nogil:
        """Whether the step is about as long as the last, yet promises next to nothing."""
        return self.condition == SINGULAR or (
            length > max(NOISE, self.previous_length / 2)
            and self.step.decrease <= 1e-10 * fabs(self.first_objective)
        )

    cdef int prepare(self) except -1 nogil:
        """Hand fresh curvature to the step, in a safer form if it cannot use this one."""
        self.condition = self.step.prepare(self.model)
        if self.condition == INDEFINITE and self.want < EXPECTED:
            self.allows_rough = False
            self.want = EXPECTED
            self.model.evaluate(self.beta, EXPECTED)
            self.condition = self.step.prepare(self.model)

        cdef bint newton = self.model.exact and (
            self.want < EXPECTED or self.model.family.canonical
        )
        self.error = 0.1 if not newton else 1e-5 if self.want == ROUGH else 0
        self.age = 0
        self.prepared = True

        cdef Py_ssize_t j
        cdef double share
        for j in range(0 if self.want == WEIGHTS else self.model.size):
            share = self.model.hessian[j * self.model.stride + j] / self.model.curvature
            if self.spread[j] * self.spread[j] < share < 1e300:
                self.spread[j] = sqrt(share)
        return 0

    cdef double length(self) noexcept nogil:
        """The step's effect on η, each column's relative to its effect so far if that is huge.

        The rows' weights play no part, so a step that drives rows to infinity never looks short.
        """
        cdef double total = 0, effect
        cdef Py_ssize_t j
        for j in range(self.model.size):
            effect = self.direction[j] / (self.unit / self.spread[j] + fabs(self.beta[j]) / 8)
            total += effect * effect
        return sqrt(total)

    cdef Want fresh(self) noexcept nogil:
        """The kind of new curvature to ask for. Rank is judged on weights that are positive."""
        if self.step.matrix_free:
            return WEIGHTS
        if self.allows_rough:
            return ROUGH
        return OBSERVED if self.prepared or not self.checks_rank else EXPECTED

    cdef Want plan(self, double distance, double rate, double tol) noexcept nogil:
        """Choose the curvature for a pass that will be `distance` from the optimum."""
        cdef double cost = matrix_cost(self.model, self.allows_rough)
        if self.step.matrix_free or self.condition != DEFINITE and distance > tol:
            return self.fresh()
        if self.model.family.linear:
            return GRADIENT
        if distance > tol:
            return self.fresh() if renewal_pays(cost, self.age, distance, rate, tol) else GRADIENT
        if self.model.on_sample:
            return self.fresh()
        return EXPECTED if self.informs else GRADIENT

    cdef int search(self, Want want, double length) except -1 nogil:
        """Move along the step to a point that is valid and no worse. Return 0 if there is none."""
        cdef double t = 1, objective, promised = self.step.decrease, excess
        cdef double rounding = 1e-12 * fabs(self.objective)
        cdef double slack = rounding if promised < 100 * rounding else 0
        cdef int attempt
        for attempt in range(60):
            combine(self.model.size, 1.0, self.beta, t, self.direction, self.trial)
            self.model.evaluate(self.trial, want)
            objective = self.model.deviance / 2 + self.step.penalty(self.trial)
            if objective <= self.objective - 1e-4 * t * promised + slack or (
                length <= NOISE and isfinite(objective)
            ):
                self.accept(objective, want, length)
                return 1

            if t * length < 1e-14:
                break
            if isfinite(objective):
                # The minimum of the parabola through the two values and the slope.
                excess = objective - self.objective + t * promised
                t *= min(0.5, max(0.1 if attempt < 5 else 1e-3, t * promised / (2 * excess)))
            else:
                if t == 1 and self.model.family.bounded and not self.model.family.barrier:
                    self.blocked_steps += 1
                t *= 0.5 if attempt < 3 else 0.1 if attempt < 20 else 1e-8
            poll_interrupt()
        self.model.evaluate(self.beta, GRADIENT)
        return 0

    cdef void accept(self, double objective, Want want, double length) noexcept nogil:
        memcpy(self.beta, self.trial, self.model.size * sizeof(double))
        self.objective = objective
        self.want = want
        # The expected information is for standard errors; the Hessian in hand steps better.
        self.deferred = want == EXPECTED and not self.model.family.canonical
        self.previous_length = length
        self.at_null = False
        self.age += 1
        self.nit += 1

    cdef int report(self) except -1 nogil:
        if self.callback is not None and not self.model.on_sample:
            with gil:
                beta = vector_from(self.model.size, self.beta)
                self.callback(self.nit, beta, self.model.deviance)
        return 0
