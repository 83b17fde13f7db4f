"""What the estimators share: scikit-learn's rules for data and its warning, around our fit.

scikit-learn's validation takes longer than a small fit. Plain data skip it, as they are checked
while they are read. All else goes through it, and so gets its conversions and its messages.
"""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from _fastopt import errors
from _fastopt.arrays import as_double, as_real, require_finite
from _fastopt.glm.dense import DenseDesign
from fastopt.models.data.blocks import Blocks, plain_product
from fastopt.models.data.columns import Categories, abridged, read_column
from fastopt.models.data.encoders import shape_of
from fastopt.models.data.frames import as_matrix
from fastopt.models.data.local import Local
from fastopt.models.data.prepare import Arguments
from fastopt.models.data.rows import Rows
from fastopt.models.results.messages import ENDINGS
from fastopt.models.solving import solve
from fastopt.status import Status


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by filters for fastopt's warning and for scikit-learn's alike."""


def read_plain(X: Any) -> tuple[Any, list[str] | None, int]:
    """Numbers as an array, a CSR matrix or columns, or else None; names, if text; and the width."""
    names = None
    if type(X) in (list, np.memmap):
        with suppress(TypeError, ValueError):
            X = as_real(X, "X")
    if type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr"):
        plain = X.ndim == 2 and X.dtype.kind in "fiub"
    else:
        X, columns = as_matrix(X) or (X, [])
        kinds = set(map(type, columns))
        plain, names = kinds in ({str}, {int}), columns if str in kinds else None
    shape = shape_of(X) if plain else (0, 0)
    return None if 0 in shape else X, names, shape[1]


def read_training_features(model: Any, X: Any) -> Rows:
    """The model remembers the width of X and its names."""
    matrix, names, width = read_plain(X)
    if matrix is None:
        return Rows(validate_data(model, X, accept_sparse="csr", dtype=[float, np.float32]), {})
    model.n_features_in_ = width
    vars(model).pop("feature_names_in_", None)
    if names is not None:
        model.feature_names_in_ = np.array(names, object)
    return Rows(matrix, {}, names)


def read_plain_target(y: Any) -> Any:
    """A vector of numbers as an array, one of text as `Categories`, and any other as None."""
    array = np.asarray(y) if type(y) is list else y
    if type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in "fiub":
        return array
    if len(getattr(y, "shape", ())) != 1:
        return None
    values = read_column(y, "y")
    if isinstance(values, Categories):
        return values if set(map(type, values.levels)) == {str} else None
    # Numbers held as objects are not labels to scikit-learn.
    return values if values.dtype.kind in "fiub" and getattr(y.dtype, "kind", "") != "O" else None


def read_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    """The weights, which pair with the rows by position."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = as_double(sample_weight, "sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows.")
    require_finite(weights, "sample_weight")
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one must be non-zero.")
    return weights


def linear_predictors(model: Any, X: Any) -> np.ndarray:
    """X @ coef_.T + intercept_, with a line for each row of coef_."""
    matrix, names, width = read_plain(X)
    fitted = getattr(model, "feature_names_in_", None)
    same_names = names == (None if fitted is None else list(fitted))
    if matrix is None or not same_names or width != vars(model).get("n_features_in_"):
        check_is_fitted(model)
        matrix = validate_data(model, X, accept_sparse="csr", reset=False)
        width = matrix.shape[1]

    coef = model.coef_.toarray() if sparse.issparse(model.coef_) else np.atleast_2d(model.coef_)
    coef = as_double(coef, "coef_")
    columns: Any = Blocks([matrix]) if sparse.issparse(matrix) else matrix
    if (eta := plain_product(columns, coef)) is None:
        eta = DenseDesign(columns, False, (np.zeros(width), np.ones(width))).times(coef)
    eta += np.asarray(model.intercept_).reshape(-1, 1)
    try:
        require_finite(eta, "eta")
    except ValueError:
        check_array(X, accept_sparse=True, input_name="X", estimator=model)
    return eta


def source_of(X: Any, family: Any, intercept: bool, **vectors: Any) -> Local:
    given = {name: values for name, values in vectors.items() if values is not None}
    return Local(Arguments(X, given, None, None, "raise", family, None, intercept))


def train(model: Any, source: Local, **settings: Any) -> Any:
    """Fit without the statistics that an estimator does not show, and warn of a failure."""
    fit, _ = solve(
        source, False, model.verbose, maxiter=model.max_iter, inference=False, **settings
    )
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
