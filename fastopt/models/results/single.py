"""The result of `glm`: estimates, their covariances, intervals and predictions."""

from functools import cached_property
from typing import Any

import numpy as np

from fastopt.chunks import is_dask
from fastopt.models.data.coding import Coding
from fastopt.models.families import Family
from fastopt.models.irls.sandwich import sandwich
from fastopt.models.results import report
from fastopt.models.results.messages import describe_ending
from fastopt.models.results.predictions import Predictor
from fastopt.status import Status
from fastopt.stored import Stored
from fastopt.tables import Table

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")
SPELLINGS = {name.lower(): name for name in KINDS} | {"cluster": "HC0"}
STATUSES = tuple(Status)


class GLMResult(Stored):
    """A fitted generalised linear model. It pickles without the data, and still predicts.

    Attributes
    ----------
    params, se : ndarray
        The coefficients, intercept first, and their standard errors. A multinomial fit has a row
        for each class after the first, or for every class when it is penalised. Both are NaN for
        an aliased column. `se` is NaN wherever no standard error is valid, as in a lasso fit.
    names : list of str
        The name of each column of `params`.
    classes : list or None
        The labels of y, in order. A binomial fit models the second.
    family : Family
        Its `name` and `link`, and `power` or `theta` where it has one.
    deviance, null_deviance, dispersion, loglike, aic : float
        As in R.
    nobs, rank, df_resid, dropped : int
        The rows with positive weight, the coefficients estimated, their difference, and the rows
        left out for missing values.
    success : bool
    status : Status
    message : str
    nit, passes : int
        The iterations, and the passes over the data.
    aliased, separated : list of str
        The columns dropped as collinear, and those that have no finite estimate.
    on_boundary : bool
        Whether a fitted mean lies on the edge of its domain.
    cov_type : str
        The covariance behind `se`, `conf_int` and `summary`. `covariance` is that matrix.
    history : dict or None
        With ``history=True``, the "params" and the "deviance" of each iteration from the start.

    Examples
    --------
    >>> fit = fastopt.glm([0, 0, 1, 1], [2, 4, 11, 13], "poisson")
    >>> fit.names, np.exp(fit.params).round(6)
    (['Intercept', 'x0'], array([3., 4.]))
    """

    history: dict[str, np.ndarray] | None = None
    cov_type = "model"
    clusters: int | None = None
    _meat: Any = None
    _fit: Any = None
    _source: Any = None

    def __init__(
        self,
        fit: Any,
        coding: Coding,
        l1: float = 0.0,
        l2: float = 0.0,
        firth: bool = False,
        source: Any = None,
    ) -> None:
        self.params: np.ndarray = fit.params
        self.se: np.ndarray = np.full_like(fit.params, np.nan) if fit.se is None else fit.se
        self.family: Family = fit.family
        self.deviance: float = fit.deviance
        self.null_deviance: float = fit.null_deviance
        self.dispersion: float = fit.dispersion
        self.loglike: float = fit.loglike
        self.aic: float = fit.aic
        self.nobs: int = fit.nobs
        self.rank: int = fit.rank
        self.df_resid: int = fit.df_resid
        self.dropped: int = 0 if source is None else source.dropped
        self.status = STATUSES[fit.status]
        self.success = fit.status == 0
        self.nit: int = fit.nit
        self.passes: int = fit.passes
        self.on_boundary: bool = fit.on_boundary
        self.l1, self.l2, self.firth = l1, l2, firth
        self._coding = coding
        self._fit = fit
        self._has_covariance = fit.root is not None
        self._source = source
        self.aliased: list[str] = [self.names[j] for j in fit.aliased]
        self.separated: list[str] = [self.names[j] for j in fit.separated]

    @cached_property
    def names(self) -> list[str]:
        return self._coding.names

    @cached_property
    def message(self) -> str:
        return describe_ending(self)

    @property
    def classes(self) -> list[Any] | None:
        return self._coding.classes

    @property
    def theta(self) -> float | None:
        """A negative binomial's θ, given or estimated."""
        return self.family.theta

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.cov() if self._meat is None else self._fit.covariance(self._meat)

    def cov(self, kind: str = "model", *, groups: Any = None) -> np.ndarray:
        """The covariance of ``params.ravel()``, without refitting.

        Parameters
        ----------
        kind : {"model", "HC0", "HC1", "HC2", "HC3"}
            The robust kinds are those of `vcovHC` in R's sandwich package. They read the data of
            the fit, and raise `ValueError` if those have changed or were left behind by pickling.
        groups : array_like or str, optional
            Cluster labels, or the name of their column. "HC0" and "HC1" are then those of R's
            `vcovCL`. "HC2" and "HC3" correct each cluster's score by its block of the hat matrix,
            and are not for a multinomial fit.
        """
        kind = covariance_kind(kind, groups)
        self._require_covariance()
        if kind == "model":
            return self._model_covariance.copy()
        if self._source is None:
            if kind == self.cov_type and groups is None and self.clusters is None:
                return self.covariance.copy()
            raise ValueError(
                "A robust covariance needs the data of the fit, which a pickle leaves behind. "
                "Choose it when fitting, with cov= and groups=."
            )
        return self._fit.covariance(self._sandwich(kind, groups)[0])

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """Wald intervals, with the lower and upper ends along a last axis of `params`.

        They use Student's t where the dispersion is estimated, as R's `summary` does.
        """
        width = self._quantile(level) * self.se
        return np.stack([self.params - width, self.params + width], axis=-1)

    @property
    def pvalues(self) -> np.ndarray:
        """The two-sided p-value of each coefficient's Wald test against 0."""
        from scipy import special

        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = -abs(self.params / self.se)
        return 2 * special.stdtr(self._freedom(), statistic)

    def predict(
        self, X: Any, *, offset: Any = None, interval: float | None = None, linear: bool = False
    ) -> Any:
        """The mean response of new rows: for a multinomial fit, a probability for each class.

        Parameters
        ----------
        X : array, sparse matrix, frame or Dask collection
            A frame's columns match by name. For Dask, the result is a lazy Dask array.
        offset : array_like, optional
            Required if the fit had one, unless that came from a column which X has too.
        interval : float, optional
            A confidence level, such as 0.95. The result is then ``(mean, lower, upper)``.
        linear : bool
            Whether to give the linear predictor in place of the mean.
        """
        predictor = self._predictor
        if interval is not None and interval is not False:
            self._require_covariance()
            level = 0.95 if interval is True or interval == "confidence" else interval
            valid = np.isnan(self.se) == np.isnan(self.params)
            spread = self._root * (self._quantile(level) if valid.all() else np.nan)
            predictor = predictor._replace(spread=spread)
        return (predictor.predict_lazily if is_dask(X) else predictor.predict)(X, offset, linear)

    def summary(self, level: float = 0.95) -> Table:
        """The table of coefficients, which shows itself in a terminal and in a notebook."""
        return report.summary(self, level)

    def plot(self, level: float = 0.95, *, ax: Any = None) -> Any:
        """Draw the coefficients after the intercept with their intervals, and return the axes."""
        return report.plot(self, level, ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @cached_property
    def _internal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients of the centred and scaled columns, the centres, and the scales."""
        fit = self._fit
        return np.reshape(fit.beta, np.atleast_2d(self.params).shape), fit.centre, fit.scale

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor.of(self._coding, self.family, *self._internal)

    @cached_property
    def _root(self) -> Any:
        """R, where RRᵀ is the chosen covariance of those coefficients."""
        if not self._has_covariance:
            return None
        root = self._fit.root * np.sqrt(self.dispersion)
        if self._meat is None:
            return root
        values, vectors = np.linalg.eigh(np.nan_to_num(self._meat))
        return root @ (vectors * np.sqrt(values.clip(0)))

    @cached_property
    def _model_covariance(self) -> Any:
        return self._fit.covariance() if self._has_covariance else None

    def _require_covariance(self) -> None:
        if not self._has_covariance:
            reason = "it is a lasso fit, or too wide for one" if self.success else self.status.name
            raise ValueError(f"This fit has no standard errors or covariance: {reason}.")

    def _sandwich(self, kind: str, groups: Any) -> tuple[np.ndarray, int | None]:
        data = self._source.data if groups is None else self._source.grouped(groups)
        return sandwich(data, self._fit, kind, groups is not None)

    def _choose_covariance(self, kind: str, groups: Any) -> None:
        if not self._has_covariance and not self.success:
            return  # the fit's own warning says what matters
        self._require_covariance()
        self._meat, self.clusters = self._sandwich(kind, groups)
        self.cov_type = kind
        self.se = self._fit.standard_errors(self._meat)

    def _freedom(self) -> float:
        return np.inf if self.family.fixed_dispersion else self.df_resid

    def _quantile(self, level: Any) -> float:
        from scipy import special

        if isinstance(level, str) or not 0.5 <= level < 1:
            raise ValueError(f"The level must be from 0.5 to below 1, such as 0.95, not {level!r}.")
        return special.stdtrit(self._freedom(), (1 + level) / 2)

    def _state(self) -> dict[str, Any]:
        state = dict(vars(self))
        for name in ("_fit", "_source", "_meat", "_predictor"):
            state.pop(name, None)
        lazy = {k: getattr(self, k) for k in ("_internal", "_root", "_model_covariance")}
        if self._meat is not None:
            lazy["covariance"] = self.covariance
        return state | lazy | {"family": self.family.to_state(), "_coding": self._coding.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.family = Family(**state["family"])
        self._coding = Coding.from_state(state["_coding"])


def covariance_kind(kind: Any, groups: Any) -> str:
    """The standard name of a kind of covariance. Clusters make it robust."""
    if kind == "model" and groups is None:
        return "model"
    name = SPELLINGS.get(kind.lower()) if isinstance(kind, str) else None
    if name is None:
        raise ValueError(f"The covariance must be one of {', '.join(KINDS)}, not {kind!r}.")
    if groups is None and kind.lower() == "cluster":
        raise ValueError("A cluster covariance needs groups=.")
    return "HC0" if name == "model" and groups is not None else name
