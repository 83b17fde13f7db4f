"""`GLMRegressor`: any family that predicts numbers, with scikit-learn's scaling of the penalty."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from _fastopt.arrays import as_double, require_finite
from _fastopt.glm.family import constant_deviance, terms
from fastopt.estimators.training import (
    linear_predictors,
    read_plain_target,
    read_training_features,
    read_weights,
    source_of,
    train,
    without_nan,
)
from fastopt.models.data.rows import VectorReader
from fastopt.models.families import resolve
from fastopt.models.irls import core


class GLMRegressor(RegressorMixin, BaseEstimator):
    """A generalised linear model as a scikit-learn regressor.

    It minimises the mean deviance / 2, plus ``alpha * l1_ratio * |w|₁``, plus
    ``alpha * (1 - l1_ratio) * |w|² / 2``. That is the objective of scikit-learn's
    `PoissonRegressor`, `GammaRegressor`, `TweedieRegressor` and `ElasticNet`.

    Parameters
    ----------
    family : str, Tweedie or NegativeBinomial
        As in `fastopt.glm`, but not "multinomial".
    link : str, optional
        As in `fastopt.glm`. The default is R's, so `GammaRegressor` needs ``link="log"``.
    alpha : float
        The strength of the penalty. There is none by default.
    l1_ratio : float
        The share of the penalty that is the lasso's.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    max_iter : int
        The most Newton steps to take.
    tol : float, optional
        As in `fastopt.glm`.
    warm_start : bool
        Whether to start from the last fit.
    verbose : int
        A progress bar shows the iterations unless this is 0.

    Attributes
    ----------
    coef_ : ndarray
        The coefficients. A column that is collinear with earlier ones has 0.
    intercept_ : float
    family_ : Family
        The family and link, with the estimate of a negative binomial's `theta`.
    n_iter_ : int

    Examples
    --------
    >>> from fastopt.estimators import GLMRegressor
    >>> model = GLMRegressor("poisson").fit([[0], [0], [1], [1]], [2, 4, 11, 13])
    >>> model.predict([[0], [1]]).round(6)
    array([ 3., 12.])
    """

    __module__ = "fastopt.estimators"

    def __init__(
        self,
        family: Any = "gaussian",
        link: str | None = None,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 100,
        tol: float | None = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.family = family
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model, and return it. A model fitted with an offset needs one to predict."""
        self._check_parameters()
        family = resolve(self.family, self.link)
        if family.classes:
            raise ValueError("GLMRegressor predicts numbers. For classes, use LogisticRegression.")
        y = self._read_target(y)
        given, X = X, read_training_features(self, X)
        weights = read_weights(sample_weight, len(y))
        strength = self.alpha * (len(y) if weights is None else weights.sum())
        start = None
        if self.warm_start and np.shape(getattr(self, "coef_", ())) == (self.n_features_in_,):
            start = np.r_[self.intercept_, self.coef_] if self.fit_intercept else self.coef_

        offset = None if offset is None else VectorReader(given).read(offset, "offset", len(y))
        source = source_of(X, family, self.fit_intercept, y=y, weights=weights, offset=offset)
        if source.coding.classes not in (None, [False, True]):
            raise ValueError("A binomial GLMRegressor needs y between 0 and 1.")
        l1, l2 = strength * self.l1_ratio, strength * (1 - self.l1_ratio)
        fit = train(self, source, l1=l1, l2=l2, start=start, tol=self.tol)
        params = without_nan(fit)
        self.coef_: np.ndarray = params[1:] if self.fit_intercept else params
        self.intercept_: float = float(params[0]) if self.fit_intercept else 0.0
        self.family_ = fit.family
        self.n_iter_ = fit.nit
        self._has_offset = offset is not None
        return self

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean response of each row."""
        eta, _ = self._predictor(X, offset)
        return self.family_.mean(eta, overwrite=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """D², the share of the deviance that is explained. For the Gaussian family it is R²."""
        eta, offset = self._predictor(X, offset)
        family, weights = self.family_, read_weights(sample_weight, len(eta))
        vectors = {"y": np.asanyarray(y), "weights": weights, "offset": offset}
        rows = source_of(np.empty((len(eta), 0)), family, True, **vectors).data
        core.model_of(rows, family)  # checks y against the family
        if offset is None:
            null = constant_deviance(family.code, rows)
        else:
            null = core.fit(rows, family, inference=False).deviance
        deviance = terms(family.code, eta[None], rows.y, weights, True)[0]
        return 1 - deviance / null if null else float(deviance == 0)

    def _check_parameters(self) -> None:
        for name, kind, highest, wanted in (
            ("alpha", Real, np.finfo(float).max, "zero or positive"),
            ("l1_ratio", Real, 1, "from 0 to 1"),
            ("max_iter", Integral, np.inf, "a whole number, zero or positive"),
            ("fit_intercept", bool | np.bool_, 1, "True or False"),
            ("warm_start", bool | np.bool_, 1, "True or False"),
        ):
            value = getattr(self, name)
            if not issubclass(type(value), kind) or not 0 <= value <= highest:
                raise ValueError(f"The {name!r} parameter must be {wanted}, not {value!r}.")

    def _read_target(self, y: Any) -> np.ndarray:
        values = read_plain_target(y)
        return values if type(values) is np.ndarray else validate_data(self, y=y, y_numeric=True)

    def _predictor(self, X: Any, offset: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The linear predictor, and the offset in it."""
        eta = linear_predictors(self, X)[0]
        if offset is not None:
            offset = as_double(VectorReader(X).read(offset, "offset", len(eta)), "offset")
            require_finite(offset, "offset")
            eta += offset
        elif self._has_offset:
            raise ValueError("The model was fitted with an offset, so give offset= here too.")
        return eta, offset

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.positive_only = resolve(self.family, self.link).power != 0
        return tags
