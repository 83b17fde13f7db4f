"""Families and links: their names, defaults and domains. The formulas are compiled."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm import family as compiled

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from _fastopt.glm.chunk import Chunk

__all__ = ["NegativeBinomial", "Tweedie"]

# Each link's λ in η = μ^λ, with 0 for the log and None for a link onto probabilities. All else
# that Python knows of a link follows from it. The order is that of kernels/links.pxd.
LINKS: dict[str, float | None] = {
    "logit": None,
    "probit": None,
    "cloglog": None,
    "log": 0,
    "identity": 1,
    "inverse": -1,
    "inverse_squared": -2,
    "sqrt": 0.5,
}

# As in kernels/deviances.pxd.
BINOMIAL, MULTINOMIAL, GAUSSIAN, POWER, NEGATIVE_BINOMIAL = range(5)

# Each name's default link, as in R, and the power of the mean in its variance.
NAMED: dict[str, tuple[str, float | None]] = {
    "binomial": ("logit", None),
    "multinomial": ("logit", None),
    "poisson": ("log", 1.0),
    "negative_binomial": ("log", None),
    "gamma": ("inverse", 2.0),
    "gaussian": ("identity", 0.0),
    "inverse_gaussian": ("inverse_squared", 3.0),
}


@dataclass(frozen=True)
class Tweedie:
    """The family whose variance is ``dispersion * mean**power``. Its default link is the log.

    Parameters
    ----------
    power : float
        0, or at least 1. Between 1 and 2 the response is positive or exactly zero, as insurance
        claims are. ``Tweedie(1)`` is R's ``quasipoisson``.

    Examples
    --------
    >>> import fastopt
    >>> fit = fastopt.glm([[0], [0], [1], [1]], [0, 2, 3, 5], fastopt.Tweedie(1.5))
    >>> fit.predict([[0], [1]]).round(6)
    array([1., 4.])
    """

    power: float

    def __post_init__(self) -> None:
        if not (self.power == 0 or 1 <= self.power < math.inf):
            raise ValueError(f"Tweedie's power must be 0 or at least 1, not {self.power!r}.")


@dataclass(frozen=True)
class NegativeBinomial:
    """The family of counts whose variance is ``mean + mean**2 / theta``, with the log link.

    Parameters
    ----------
    theta : float, optional
        Estimated by maximum likelihood when not given, as by R's ``glm.nb``. The estimate is
        infinite, and the fit Poisson's, when the counts are not overdispersed.

    Examples
    --------
    >>> import fastopt
    >>> fit = fastopt.glm([[0], [0], [1], [1]], [0, 4, 1, 11], fastopt.NegativeBinomial())
    >>> fit.predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    theta: float | None = None

    def __post_init__(self) -> None:
        if self.theta is not None and not self.theta > 0:
            raise ValueError(f"NegativeBinomial's theta must be positive, not {self.theta!r}.")


