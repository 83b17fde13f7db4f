"""What the end of a least squares run means, and what to try next."""

from _fastopt.fitting.fitter import Fitter
from _fastopt.optimize.state import Reason
from fastopt.native import RAISED
from fastopt.status import Status

BY_REASON = {
    Reason.GTOL: "The largest entry of the gradient is within gtol.",
    Reason.FTOL: "The relative change in the cost is within ftol.",
    Reason.XTOL: "The relative change in x is within xtol.",
    Reason.ROUNDING: "The cost cannot be lowered by more than its rounding error.",
    Reason.BAD_START: (
        "The residuals, their sum of squares or their Jacobian are not finite at the start. "
        "Start where the model is defined."
    ),
    Reason.WRONG_GRADIENT: (
        "No step lowers the cost, although the Jacobian says that one should. "
        "Check jac against differences, or try another start."
    ),
    Reason.FAINT: (
        "Parameters are heading for infinity while their effects cancel, so the cost seems to have "
        "no minimum. The data want a limiting case of the model: fit that, or give bounds."
    ),
    Reason.EDGE: "The residuals are not finite just beyond x. Give bounds that exclude that.",
}
BY_STATUS = {
    Status.CONVERGED: "The remaining step is negligible beside the parameters and their errors.",
    Status.MAX_ITERATIONS: (
        "The iterations ran out, perhaps because a parameter is heading for infinity. "
        "Try a closer start, bounds or a simpler model, or allow more with max_nfev."
    ),
    Status.MAX_EVALUATIONS: "The number of calls reached max_nfev. Raise it, or start closer.",
    Status.STALLED: (
        "No step lowers the cost, yet this is not a minimum: the model is flat in a parameter "
        "here, or is not smooth. Try a closer start, or bounds."
    ),
    Status.STOPPED: "The callback raised StopIteration.",
    Status.NOT_FINITE: "The Jacobian is not finite. Give bounds that keep the model defined.",
}


def explain(fitter: Fitter, status: Status) -> str:
    if fitter.raised:
        return RAISED
    if status in (Status.MAX_EVALUATIONS, Status.STOPPED):
        return BY_STATUS[status]
    return BY_REASON.get(fitter.driver.state.reason) or BY_STATUS[status]
