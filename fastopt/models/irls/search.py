"""A fit in progress: the compiled loop, and what diagnosis changes between its runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.irls import Irls
from _fastopt.glm.packed import RotatedDesign
from _fastopt.glm.step import CorrectedStep, NewtonStep, Step
from fastopt.models.irls.sources import Data, RemoteModel, mapped, model_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.design import Design
    from _fastopt.glm.model import Model
    from fastopt.models.families import Family

# The loop's outcomes (glm/irls.pxd). Those below 10 are also values of `Status`.
CONVERGED, MAX_ITERATIONS, STALLED, NOT_FINITE, SEPARATED = 0, 1, 3, 4, 6
COLLINEAR, DIVERGING, BLOCKED = 10, 11, 12


def require_cases(data: Data) -> None:
    if not data.sample.count:
        raise ValueError("There is nothing to fit: no row has a positive weight.")


def ridge_of(design: Design, l2: float) -> NDArray[np.float64]:
    """The penalty on each internal coefficient that is l2 on each of the caller's."""
    ridge = l2 * np.minimum(design.scale, 1e140) ** 2
    ridge[: design.intercept] = 0
    return ridge


class Search:
    """`beta`, `direction` and `root` always belong to the columns of `data`.

    The loop may see other columns, Z T, chosen to be orthogonal where Z's are nearly dependent.
    """

    nit = other_passes = 0
    reported = -1
    outcome = MAX_ITERATIONS
    callback: Callable[..., object] | None = None
    rotation: NDArray[np.float64] | None = None
    free: NDArray[np.bool_] | None = None
    root: NDArray[np.float64] | None = None
    inflation = 1.0  # the largest variance inflation factor, when there is a root
    aliased: tuple[int, ...] = ()
    separated: tuple[int, ...] = ()
    on_boundary = cold = False
    checks_rank = True
    beta: NDArray[np.float64]
    loop: Irls

    def __init__(
        self,
        data: Data,
        family: Family,
        l2: float = 0.0,
        informs: bool = True,
        tol: float | None = None,
        maxiter: int | None = None,
        step: Step | Callable[[Model], Step] | None = None,
    ) -> None:
        require_cases(data)
        self.data = self.view = data
        self.design = data.sample.design
        self.family, self.tol, self.maxiter, self.step = family, tol, maxiter, step
        self.model = model_of(data, family)
        self.sparse = step is not None  # whether a zero coefficient is one not estimated
        self.informs = informs and step is None
        self.expands = bool(l2 and family.classes and not family.all_rows)
        self.ridge = self.view_ridge = ridge_of(self.design, l2) if l2 else None

    @property
    def passes(self) -> int:
        """How often the rows have been read."""
        return self.other_passes + self.model.passes

    @property
    def is_spent(self) -> bool:
        """Whether the caller's own budget of iterations is used up."""
        return self.maxiter is not None and self.nit >= self.maxiter

    @property
    def direction(self) -> NDArray[np.float64]:
        """The step that the loop would have taken next."""
        return self._from_view(self.loop.last_step)

    def penalty_matrix(self) -> NDArray[np.floating] | float:
        """The Hessian of the ridge penalty."""
        if self.view_ridge is None:
            return 0.0
        coupling = 1 / self.family.classes if self.expands else 0
        return np.kron(np.eye(self.family.predictors) - coupling, np.diag(self.view_ridge))

    def reduce(self, function: Callable[..., Any], merge: Callable[..., Any], *args: Any) -> Any:
        """Make a pass of some other kind."""
        self.other_passes += 1
        return self.data.reduce(function, merge, *args)

    def begin(self, start: NDArray[np.float64] | None) -> None:
        """Choose the start: the caller's, unless one mean for all rows fits better."""
        sample = self.data.sample
        local = self.data is sample and self.rotation is None
        model = self.model if local else model_of(sample, self.family)
        self.beta = model.start()
        self.cold = start is None and self.data is sample
        if start is not None:
            if self.maxiter == 0 or self.sparse or model.at(start)[0] <= model.at(self.beta)[0]:
                self.beta = start
        elif self.data is not sample and not self.family.bounded:
            self._begin_from_sample(model)

    def _begin_from_sample(self, model: Model) -> None:
        # A ridge worth a twentieth of a row keeps the sample's fit finite and unique.
        model.at(self.beta)
        ridge = np.full(model.columns, 0.05 * abs(model.total_curvature) / self.data.sample.count)
        ridge[: self.design.intercept] = 0
        ridge += 0 if self.ridge is None else self.ridge
        beta = self.beta.copy()
        if Irls(model, NewtonStep(model, ridge, self.free)).run(beta, 1e-3, 20) == CONVERGED:
            self.beta = beta

    def use(self, family: Family) -> None:
        """Change the family, or take up a new rotation."""
        self.other_passes += self.model.passes
        self.family = family
        self.model = model_of(self.view, family)

    def rotate(self, rotation: NDArray[np.float64], ridge: NDArray[np.float64] | None) -> None:
        """Let the loop see the columns Z T, on which the penalty is `ridge`."""
        self.rotation, self.view_ridge = rotation, ridge
        self.view = mapped(self.data, RotatedDesign, rotation)
        self.use(self.family)

    def run(self, watches: bool = True, model: Model | None = None, maxiter: Any = None) -> None:
        """Run the loop from `beta`. With `watches`, it returns early on signs of trouble."""
        model = model or self.model
        step = self.step or self._newton_step(model)
        self.loop = loop = Irls(model, step if isinstance(step, Step) else step(model))
        loop.informs = self.informs and model is self.model and not self.family.barrier
        loop.checks_rank = self.checks_rank and self.step is None
        loop.watches = watches
        if self.maxiter is not None:
            maxiter = min(self.maxiter - self.nit, maxiter or 1 << 30)

        beta = self.in_view(self.beta)
        callback = self.report if self.callback and not self.family.barrier else None
        self.outcome = loop.run(beta, self.tol, maxiter, callback, self.cold)
        self.beta = self._from_view(beta)
        self.nit += loop.nit
        self.cold, self.root = False, None
        if self.outcome == CONVERGED and loop.informs:
            self._take_root()

    def _newton_step(self, model: Model) -> NewtonStep:
        if not isinstance(model, RemoteModel) or self.family.bounded:
            return NewtonStep(model, self.view_ridge, self.free)
        step = CorrectedStep(model, self.view_ridge, self.free)
        step.sample = model_of(self.view.sample, self.family)
        return step

    def inform(self) -> bool:
        """Find the deviance and information at `beta`. Return whether it looks like a minimum."""
        if self.step is not None:
            self.model.at(self.beta)
            return True
        self.loop = Irls(self.model, NewtonStep(self.model, self.view_ridge, self.free))
        length = self.loop.inform(self.in_view(self.beta))
        if self.informs:
            self._take_root()
            if length == math.inf and self.root is not None:
                self.root[:] = np.nan
        return length < 1e-3

    def _take_root(self) -> None:
        root, self.inflation = self.loop.step.root()
        self.root = self._from_view(root)

    def report(self, nit: int, beta: NDArray[np.float64], deviance: float) -> None:
        """Show the callback an iterate of the current run, unless an earlier run ended on it."""
        if self.callback and self.nit + nit > self.reported:
            self.reported = self.nit + nit
            self.callback(self.reported, self._from_view(beta), deviance)

    def in_view(self, beta: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the coefficients of the columns that the loop sees."""
        if self.rotation is None:
            return beta
        lines = beta.reshape(self.family.predictors, -1)
        return np.ascontiguousarray(np.linalg.solve(self.rotation, lines.T).T, float).ravel()

    def _from_view(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.rotation is None:
            return values
        lines = values.reshape(self.family.predictors, self.design.columns, -1)
        return (self.rotation @ lines).reshape(values.shape)
