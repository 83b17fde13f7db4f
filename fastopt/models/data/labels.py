"""The response: which family it implies, and its labels as codes 0, 1, …"""

import re
from typing import Any

import numpy as np

from _fastopt.arrays import as_double
from _fastopt.glm.binary import binary_values
from fastopt.models.data.columns import Categories, abridged, bad_value, categorise

FAMILIES = (
    '"binomial", "multinomial", "poisson", "gamma", "gaussian", "inverse_gaussian", '
    "Tweedie(power) or NegativeBinomial(theta)"
)


def find_classes(y: Any, family: str | None) -> tuple[Any, list[Any] | None]:
    """y, as categories if it holds labels, and those labels in order, or else None.

    A binomial fit models the second label.
    """
    if not isinstance(y, Categories):
        if y.ndim == 2:
            if family not in (None, "binomial"):
                raise ValueError(f"y has two columns, but the {family} family takes one.")
            return y, None
        if family != "multinomial":
            if family is not None and family != "binomial":
                return y, None
            if y.dtype.kind == "b":
                return y, [False, True]
            if binary_values(numbers := as_double(y, "y")):
                return numbers, None
        if y.dtype.kind not in "fiub":
            raise TypeError(f"y must hold real numbers or labels, not {y.dtype}.")
        if not np.isfinite(y).all():
            row = int(np.isfinite(y).argmin())
            raise bad_value("y", row, y[row])
        if family == "binomial" and y.min() >= 0 and y.max() <= 1:
            return y, None
        labels = categorise(y)
        if family == "binomial" and len(labels.used_levels()) > 2:
            return y, None  # the fit names the first row outside [0, 1]
        y = labels
    classes = y.used_levels()
    if family in (None, "binomial", "multinomial") and y.codes.min() < 0:
        raise bad_value("y", int(y.codes.argmin()), np.nan)
    require_suitable(classes, family)
    fractions = any(isinstance(label, float) and not label.is_integer() for label in classes)
    if fractions and len(classes) > max(20, y.shape[0] / 2):
        raise ValueError(
            f"y has {len(classes)} distinct numbers in {y.shape[0]} rows, so it holds measurements "
            'and not classes. Choose a family such as "gaussian" or "gamma".'
        )
    return y, classes


def require_zero_or_one(y: np.ndarray) -> None:
    """Check further rows of a y that was taken for binomial because it had only 0 and 1."""
    if y.ndim == 1 and len(y) and not binary_values(y):
        row = int(((y != 0) & (y != 1)).argmax())
        if not np.isfinite(y[row]):
            raise bad_value("y", row, y[row])
        raise ValueError(
            f"y is {y[row]:g} in row {row}, and 0 or 1 in others, so choose a family: {FAMILIES}."
        )


def require_repeats(classes: int, cases: float) -> None:
    """Without a penalty, so many lone cases are almost surely separated, which is slow to prove."""
    if classes > max(50, cases / 2):
        raise ValueError(
            f"y has {classes} classes in {cases:g} rows, too many to estimate without a penalty. "
            'Merge rare classes or give l2. For measurements, choose a family such as "gaussian".'
        )


def require_suitable(classes: list[Any], family: str | None) -> None:
    if family not in (None, "binomial", "multinomial"):
        # Show first the cells that kept a column from being read as numbers.
        shown = sorted(classes, key=lambda label: bool(re.fullmatch(r"-?[0-9.]+", str(label))))
        raise TypeError(
            f"The {family} family needs numbers, but y holds text or categories: "
            f"{abridged(shown, 4)}."
        )
    found = f"y has {len(classes)} distinct value(s) ({abridged(classes, 4)})"
    if len(classes) < 2:
        raise ValueError(f"{found}, and a fit to labels needs at least two classes.")
    if len(classes) > 2 and family is None:
        raise ValueError(f"{found}, so choose a family: {FAMILIES}.")
    if len(classes) > 2 and family == "binomial":
        raise ValueError(f'{found}, but the binomial family takes two. Try family="multinomial".')


def encode_response(y: Any, weights: Any, classes: list[Any] | None) -> tuple[Any, Any]:
    """The response as numbers, and its weights."""
    if classes is None:
        return split_counts(y, weights) if y.ndim == 2 else (y, weights)
    if classes == [False, True] and not isinstance(y, Categories):
        return y, weights
    return categorise(y).codes_in(classes, "y"), weights


def split_counts(counts: np.ndarray, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """R's cbind(successes, failures), as proportions weighted by the trials."""
    if (counts < 0).any():
        row = int((counts < 0).any(axis=1).argmax())
        raise ValueError(f"y has a negative count of successes or failures in row {row}.")
    trials = counts.sum(axis=1, dtype=float)
    proportion = counts[:, 0] / np.where(trials == 0, 1, trials)
    return proportion, trials if weights is None else trials * weights
