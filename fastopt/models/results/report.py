"""A fit as a table and as a plot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.tables import Table

# More labels than this cannot be read, so the plot keeps the largest coefficients.
MOST_PLOTTED = 60


def summary(result: Any, level: float) -> Table:
    statistic = "z" if result.family.fixed_dispersion else "t"
    tail = 50 * (1 - level)
    header = ["", "estimate", "std. error", statistic, "p", f"{tail:.4g}%", f"{100 - tail:.4g}%"]
    labels = [
        f"{row}: {name}" if row else name for row in row_labels(result) for name in result.names
    ]
    columns = result.params.flat, result.se.flat, result.pvalues.flat
    rows = [
        [label, *cells(estimate, se, p, interval)]
        for label, estimate, se, p, interval in zip(
            labels, *columns, result.conf_int(level).reshape(-1, 2), strict=True
        )
    ]
    width = len(header) if np.isfinite(result.se).any() else 2
    return Table(
        title(result),
        header[:width],
        [row[:width] for row in rows],
        facts=list(facts(result)),
        notes=list(notes(result)),
    )


def cells(estimate: float, se: float, p: float, interval: np.ndarray) -> list[str]:
    if np.isnan(se):
        return ["aliased" if np.isnan(estimate) else f"{estimate:#.5g}", *[""] * 5]
    statistic = f"{estimate / se:.2f}" if se else ""
    p_text = "<1e-16" if p < 1e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}"
    return [f"{estimate:#.5g}", f"{se:#.4g}", statistic, p_text, *(f"{e:#.4g}" for e in interval)]


def row_labels(result: Any) -> list[str]:
    """The class that each row of a multinomial's coefficients belongs to."""
    if result.params.ndim == 1:
        return [""]
    return [str(label) for label in result.classes[-len(result.params) :]]


def title(result: Any) -> str:
    family = result.family
    name = family.name.replace("_", " ").replace("gaussian", "Gaussian")
    if family.name == "tweedie":
        name += f" (power {family.power:g})"
    if family.theta is not None:
        name += f" (theta {family.theta:.5g})"
    return f"{name[0].upper()}{name[1:]} GLM, {family.link.replace('_', ' ')} link"


def facts(result: Any) -> Iterator[str]:
    if formula := getattr(result._coding.encoder, "text", None):
        yield f"Formula: {formula}"
    if result.classes and result.params.ndim == 1:
        yield f"Models the probability of {result.classes[1]!r}, against {result.classes[0]!r}"
    elif result.classes and len(result.params) < len(result.classes):
        yield f"Models the log odds of each class against {result.classes[0]!r}"
    dropped = f" ({result.dropped:,} dropped for missing values)" if result.dropped else ""
    yield f"Rows: {result.nobs:,}{dropped}, residual degrees of freedom: {result.df_resid:,}"
    aic = "" if np.isnan(result.aic) else f", AIC: {result.aic:.7g}"
    yield f"Deviance: {result.deviance:.7g}, null deviance: {result.null_deviance:.7g}{aic}"
    if not result.family.fixed_dispersion:
        yield f"Dispersion: {result.dispersion:.5g}"
    penalties = [f"{k} = {v:g}" for k, v in {"l1": result.l1, "l2": result.l2}.items() if v]
    if penalties or result.firth:
        yield "Penalty: " + ", ".join(penalties + ["Firth's"] * result.firth)


def notes(result: Any) -> Iterator[str]:
    if result.clusters is not None:
        yield f"Standard errors: {result.cov_type}, clustered in {result.clusters:,} groups."
    elif result.cov_type != "model":
        yield f"Standard errors: robust ({result.cov_type})."
    if result.l1:
        yield "A lasso fit has no standard errors."
    elif result.l2 and np.isfinite(result.se).any():
        yield "Tests and intervals make no allowance for the bias of the penalty."
    yield result.message if result.success else f"{result.status.name}: {result.message}"


def plot(result: Any, level: float, ax: Any) -> Any:
    params = np.atleast_2d(result.params)
    intervals = result.conf_int(level).reshape(*params.shape, 2)
    shown = np.arange(int(result._coding.intercept and params.shape[1] > 1), params.shape[1])
    heading = title(result) if result.success else f"{title(result)}: {result.status.name}"
    if len(shown) > MOST_PLOTTED:
        heading += f"\nthe {MOST_PLOTTED} largest of {len(shown):,} coefficients"
        size = np.nan_to_num(abs(params[:, shown])).max(axis=0)
        shown = np.sort(shown[size.argsort()[-MOST_PLOTTED:]])
    if ax is None:
        height = 1.4 + len(shown) * (0.18 + 0.08 * len(params))
        _, ax = require("matplotlib.pyplot").subplots(figsize=(6.4, height), layout="constrained")

    places = np.arange(len(shown))
    for k, label in enumerate(row_labels(result)):
        shift = 0.55 * ((k + 0.5) / len(params) - 0.5)
        (dots,) = ax.plot(params[k, shown], places + shift, "o", markersize=5, label=label)
        ax.hlines(places + shift, *intervals[k, shown].T, color=dots.get_color())
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    names = [result.names[j] for j in shown]
    labels = [f"{name} (aliased)" if name in result.aliased else name for name in names]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    has_intervals = np.isfinite(intervals).any()
    ax.set_xlabel(
        f"coefficient, with {100 * level:g}% interval" if has_intervals else "coefficient"
    )
    ax.set_title(heading)
    if result.params.ndim == 2:
        for text in ax.legend(loc="center left", bbox_to_anchor=(1, 0.5)).get_texts():
            text.set_parse_math(False)
    return ax
