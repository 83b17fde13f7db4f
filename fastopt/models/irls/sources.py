"""Rows in memory or spread over workers, behind one interface: a function of a chunk, merged."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from _fastopt.glm.chunk import Chunk
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.irls import Irls
from _fastopt.glm.model import LocalModel, Model, Want
from _fastopt.glm.step import NewtonStep
from fastopt.models.irls.totals import Totals, totals_of_chunk

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.design import Design
    from fastopt.models.families import Family


class Data(Protocol):
    """Rows to fit. Every chunk's design has the centres and scales of the sample's."""

    @property
    def sample(self) -> Chunk:
        """A bounded number of rows from all over the data."""

    def reduce(self, function: Callable[..., Any], merge: Callable[..., Any], *args: Any) -> Any:
        """Merge `function(chunk, *args)` over the chunks."""


def add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge two tuples of sums, in which None stands for a sum that was not asked for."""
    with np.errstate(invalid="ignore"):  # a step that was too long is refused later
        return tuple(None if a is None else a + b for a, b in zip(left, right, strict=True))


def predictors_of(chunk: Chunk, family: Family, beta: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return η = Zβ + offset, with one line for each predictor."""
    eta = chunk.design.times(beta.reshape(family.predictors, chunk.design.columns))
    return eta if chunk.offset is None else eta + chunk.offset


def weights_of(chunk: Chunk) -> NDArray[np.float64]:
    """Return the rows' prior weights."""
    return np.ones(chunk.design.rows) if chunk.weights is None else chunk.weights


def model_of(data: Data, family: Family) -> Model:
    """Return deviance / 2 as a function of the internal coefficients."""
    return LocalModel(data, family) if isinstance(data, Chunk) else RemoteModel(data, family)


class RemoteModel(Model):
    """Each pass runs the compiled one on every chunk.

    Passes are the cost, so other work rides along: the first takes y's totals, and with an offset
    each takes a Newton step of the null model, until `totals.null` is known.
    """

    def __new__(cls, data: Data, family: Family) -> RemoteModel:
        return super().__new__(cls, data.sample, family)

    def __init__(self, data: Data, family: Family) -> None:
        self.data, self.family = data, family
        self.totals: Totals | None = None
        self.null: NDArray[np.float64] | None = None
        if data.sample.offset is not None and data.sample.design.intercept:
            null = model_of(mapped(data.sample, intercept_only), family)
            self.null = null.start()
            Irls(null, NewtonStep(null)).run(self.null, 1e-4, 20)

    def compute(self, beta: NDArray[np.float64], want: int) -> tuple[Any, ...]:
        """Return the sums of one pass, as `Model` asks."""
        request = self.family, beta, want, self.totals is None, self.null
        *sums, totals, deviance, slope, bend = self.data.reduce(_pass, add, *request)
        self.totals = totals = self.totals or totals
        if self.null is not None and math.isfinite(deviance) and bend > 0:
            self.null = self.null - slope / bend
            if slope**2 / bend <= 1e-12 * deviance:
                totals.null, self.null = deviance, None
        return tuple(sums)


def _pass(
    chunk: Chunk,
    family: Family,
    beta: NDArray[np.float64],
    want: int,
    first: bool,
    null: NDArray[np.float64] | None,
) -> tuple[Any, ...]:
    model = model_of(chunk, family)
    deviance, gradient, hessian = model.at(beta, want)
    totals = totals_of_chunk(chunk, family) if first else None
    null_sums: tuple[Any, ...] = None, None, None
    if null is not None:
        at_null = model_of(mapped(chunk, intercept_only), family).at(null, Want.OBSERVED)
        null_sums = tuple(np.asarray(part).item() for part in at_null)
    return deviance, model.pearson, model.total_curvature, gradient, hessian, totals, *null_sums


def mapped(data: Data, change: Callable[..., Design], *args: Any) -> Data:
    """Return the same rows, with each chunk's design replaced by `change(design, *args)`."""
    if isinstance(data, Chunk):
        return data.with_design(change(data.design, *args))
    return _Mapped(data, change, args)


class _Mapped:
    def __init__(self, data: Data, change: Callable[..., Design], args: tuple[Any, ...]) -> None:
        self.data, self.change, self.args = data, change, args
        self.sample = data.sample.with_design(change(data.sample.design, *args))

    def reduce(self, function: Callable[..., Any], merge: Callable[..., Any], *args: Any) -> Any:
        return self.data.reduce(_change_and_call, merge, self.change, self.args, function, args)


def _change_and_call(
    chunk: Chunk,
    change: Callable[..., Design],
    change_args: tuple[Any, ...],
    function: Callable[..., Any],
    args: tuple[Any, ...],
) -> Any:
    return function(mapped(chunk, change, *change_args), *args)


def intercept_only(design: Design) -> Design:
    """Return the design of the null model."""
    return DenseDesign(np.empty((design.rows, 0)), design.intercept)
