"""What the estimators' `fit` methods share: scikit-learn's checks, the fit, and its warning."""

import warnings
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from _fastopt import errors
from fastopt.models.data.columns import abridged, categorise
from fastopt.models.data.frames import as_matrix, numeric_columns
from fastopt.models.data.local import Local
from fastopt.models.monitor import Monitor
from fastopt.models.results.messages import ENDINGS
from fastopt.models.solvers import choice
from fastopt.status import Status

SIMPLE_TYPES = {str, int, float, bool, type(None), np.float64}
_valid: set[Any] = set()


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by filters for fastopt's warning and for scikit-learn's alike."""


def validate_parameters(model: Any) -> None:
    """scikit-learn's check costs more than a small fit, so each set of values is checked once."""
    values = tuple(map(vars(model).get, model._parameter_constraints))
    types = tuple(map(type, values))
    key = (type(model), values, types) if SIMPLE_TYPES.issuperset(types) else None
    if key not in _valid:
        model._validate_params()
        if key is not None and len(_valid) < 1000:
            _valid.add(key)


def read_training_data(
    model: Any, X: Any, y: Any, sample_weight: Any, **checks: Any
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """scikit-learn's validation. Plain numbers skip it, as the fit checks them as it reads them."""
    if hasattr(type(y), "to_numpy"):
        y = y.to_numpy()
    array = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu"
    matrix, names = (X, None) if array else as_matrix(X) or (X, numeric_columns(X))
    plain_x = array or (names is not None and set(map(type, names)) == {str})
    plain_y = type(y) is np.ndarray and y.dtype.kind in "fiub"
    if plain_x and plain_y and y.shape == matrix.shape[:1] and 0 not in matrix.shape:
        X = matrix
        model.n_features_in_ = X.shape[1]
        vars(model).pop("feature_names_in_", None)
        if names is not None:
            model.feature_names_in_ = np.array(names, object)
    else:
        X, y = validate_data(model, X, y, accept_sparse=True, dtype=[float, np.float32], **checks)
    if sample_weight is not None:
        sample_weight = _check_sample_weight(sample_weight, X, dtype=float)
    return X, y, sample_weight


def read_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each row's position among them."""
    if y.dtype.kind in "fiub":
        ones = y == 1
        if 0 < np.count_nonzero(ones) == len(y) - np.count_nonzero(y == 0) < len(y):
            return np.array([0, 1], y.dtype), ones
    if y.dtype.kind not in "iubU":
        check_classification_targets(y)
    labels = categorise(y)
    classes = np.array(labels.levels, y.dtype)
    if len(classes) < 2:
        raise ValueError(
            "The fit needs samples of at least 2 classes, "
            f"but the data contains only one class: {classes[0]!r}"
        )
    return classes, labels.codes


def source_of(X: Any, family: Any, intercept: bool, **vectors: Any) -> Local:
    given = {name: values for name, values in vectors.items() if values is not None}
    return Local(X, given, None, None, "raise", family, None, intercept)


def solve(model: Any, source: Local, l1: float, l2: float, start: Any, tol: Any = None) -> Any:
    """Fit without the statistics that an estimator does not show, and warn of a failure."""
    monitor = Monitor(progress=True) if model.verbose else None
    try:
        fit = choice.fit(
            source.data,
            source.family,
            source.matrix,
            l2=l2,
            l1=l1,
            start=start,
            tol=tol,
            maxiter=model.max_iter,
            callback=monitor,
            inference=False,
        )
    except ValueError as error:
        raise source.explain(error) from None
    finally:
        if monitor is not None:
            monitor.close()
    if fit.status == Status.SEPARATED:
        names = abridged([source.coding.names[j] for j in fit.separated])
        message = f"The data are separated: there is no finite estimate for {names}."
    elif fit.status == Status.MAX_ITERATIONS:
        message = f"The fit did not converge in max_iter={model.max_iter} iterations."
    elif fit.status != Status.CONVERGED:
        message = ENDINGS[Status(fit.status)].format(nit=fit.nit)
    else:
        return fit
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return fit


def without_nan(fit: Any) -> np.ndarray:
    """The coefficients, with 0 for an aliased column."""
    return np.nan_to_num(fit.params) if fit.aliased else fit.params
