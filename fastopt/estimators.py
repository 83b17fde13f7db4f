"""scikit-learn estimators on the fits of `fastopt.glm`."""

# ruff: noqa: E402
import inspect
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fastopt.extras import require

require("sklearn")

from scipy import sparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from _fastopt.arrays import as_double, require_finite
from _fastopt.glm.family import constant_deviance, terms
from fastopt.models.data.columns import categorise
from fastopt.models.data.rows import VectorReader
from fastopt.models.families import resolve
from fastopt.models.irls import core
from fastopt.models.training import (
    linear_predictors,
    read_labels,
    read_plain_target,
    read_training_features,
    read_weights,
    source_of,
    train,
    without_nan,
)

__all__ = ["GLMRegressor", "LogisticRegression"]

SIMPLE_TYPES = {str, int, float, bool, type(None), np.float64}
_valid: set[Any] = set()


class LogisticRegression(linear_model.LogisticRegression):
    """scikit-learn's logistic regression, fitted to full precision by `fastopt.glm`'s solvers.

    The parameters, their defaults, the objective and the fitted attributes are those of the
    installed `sklearn.linear_model.LogisticRegression`. Parameters that only steer its solvers
    (`tol`, `dual`, `random_state`, `n_jobs`) change nothing, as the fit always runs to the
    optimum. `solver` matters only as "liblinear", whose objective penalises the intercept too.
    `max_iter` counts Newton steps.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastopt.estimators import LogisticRegression
    >>> X, y = load_wine(return_X_y=True)
    >>> round(LogisticRegression().fit(X, y).score(X, y), 3)
    0.994
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it."""
        self._check_parameters()
        l1, l2 = self._penalties()
        classes, codes = read_labels(self, y)
        X = read_training_features(self, X)
        weights = read_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            totals = np.bincount(codes, weights).astype(float)
            factors = compute_class_weight(
                self.class_weight, classes=classes, y=classes, sample_weight=totals
            )
            weights = factors.take(codes) * (1 if weights is None else weights)

        # liblinear's intercept is the coefficient of a constant column, penalised like any other.
        synthetic = self.solver == "liblinear" and self.fit_intercept
        if self.solver == "liblinear" and len(classes) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification. "
                "Use another solver, or wrap the estimator in a OneVsRestClassifier."
            )
        if synthetic:
            scaling: Any = getattr(self, "intercept_scaling", "deprecated")
            scaling = 1.0 if scaling == "deprecated" else scaling
            X = with_constant(X, scaling)
        family = "binomial" if len(classes) == 2 else "multinomial"
        intercept = self.fit_intercept and not synthetic
        start = self._start(len(classes), X.shape[1], l1 + l2 > 0) if self.warm_start else None
        source = source_of(X, family, intercept, y=codes, weights=weights)
        fit = train(self, source, l1=l1, l2=l2, start=start)

        params = without_nan(fit).reshape(-1, fit.params.shape[-1])
        if len(classes) > 2:
            params = symmetric(params, len(classes), intercept)
        if synthetic:
            params[:, 0] *= scaling
        self.classes_ = classes
        self.coef_ = params[:, 1:].copy() if self.fit_intercept else params
        self.intercept_ = params[:, 0].copy() if self.fit_intercept else np.zeros(len(params))
        self.n_iter_ = np.array([fit.nit], np.int32)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, or for more classes a score for each."""
        eta = linear_predictors(self, X)
        return eta[0] if len(eta) == 1 else eta.T

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        codes = most_probable(self.decision_function(X))
        return np.take(self.classes_, codes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in each row."""
        eta = self.decision_function(X)
        family = resolve("multinomial", None, len(self.classes_))
        return family.mean(eta.reshape(len(eta), -1), overwrite=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows, or of their weight, whose class is predicted."""
        predicted, labels = most_probable(self.decision_function(X)), read_plain_target(y)
        if labels is not None and labels.shape == predicted.shape:
            codes = categorise(labels).recoded(list(self.classes_))
            if codes.min() >= 0:
                hits, weights = codes == predicted, read_weights(sample_weight, len(codes))
                return float(np.average(hits, weights=weights))
        return accuracy_score(y, np.take(self.classes_, predicted), sample_weight=sample_weight)

    def _check_parameters(self) -> None:
        """The installed version's own check. It outlasts a small fit, so passes are remembered."""
        estimator: type = type(self)
        values = tuple(map(vars(self).get, parameter_names(estimator)))
        types = tuple(map(type, values))
        key = (estimator, values, types) if SIMPLE_TYPES.issuperset(types) else None
        if key not in _valid:
            self._validate_params()
            if key is not None and len(_valid) < 1000:
                _valid.add(key)

    def _penalties(self) -> tuple[float, float]:
        """The weights of |w|₁ and of |w|²/2, beside the loss summed over rows."""
        penalty = getattr(self, "penalty", "deprecated")
        if penalty is None:
            return 0.0, 0.0
        if penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        ratio = 0.0 if penalty == "l2" else 1.0 if penalty == "l1" else self.l1_ratio or 0.0
        # scikit-learn 1.10 deprecates C for alpha = 1 / C.
        alpha = getattr(self, "alpha", 1.0)
        if getattr(self, "C", "deprecated") != "deprecated":
            if alpha != 1:
                raise ValueError("Set either alpha or the deprecated C, but not both.")
            alpha = 1 / self.C
        return ratio * alpha, (1 - ratio) * alpha

    def _start(self, classes: int, width: int, penalised: bool) -> np.ndarray | None:
        """The last fit's coefficients, in the layout of `glm`."""
        shape = (1 if classes == 2 else classes, width)
        if self.solver == "liblinear" or np.shape(getattr(self, "coef_", ())) != shape:
            return None
        start = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        if self.fit_intercept:
            start = np.column_stack([self.intercept_, start])
        if classes == 2:
            return start[0]
        return start if penalised else start[1:] - start[0]

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Refuse scikit-learn's callbacks, which report on the iterations of its own solver."""
        raise NotImplementedError("Callbacks are not supported. verbose=1 shows the iterations.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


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
        if self.warm_start and np.shape(getattr(self, "coef_", ())) == X.shape[1:]:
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
        vectors = {"y": np.asarray(y), "weights": weights, "offset": offset}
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


@cache
def parameter_names(estimator: type) -> tuple[str, ...]:
    return tuple(inspect.signature(estimator).parameters)


def most_probable(scores: np.ndarray) -> np.ndarray:
    """The position of each row's class, from `decision_function`."""
    if scores.ndim == 1:
        return scores > 0
    if len(scores) < 500:
        return scores.argmax(axis=1)
    # argmax is slow along a short axis.
    best, codes = scores[:, 0].copy(), np.zeros(len(scores), np.min_scalar_type(scores.shape[1]))
    for k in range(1, scores.shape[1]):
        np.maximum(codes, (scores[:, k] > best) * codes.dtype.type(k), out=codes)
        np.maximum(best, scores[:, k], out=best)
    return codes


def with_constant(X: Any, value: float) -> Any:
    constant = np.full((X.shape[0], 1), float(value))
    return sparse.hstack([constant, X]) if sparse.issparse(X) else np.hstack([constant, X])


def symmetric(params: np.ndarray, classes: int, intercept: bool) -> np.ndarray:
    """A row for every class. What the objective leaves free sums to 0, as in scikit-learn."""
    if len(params) < classes:
        params = np.vstack([np.zeros(params.shape[1]), params])
        return params - params.mean(axis=0)
    if intercept:
        params[:, 0] -= params[:, 0].mean()
    return params
