"""What a fit says about how it ended, and what to try next."""

from typing import Any

from fastopt.models.data.columns import abridged
from fastopt.status import Status

ENDINGS = {
    Status.MAX_ITERATIONS: (
        "Stopped at the limit of {nit} iterations, short of the optimum. "
        "Raise maxiter, or continue with start=result.params."
    ),
    Status.MAX_EVALUATIONS: (
        "Stopped at the limit on evaluations, short of the optimum. "
        'Raise options["maxfun"], or continue with start=result.params.'
    ),
    Status.STALLED: (
        "No step lowers the deviance after {nit} iterations, yet this is not the optimum. "
        "Look for nearly collinear columns or extreme values, or try another link or a small l2."
    ),
    Status.NOT_FINITE: (
        "The deviance, its derivatives or the coefficients overflow or underflow. Rescale X or y "
        "if they are huge or tiny, check the offset, or try another link or start."
    ),
    Status.UNBOUNDED: "The coefficients grow without limit. Try another link, or a penalty l2.",
    Status.STOPPED: "Stopped by the caller after {nit} iterations.",
}


def describe_ending(result: Any) -> str:
    """The message of a result."""
    if result.status == Status.CONVERGED:
        text = f"Converged in {result.nit} iteration{'s' * (result.nit != 1)}."
    elif result.status == Status.SEPARATED:
        remedy = (
            "a penalty l2" if result.family.name != "binomial" else "firth=True or a penalty l2"
        )
        text = (
            "No finite estimate exists, as the data are separated: the likelihood keeps rising as "
            f"the coefficients of {abridged(result.separated)} grow. Fit with {remedy}."
        )
    else:
        text = ENDINGS[result.status].format(nit=result.nit)
    if result.on_boundary:
        text += " A fitted mean lies on the edge of its domain, where standard errors do not apply."
    if result.aliased:
        text += f" Dropped as collinear with earlier columns: {abridged(result.aliased)}."
    return text
