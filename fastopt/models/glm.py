"""`glm`: minimise deviance / 2 + l2 / 2 · |w|² + l1 · |w|₁ for data as users hold them."""

import sys
from collections import ChainMap
from typing import Any

from fastopt.chunks import is_dask
from fastopt.models.data.doubts import doubt_names
from fastopt.models.data.formulas import FormulaEncoder
from fastopt.models.data.frames import collected, is_frame
from fastopt.models.data.labels import require_repeats
from fastopt.models.data.local import Local
from fastopt.models.data.prepare import Arguments
from fastopt.models.data.remote import Remote
from fastopt.models.results.single import GLMResult, covariance_kind
from fastopt.models.solving import solve
from fastopt.status import Status, warn_unconverged

BUDGET_ENDINGS = (Status.MAX_ITERATIONS, Status.MAX_EVALUATIONS)


def glm(
    X: Any,
    y: Any = None,
    family: Any = None,
    link: str | None = None,
    *,
    data: Any = None,
    weights: Any = None,
    offset: Any = None,
    intercept: bool = True,
    l2: float = 0.0,
    l1: float = 0.0,
    firth: bool = False,
    cov: str = "model",
    groups: Any = None,
    missing: str = "raise",
    start: Any = None,
    method: str = "irls",
    tol: float | None = None,
    maxiter: int | None = None,
    options: dict[str, Any] | None = None,
    history: bool = False,
    progress: bool = False,
) -> GLMResult:
    """Fit a generalised linear model.

    The objective is ``deviance / 2 + l2 / 2 * |w|² + l1 * |w|₁``, summed over rows, with the
    intercept unpenalised. Weights, offsets, dispersion and AIC follow R.

    Parameters
    ----------
    X : array, sparse matrix, frame, Dask collection or str
        One row per case, without a column for the intercept. In a pandas or Polars frame, text
        and categorical columns get an indicator for each level after the first. A string is a
        formula, such as ``"low ~ age + C(race)"``, on the columns of `data`.
    y : array_like or str
        The response. A binomial one is proportions, any two labels, of which the second is
        modelled, or two columns of successes and failures.
    family : str, Tweedie or NegativeBinomial, optional
        "binomial", "multinomial", "poisson", "gamma", "gaussian" or "inverse_gaussian".
        It may be left out, for binomial, when y has at most two values.
    link : str, optional
        "logit", "probit", "cloglog", "log", "identity", "inverse", "inverse_squared" or "sqrt".
        The default is R's for the family.
    data : frame, optional
        The columns of a formula. `y`, `weights`, `offset` and `groups` may name a column of
        `data`, or else of X, where it is then not a predictor.
    weights : array_like or str, optional
        R's prior weights: for proportions, the numbers of trials.
    offset : array_like or str, optional
        A known part of the linear predictor, such as the logarithm of exposure.
    intercept : bool
        Whether to fit an intercept. A formula drops its own with ``0 +``.
    l2, l1 : float
        The ridge and lasso penalties. A lasso fit has no standard errors.
    firth : bool
        Whether to apply Firth's correction, which keeps estimates finite on separated data.
    cov : {"model", "HC0", "HC1", "HC2", "HC3"}
        The covariance behind `se`, `summary` and `conf_int`, as in R's sandwich package.
    groups : array_like or str, optional
        Cluster labels, which make that covariance cluster-robust.
    missing : {"raise", "drop"}
        What to do about rows with NaN or null.
    start : array_like, optional
        Starting values, laid out as `params`. None are needed.
    method : str
        "irls", or the name of one of `minimize`'s methods, which takes `options`.
    tol : float, optional
        Stop early at this accuracy. By default the fit runs to nearly full precision.
    maxiter : int, optional
        The most iterations to take.
    options : dict, optional
        As in `minimize`.
    history : bool
        Whether to record the coefficients and deviance of each iteration.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    GLMResult
        Check `success`. A fit that fails also emits a `ConvergenceWarning`.

    Examples
    --------
    >>> import fastopt
    >>> dose = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> cured = ["no", "no", "no", "yes", "no", "yes", "yes", "yes"]
    >>> fit = fastopt.glm(dose, cured)
    >>> fit.params.round(4)
    array([-1.0986,  2.1972])
    >>> fit.predict([0, 1]).round(4)
    array([0.25, 0.75])
    """
    kind = covariance_kind(cov, groups)
    source = open_source(X, y, family, link, data, weights, offset, groups, intercept, missing)
    if source.family.classes and not (l1 or l2 or firth):
        sample = source.data.sample
        require_repeats(source.family.classes, max(sample.count, sample.total))
    fit, iterates = solve(
        source, history, progress, l2=l2, l1=l1, method=method, options=options, firth=firth,
        start=start, tol=tol, maxiter=maxiter,
    )  # fmt: skip
    result = GLMResult(fit, source.coding, l1=l1, l2=l2, firth=firth, source=source)
    if kind != "model":
        result._choose_covariance(kind, groups)
    if isinstance(source, Remote):
        result.passes = source.passes
    if history:
        result.history = iterates
    if not result.success:
        budget = maxiter is not None or {"maxiter", "maxfun"} & set(options or ())
        if not (budget and result.status in BUDGET_ENDINGS):
            warn_unconverged(result.message)
    return result


def open_source(
    X: Any,
    y: Any,
    family: Any,
    link: str | None,
    data: Any,
    weights: Any,
    offset: Any,
    groups: Any,
    intercept: bool,
    missing: str,
) -> Local | Remote:
    """Read the data arguments. A formula sees the variables of this function's caller's caller."""
    given = {"y": y, "weights": weights, "offset": offset, "groups": groups}
    given = {name: values for name, values in given.items() if values is not None}
    formula = None
    if isinstance(X, str):
        frame = collected(given.pop("y", None) if data is None else data)
        if not is_frame(frame) or "y" in given:
            raise TypeError('A formula takes its columns from a frame: glm("y ~ x", data=frame).')
        user = sys._getframe(2)
        formula = FormulaEncoder(X, frame, ChainMap(dict(user.f_locals), user.f_globals))
        X, data = frame, None
    elif y is None:
        raise TypeError('Give the response, glm(X, y), or a formula, glm("y ~ x", data=frame).')
    if data is not None:
        if not any(isinstance(values, str) for values in given.values()):
            raise TypeError("data= serves a formula or names of columns, but neither was given.")
        data = collected(data)
    kind = Remote if any(map(is_dask, (X, data, *given.values()))) else Local
    source = kind(Arguments(collected(X), given, data, formula, missing, family, link, intercept))
    doubt_names(getattr(source.coding.encoder, "columns", ()))
    return source
