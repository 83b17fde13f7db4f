"""The result of `glm_path`: a row of each array for each strength of penalty."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from _fastopt.glm.estimates import in_range, to_caller
from fastopt.batch import BatchResult
from fastopt.extras import require
from fastopt.models.data.blocks import design_of
from fastopt.models.data.coding import Coding
from fastopt.models.families import Family
from fastopt.models.irls.record import Fit
from fastopt.models.irls.totals import Totals, totals_of_chunk
from fastopt.models.results.single import GLMResult
from fastopt.models.solvers.direct import Solution
from fastopt.status import Status
from fastopt.tables import Table

MOST_LINES = 500
MOST_LABELS = 10  # as many as there are colours


class GLMPath(BatchResult):
    """Penalised fits at many strengths. ``path[k]`` is the `GLMResult` of one.

    It pickles without the data, and still predicts.

    Attributes
    ----------
    alphas, l1, l2 : ndarray
        The strengths, and the penalties of `glm` that they stand for.
    params : ndarray
        The coefficients, intercept first: (strengths, columns), or for a multinomial
        (strengths, classes, columns).
    nonzero : ndarray
        How many coefficients beside the intercepts are not zero.
    deviance, loglike, aic, nit, status, success : ndarray
        As in `GLMResult`. The AIC counts the nonzero coefficients.
    null_deviance : float
    names, classes : list
        As in `GLMResult`.
    message : str

    Examples
    --------
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> path = fastopt.glm_path(X, [9, 7, 3, 1], "gaussian", alphas=[2, 0.5])
    >>> path.nonzero.tolist()
    [1, 2]
    >>> path.predict([[1, 1]]).round(6)
    array([[6.],
           [8.]])
    """

    alphas: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    params: np.ndarray
    nonzero: np.ndarray
    deviance: np.ndarray
    loglike: np.ndarray
    aic: np.ndarray
    nit: np.ndarray
    null_deviance: float
    _coding: Coding
    _shared: dict[str, Any]  # the fields of `Fit` that all the fits have in common…
    _own: list[dict[str, Any]]  # …and those of each that are not in an array
    _beta: np.ndarray

    @classmethod
    def of(
        cls, solutions: list[Solution], source: Any, null: Fit, alphas: Any, l1: Any, l2: Any
    ) -> GLMPath:
        design, family = source.data.sample.design, source.family.with_all_rows()
        shape = (len(solutions), family.predictors, design.columns)
        beta = np.reshape([solution.beta for solution in solutions], shape)
        params = to_caller(design, beta, None, 1.0)[0].reshape(shape)
        nonzero = np.count_nonzero(beta[..., design.intercept :], axis=(1, 2))
        ranks = np.count_nonzero(beta, axis=(1, 2))

        totals: dict[Family, Totals] = {}
        loglike, own = [], []
        for solution, rank in zip(solutions, ranks.tolist(), strict=True):
            fitted = solution.family
            if fitted not in totals:
                totals[fitted] = source.data.reduce(totals_of_chunk, Totals.__add__, fitted)
            loglike.append(totals[fitted].loglike(fitted, solution.deviance))
            dispersion = solution.pearson / (null.nobs - rank) if null.nobs > rank else math.nan
            own.append(
                {
                    "family": fitted.to_state(),
                    "dispersion": 1.0 if fitted.fixed_dispersion else dispersion,
                    "rank": rank,
                    "passes": solution.passes,
                    "separated": solution.separated,
                    "on_boundary": solution.on_boundary,
                }
            )
        extra = family.estimates_theta or not family.fixed_dispersion
        ends = [s.status if in_range(design, s.beta) else Status.NOT_FINITE for s in solutions]
        return cls(
            np.array(ends, int),
            alphas=alphas,
            l1=l1,
            l2=l2,
            params=params if family.classes else params[:, 0],
            nonzero=nonzero,
            deviance=np.array([solution.deviance for solution in solutions]),
            loglike=np.array(loglike),
            aic=2 * (ranks + extra - np.array(loglike)),
            nit=np.array([solution.nit for solution in solutions], int),
            null_deviance=null.deviance,
            _coding=source.coding,
            _shared={"nobs": null.nobs, "centre": design.centre, "scale": design.scale},
            _own=own,
            _beta=beta,
        )

    @property
    def names(self) -> list[str]:
        return self._coding.names

    @property
    def classes(self) -> list[Any] | None:
        return self._coding.classes

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return super().__getitem__(index)
        k = operator.index(index)
        own: dict[str, Any] = self._own[k] | {"family": Family(**self._own[k]["family"])}
        scalars = ("deviance", "loglike", "aic", "status", "nit")
        fit = Fit(
            params=self.params[k].copy(),
            se=None,
            root=None,
            aliased=(),
            beta=self._beta[k].ravel(),
            intercept=self._coding.intercept,
            null_deviance=self.null_deviance,
            **{name: getattr(self, name)[k].item() for name in scalars},
            **own,
            **self._shared,
        )
        return GLMResult(fit, self._coding, l1=float(self.l1[k]), l2=float(self.l2[k]))

    def predict(self, X: Any, *, offset: Any = None, linear: bool = False) -> np.ndarray:
        """The means of new rows at each strength: (strengths, rows), then classes if multinomial.

        `X`, `offset` and `linear` are as in `GLMResult.predict`.
        """
        matrix, offset = self._coding.read(X, offset)
        like = self._shared["centre"], self._shared["scale"]
        eta = design_of(matrix, self._coding.intercept, like).times(self._beta)
        if offset is not None:
            eta += offset
        self._coding.require_finite(abs(eta).max(axis=0, initial=0), matrix, offset)
        eta = eta.swapaxes(1, 2) if self.params.ndim == 3 else eta[:, 0]
        if linear or not eta.size:
            return eta
        family = Family(**self._own[0]["family"])
        return family.mean(eta.reshape(-1, eta.shape[-1])).reshape(eta.shape)

    def summary(self) -> Table:
        """A row for each strength, which shows itself in a terminal and in a notebook."""
        columns = self.alphas, self.nonzero, self.deviance, self.aic, self.status
        rows = [
            [str(k), f"{alpha:.4g}", str(count), f"{deviance:.7g}", f"{aic:.7g}", Status(end).name]
            for k, (alpha, count, deviance, aic, end) in enumerate(zip(*columns, strict=True))
        ]
        header = ["", "alpha", "nonzero", "deviance", "AIC", "status"]
        facts = [f"Null deviance: {self.null_deviance:.7g}"]
        return Table("Penalised GLM path", header, rows, facts=facts, notes=[self.message])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each coefficient against alpha, naming the largest, and return the axes."""
        if ax is None:
            _, ax = require("matplotlib.pyplot").subplots(layout="constrained")
        first, order = int(self._coding.intercept), np.argsort(self.alphas)
        lines = self.params[order][..., first:]
        lines = lines.reshape(len(self), math.prod(lines.shape[1:]))
        names = self.names[first:]
        if self.params.ndim == 3:
            names = [f"{label}: {name}" for label in self.classes or () for name in names]

        size = abs(lines).max(axis=0, initial=0)
        shown = np.argsort(-size, kind="stable")[: min(np.count_nonzero(size), MOST_LINES)]
        named, rest = shown[:MOST_LABELS], shown[MOST_LABELS:]
        ax.axhline(0, color="0.6", linewidth=0.8)
        ax.plot(self.alphas[order], lines[:, rest], color="0.75", linewidth=0.7)
        handles = ax.plot(self.alphas[order], lines[:, named])
        if len(named):
            labels = [names[j] for j in named]
            legend = ax.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
            for text in legend.texts:
                text.set_parse_math(False)
        ax.set(xscale="log", xlabel="alpha", ylabel="coefficient")
        ax.xaxis.set_inverted(True)
        return ax

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"_coding": self._coding.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _coding=Coding.from_state(state["_coding"]))
