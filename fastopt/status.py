"""Why an iteration ended, for the whole library."""

import sys
import warnings
from enum import IntEnum

from _fastopt.errors import ConvergenceWarning


class Status(IntEnum):
    """Why an iteration ended. Only `CONVERGED` is a success."""

    __module__ = "fastopt"

    CONVERGED = 0
    """The answer passed the stopping test."""
    MAX_ITERATIONS = 1
    """The iterations ran out."""
    MAX_EVALUATIONS = 2
    """The calls of the function ran out."""
    STALLED = 3
    """No step makes progress, yet the point is not an answer."""
    NOT_FINITE = 4
    """The function or the data gave NaN or infinity where a value was needed."""
    UNBOUNDED = 5
    """The function falls without limit."""
    SEPARATED = 6
    """The likelihood has no finite maximum."""
    STOPPED = 7
    """The caller's callback ended the run."""


def warn_unconverged(message: str) -> None:
    warn_caller(message, ConvergenceWarning)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Emit a warning that points at the line that called into fastopt."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastopt."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
