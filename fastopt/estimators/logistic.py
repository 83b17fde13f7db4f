"""`LogisticRegression`: scikit-learn's class, parameters and objective, on our solvers."""

import inspect
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from _fastopt.glm.binary import binary_values
from fastopt.estimators.training import (
    linear_predictors,
    read_plain_target,
    read_training_features,
    read_weights,
    source_of,
    train,
    without_nan,
)
from fastopt.models.data.columns import Categories, abridged, categorise
from fastopt.models.data.rows import Rows
from fastopt.models.families import resolve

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

    __module__ = "fastopt.estimators"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it."""
        self._check_parameters()
        l1, l2 = self._penalties()
        classes, codes = read_labels(self, y)
        X = read_training_features(self, X)
        weights = read_weights(sample_weight, len(codes))
        if self.class_weight is not None:
            codes = codes.astype(np.intp, copy=False)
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
            X = Rows(with_constant(X.features, len(codes), scaling), {})
        family = "binomial" if len(classes) == 2 else "multinomial"
        intercept = self.fit_intercept and not synthetic
        start = self._start(len(classes), l1 + l2 > 0) if self.warm_start else None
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

    def _start(self, classes: int, penalised: bool) -> np.ndarray | None:
        """The last fit's coefficients, in the layout of `glm`."""
        shape = (1 if classes == 2 else classes, self.n_features_in_)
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


@cache
def parameter_names(estimator: type) -> tuple[str, ...]:
    return tuple(inspect.signature(estimator).parameters)


def read_labels(model: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each row's position among them."""
    values = read_plain_target(y)
    if values is None:
        values = y = validate_data(model, y=y)
        check_classification_targets(y)
    if isinstance(values, Categories):
        dtype = y.dtype if isinstance(y, np.ndarray) else np.dtype(object)
    elif (dtype := values.dtype).kind in "fiub" and binary_values(values) == 2:
        return np.array([0, 1], dtype), values

    labels = categorise(values)
    classes = np.array(sorted(labels.used_levels()), dtype)
    codes = labels.codes_in(classes.tolist(), "y")
    # scikit-learn refuses fractions, and warns where y has so many classes that it may be numbers.
    if len(classes) > len(codes) / 2 or (dtype.kind == "f" and (classes % 1).any()):
        check_classification_targets(classes[codes])
    if len(classes) < 2:
        raise ValueError(
            "The fit needs samples of at least 2 classes, "
            f"but the data contains only one class: {abridged(classes.tolist())}"
        )
    return classes, codes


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


def with_constant(X: Any, rows: int, value: float) -> Any:
    constant = np.full(rows, float(value))
    if isinstance(X, tuple):
        return (constant, *X)
    return (sparse.hstack if sparse.issparse(X) else np.hstack)([constant[:, None], X])


def symmetric(params: np.ndarray, classes: int, intercept: bool) -> np.ndarray:
    """A row for every class. What the objective leaves free sums to 0, as in scikit-learn."""
    if len(params) < classes:
        params = np.vstack([np.zeros(params.shape[1]), params])
        return params - params.mean(axis=0)
    if intercept:
        params[:, 0] -= params[:, 0].mean()
    return params
