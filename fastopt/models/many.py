"""Many GLMs of one shape at once: bootstraps, permutations, one model for each gene."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.arrays import as_double, as_real, require_finite
from _fastopt.glm.chunk import Chunk
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.many import fit_many
from fastopt.batch import BatchResult, run_batch, warn_failures
from fastopt.models.families import Family, NegativeBinomial, Tweedie, resolve
from fastopt.models.irls import core
from fastopt.models.solvers.shared import SharedDesign
from fastopt.status import Status

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

__all__ = ["GLMBatch", "glm_many"]


class GLMBatch(BatchResult):
    """The results of `glm_many`. The first axis of each array is the fit.

    Attributes
    ----------
    params, se : ndarray
        As from `glm`, the intercept first. They are NaN for a fit whose data are invalid.
    deviance, nit : ndarray
        Each fit's deviance and number of iterations.
    separated : ndarray of bool
        For each fit and column, whether the coefficient has no finite estimate.
    status, success : ndarray
        Each fit's `Status`, and whether it converged.
    classes : ndarray or None
        The labels of y, if it held any: the first is the baseline.
    """

    params: NDArray[np.float64]
    se: NDArray[np.float64]
    deviance: NDArray[np.float64]
    nit: NDArray[np.intp]
    separated: NDArray[np.bool_]
    classes: NDArray[Any] | None


def glm_many(
    X: ArrayLike,
    y: ArrayLike,
    family: str | Tweedie | NegativeBinomial | None = None,
    link: str | None = None,
    *,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    l2: float = 0.0,
    firth: bool = False,
    tol: float | None = None,
    maxiter: int | None = None,
    progress: bool = False,
) -> GLMBatch:
    """Fit many generalised linear models of one shape, on all threads.

    Each fit is the one that `glm` gives, with its own status: one that is separated, or whose
    data hold NaN, does not affect the others. One `ConvergenceWarning` counts the failures.

    Parameters
    ----------
    X : array_like, shape (n, p) or (batch, n, p)
        The design, shared or one for each fit.
    y, weights, offset : array_like, shape (n,) or (batch, n)
        Likewise. For a bootstrap, pass each resample's counts as its weights.
    family, link, intercept, l2, firth, tol, maxiter
        As in `glm`.
    progress : bool
        Show a progress bar.

    Returns
    -------
    GLMBatch
        With `params`, `se`, `deviance`, `success` and `status` for each fit.

    Examples
    --------
    >>> x = [[0], [0], [1], [1]]
    >>> fits = fastopt.glm_many(x, [[1, 3, 3, 5], [2, 4, 8, 10]], "poisson")
    >>> np.exp(fits.params).round(6)
    array([[2., 2.],
           [3., 3.]])
    """
    core.check_settings(l2, tol, maxiter)
    y, classes, resolved = _response(y, family, link)
    arrays = _batched(X, y=y, weights=weights, offset=offset)
    count, rows, columns = arrays[0].shape
    shape: tuple[int, ...] = (count, columns + intercept)
    if resolved.classes:
        shape = (count, resolved.classes - (not l2), columns + intercept)
    fits = GLMBatch(
        np.zeros(count, np.intc),
        params=np.full(shape, np.nan),
        se=np.full(shape, np.nan),
        deviance=np.full(count, np.nan),
        nit=np.full(count, -1, np.intp),
        separated=np.zeros((count, shape[-1]), bool),
        classes=classes,
    )
    errors = []
    shared = None if firth or maxiter == 0 else _shared_design(arrays, resolved, intercept, l2)

    def fit_alone(index: int) -> None:
        own: list[Any] = [None if array is None else array[index] for array in arrays]
        try:
            chunk = Chunk(DenseDesign(own[0], intercept), *own[1:])
            fit = core.fit(chunk, resolved, l2, firth, tol=tol, maxiter=maxiter)
        except ValueError as error:
            fits.status[index], fits.nit[index] = Status.NOT_FINITE, 0
            if all(array is None or np.isfinite(array).all() for array in own):
                errors.append(error)
            return
        fits.params[index], fits.deviance[index] = fit.params, fit.deviance
        fits.se[index] = math.nan if fit.se is None else fit.se
        fits.status[index], fits.nit[index] = fit.status, fit.nit
        fits.separated[index, fit.separated] = True

    def fit_slice(start: int, stop: int) -> None:
        if shared is not None:
            _fit_together(shared, arrays[1], arrays[3], fits, start, stop)
        elif start < stop and not firth and _is_plain(resolved, l2, rows, columns):
            results = fits.params, fits.se, fits.deviance, fits.nit
            fit_many(arrays, resolved, intercept, l2, tol, maxiter, results, start, stop)
        part = slice(start, stop)
        doubtful = _nears_limits(fits.params[part], fits.se[part], fits.deviance[part])
        for index in start + np.flatnonzero((fits.nit[part] < 0) | doubtful):
            fit_alone(int(index))

    run_batch(fit_slice, count, progress)
    if errors and len(errors) == count:
        raise errors[0]
    fits.success = fits.status == Status.CONVERGED
    warn_failures(fits, () if maxiter is None else (Status.MAX_ITERATIONS,))
    return fits


def _is_plain(family: Family, l2: float, rows: int, columns: int) -> bool:
    """Whether the loop alone makes the whole fit, and one fit is too small to use the threads."""
    if family.estimates_theta or (family.classes and l2):
        return False
    small = rows * ((columns + 20) * family.predictors) ** 2 < 1e9
    return small and (not family.bounded or family.power == 2)


def _shared_design(
    arrays: list[Any], family: Family, intercept: bool, l2: float
) -> SharedDesign | None:
    """The design, if its one factor can serve every fit and they are enough to repay a copy."""
    X, _, weights, _ = arrays
    differ = X.strides[0] or (weights is not None and weights.strides[0])
    if differ or not family.is_linear or not 0 < X.shape[2] < len(X):
        return None
    shared = SharedDesign(X[0], None if weights is None else weights[0], family, intercept, l2)
    return shared if shared.blank.status == Status.CONVERGED else None


def _fit_together(
    shared: SharedDesign, y: Any, offset: Any, fits: GLMBatch, start: int, stop: int
) -> None:
    """Fit items in parts that stay in cache, and leave `nit` at -1 for those that need more."""
    step = max(192, 2**16 // y.shape[1])
    with np.errstate(all="ignore"):
        for first in range(start, stop, step):
            part = slice(first, min(first + step, stop))
            params, se, deviance = shared.fit(y[part] if offset is None else y[part] - offset[part])
            done = np.isfinite(deviance)
            places = first + np.flatnonzero(done)
            fits.params[places], fits.se[places] = params[done], se[done]
            fits.deviance[places], fits.nit[places] = deviance[done], 1


def _nears_limits(params: Any, se: Any, deviance: Any) -> Any:
    """Mark the fits whose numbers may have overflowed or underflowed, for `core.fit` to judge."""
    sizes = abs(params) + se
    extreme = (sizes == math.inf) | (sizes < 1e-300)
    return extreme.any(axis=tuple(range(1, sizes.ndim))) | (deviance < 1e-290)


def _response(y: ArrayLike, family: Any, link: str | None) -> tuple[Any, Any, Family]:
    """Return y as numbers, its labels if it had any, and the family."""
    resolved = resolve("binomial" if family is None else family, link)
    if resolved.name not in ("binomial", "multinomial"):
        return y, None, resolved
    values = np.asanyarray(y)
    if values.dtype.kind == "c" or type(values) is not np.ndarray:
        values = as_real(values, "y")  # which refuses complex and masked entries
    numeric = values.dtype.kind in "biuf"
    if numeric and not resolved.classes:
        labelled = (values < 0) | (values > 1) if family else (values != 0) & (values != 1)
        if not np.isfinite(values[labelled]).any():
            return y, None, resolved

    known = np.isfinite(values) if numeric else (values == values) & (values != np.array(None))
    classes = np.unique(values[known])
    if len(classes) != 2 and not resolved.classes:
        if family is None:
            raise ValueError('y does not have two values, so name its family, such as "poisson".')
        return y, None, resolved
    codes = np.full(values.shape, np.nan)
    for code, label in enumerate(classes):
        codes[values == label] = code
    return codes, classes, resolve(resolved.name, link, len(classes))


def _batched(X: ArrayLike, **vectors: ArrayLike | None) -> list[Any]:
    """Return X and the vectors with one batch axis, which those that are shared repeat along."""
    x = as_real(X, "X")
    if x.ndim not in (2, 3) or not x.shape[-2]:
        raise ValueError(f"X must have shape (n, p) or (batch, n, p) with n > 0, not {x.shape}.")
    rows = x.shape[-2]
    arrays: list[Any] = [x]
    counts = {"X": len(x)} if x.ndim == 3 else {}
    if x.ndim == 2:
        require_finite(x, "X")
    for name, values in vectors.items():
        array = None if values is None else as_double(values, name)
        arrays.append(array)
        if array is None:
            continue
        if array.ndim not in (1, 2) or array.shape[-1] != rows:
            raise ValueError(
                f"{name} must have shape ({rows},) or (batch, {rows}), not {array.shape}."
            )
        if array.ndim == 2:
            counts[name] = len(array)
        else:
            require_finite(array, name)

    lengths = set(counts.values()) - {1} or {1}
    if len(lengths) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"The batch axes must have one length, but {listed}.")
    count = lengths.pop()
    shapes = [(count, *x.shape[-2:])] + [(count, rows)] * len(vectors)
    return [a if a is None else np.broadcast_to(a, s) for a, s in zip(arrays, shapes, strict=True)]