@dataclass(frozen=True)
class Family:
    """A distribution with its link. `resolve` makes one from what a user writes."""

    name: str
    link: str
    power: float | None = None
    theta: float | None = None
    classes: int = 0
    all_rows: bool = False  # whether the first class of a multinomial has a predictor too
    barrier: float = 0.0  # the weight of the log barrier that keeps means inside their domain
    code: tuple[Any, ...] = field(init=False, repr=False, compare=False)  # see kernels/facts.pxd

    def __post_init__(self) -> None:
        theta = math.inf if self.theta is None else self.theta
        power = 1.0 if self.power is None else self.power
        if self.name in ("binomial", "multinomial"):
            distribution = BINOMIAL if self.name == "binomial" else MULTINOMIAL
        elif theta < math.inf:
            distribution = NEGATIVE_BINOMIAL
        else:
            distribution = POWER if power else GAUSSIAN
        canonical = self.link == "logit" or (
            distribution in (GAUSSIAN, POWER) and self.exponent == 1 - power and not self.barrier
        )
        code = (
            distribution, list(LINKS).index(self.link), power, theta, self.barrier, self.classes,
            self.predictors, *self.responses[:2], canonical, self.is_linear, self.bounded,
        )  # fmt: skip
        object.__setattr__(self, "code", code)

    def to_state(self) -> dict[str, Any]:
        """Plain values for a pickle, from which `Family(**state)` makes this again."""
        return {name: value for name, value in vars(self).items() if name != "code"}

    @property
    def predictors(self) -> int:
        """The number of linear predictors in each row."""
        return self.classes - 1 + self.all_rows if self.classes else 1

    @property
    def fixed_dispersion(self) -> bool:
        """Whether the dispersion is 1 by definition."""
        return self.name in ("binomial", "multinomial", "poisson", "negative_binomial")

    @property
    def estimates_theta(self) -> bool:
        """Whether this is a negative binomial whose θ is still to be found."""
        return self.name == "negative_binomial" and self.theta is None

    @property
    def is_linear(self) -> bool:
        """Whether the deviance is quadratic in the coefficients."""
        return self.power == 0 and self.link == "identity"

    @property
    def exponent(self) -> float | None:
        """The link's entry in `LINKS`."""
        return LINKS[self.link]

    @property
    def responses(self) -> tuple[float, float, str]:
        """The least and the greatest y, and the same in words."""
        if self.classes:
            return 0, self.classes - 1, f"a class below {self.classes}"
        if self.name == "binomial":
            return 0, 1, "between 0 and 1"
        if self.power == 0:
            return -math.inf, math.inf, "finite"
        if (self.power or 1) >= 2:
            return math.ulp(0), math.inf, "positive"
        return 0, math.inf, "zero or positive"

    @property
    def bounded(self) -> bool:
        """Whether some predictors give an invalid mean."""
        if self.power == 0:
            return self.exponent not in (0, 1, -1)
        return self.exponent is not None if self.name == "binomial" else bool(self.exponent)

    @property
    def domain(self) -> tuple[float, float]:
        """The ends of the predictors whose mean is positive, or for a binomial a probability."""
        if not self.exponent:
            return -math.inf, 0 if self.bounded else math.inf
        if self.name != "binomial":
            return 0, math.inf
        return (0, 1) if self.exponent > 0 else (1, math.inf)

    @property
    def may_escape(self) -> bool:
        """Whether the link has a finite mean at an infinite predictor."""
        return (self.exponent or 0) <= 0

    def escapes(self, y: NDArray[np.float64]) -> NDArray[np.floating]:
        """Return ±1 for each y that the mean nears only as η → ±∞, and otherwise 0."""
        if self.exponent is None:
            return (y == 1) * 1.0 - (y == 0)
        return -1.0 * (y <= 0) if self.exponent == 0 else (y == 0) * float(self.exponent < 0)

    def with_all_rows(self) -> Family:
        """Return the multinomial in which every class has coefficients; others are unchanged."""
        return replace(self, all_rows=True) if self.classes else self

    def mean(self, eta: ArrayLike, overwrite: bool = False) -> NDArray[np.float64]:
        """Invert the link. A multinomial takes (n, K - 1) or (n, K) and gives (n, K)."""
        if not self.classes:
            return compiled.means(self.code, eta, overwrite)
        return compiled.means(self.code, np.asarray(eta).T, overwrite).T

    def row_terms(
        self, eta: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each row's score -∂(deviance / 2)/∂η and expected curvature, shaped as eta.

        A multinomial takes one row of eta for each predictor.
        """
        _, score, curvature = compiled.terms(self.code, np.atleast_2d(eta), y, weights, True)
        return score.reshape(np.shape(eta)), curvature.reshape(np.shape(eta))

    def complaint(self, chunk: Chunk) -> ValueError:
        """Return the error for a response that the family cannot produce, naming the row."""
        if self.classes and chunk.offset is not None:
            return ValueError("The multinomial family takes no offset.")
        (least, most, domain), y, advice = self.responses, chunk.y, ""
        wrong = (y < least) | (y > most) | (y % 1 != 0 if self.classes else False)
        if self.name == "binomial":
            advice = " For counts of successes, pass proportions with the trials as weights."
        row = int(wrong.argmax())
        return ValueError(
            f"y[{row}] is {y[row]:g}, but y must be {domain} in the {self.name} family.{advice}"
        )


def resolve(family: object, link: str | None = None, classes: int = 0) -> Family:
    """Return the `Family` for a name, `Tweedie` or `NegativeBinomial`, and a link's name."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, (str, Tweedie, NegativeBinomial)):
        raise TypeError(f"family must be {_choices()}, not {family!r}.")
    if link is not None and not isinstance(link, str):
        raise TypeError(f"link must be one of {', '.join(LINKS)}, not {link!r}.")
    return _resolve(family, link, classes)


@lru_cache(maxsize=256)
def _resolve(family: str | Tweedie | NegativeBinomial, link: str | None, classes: int) -> Family:
    if link is not None:
        link = _spelling(link)
        if link not in LINKS:
            raise ValueError(f"link must be one of {', '.join(LINKS)}, not {link!r}.")
    if isinstance(family, Tweedie):
        resolved = Family("tweedie", link or "log", power=float(family.power))
    elif isinstance(family, NegativeBinomial):
        theta = None if family.theta is None else float(family.theta)
        resolved = Family("negative_binomial", link or "log", theta=theta)
    elif (name := _spelling(family)) in NAMED:
        default, power = NAMED[name]
        classes = max(classes, 2) if name == "multinomial" else 0
        resolved = Family(name, link or default, power, classes=classes)
    else:
        raise ValueError(f"family must be {_choices()}, not {family!r}.")

    if resolved.name == "multinomial" and resolved.link != "logit":
        raise ValueError(f"The multinomial family has only the logit link, not {link!r}.")
    if resolved.exponent is None and resolved.name not in ("binomial", "multinomial"):
        raise ValueError(f"The {link} link is for the binomial family, not {resolved.name}.")
    return resolved


def _spelling(name: str) -> str:
    """Accept R's spellings too: "Gamma", "inverse.gaussian" and "1/mu^2"."""
    name = name.lower().replace(".", "_").replace("-", "_").replace(" ", "_")
    return "inverse_squared" if name == "1/mu^2" else name


def _choices() -> str:
    return ", ".join(map(repr, NAMED)) + ", Tweedie(power) or NegativeBinomial(theta=None)"
