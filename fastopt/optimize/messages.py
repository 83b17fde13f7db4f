"""What a result says about how its run ended."""

from _fastopt.optimize.state import Reason
from fastopt.status import Status

_OF_STATUS = {
    Status.CONVERGED: "Converged: the Newton step is negligible, and no point nearby is lower.",
    Status.MAX_ITERATIONS: (
        "The iterations ran out (maxiter). Pass this result as x0 to carry on, or try a method "
        "that uses more curvature: 'bfgs' or 'newton'."
    ),
    Status.MAX_EVALUATIONS: (
        "The evaluations ran out (maxfun). Pass this result as x0 to carry on, or raise maxfun."
    ),
    Status.STALLED: (
        "No step lowers f, although the gradient says that one should. The gradient may be wrong "
        "(try fastopt.check_gradient), or f may be noisy or not smooth here."
    ),
    Status.NOT_FINITE: "A compiled function raised an exception. Call it from Python to see which.",
    Status.UNBOUNDED: (
        "f seems to have no minimum: it kept falling, far beyond its starting scale. Check its "
        "sign, or give bounds."
    ),
    Status.STOPPED: "The callback raised StopIteration. Pass this result as x0 to carry on.",
}

_OF_REASON = {
    (Status.CONVERGED, Reason.GTOL): "Converged: the projected gradient is within gtol.",
    (Status.CONVERGED, Reason.FTOL): "Converged: the relative change in f is within ftol.",
    (Status.CONVERGED, Reason.XTOL): "Converged: the relative change in x is within xtol.",
    (Status.CONVERGED, Reason.ROUNDING): (
        "Converged: what is left of the gradient is at the level of rounding."
    ),
    (Status.CONVERGED, Reason.FAINT): (
        "Converged: nothing is left to gain in f. The minimum is flat, so x has fewer digits."
    ),
    (Status.UNBOUNDED, Reason.FAINT): (
        "f seems to have no minimum: it levels off along an asymptote, and x is only where its "
        "fall became too small to see. Give bounds, or add a penalty on the size of x."
    ),
    (Status.STALLED, Reason.WRONG_GRADIENT): (
        "f falls where the gradient says that it does not, so the gradient seems wrong. "
        "Try fastopt.check_gradient."
    ),
    (Status.STALLED, Reason.EDGE): (
        "f still falls, but it or its gradient is NaN or infinite just beyond x. If that is the "
        "edge of its domain, give bounds."
    ),
    (Status.STALLED, Reason.KINK): (
        "f has a kink at x, so its differences cannot tell whether x is a minimum. Smooth f, or "
        "use a method for functions that are not smooth."
    ),
    (Status.STALLED, Reason.LEVEL): (
        "f has the same value at every point tried, near x0 and far from it. If it underflows, "
        "start closer to the minimum, or minimise its logarithm."
    ),
    (Status.NOT_FINITE, Reason.BAD_START): (
        "f or its gradient is NaN or infinite at x0. Start inside the domain of f."
    ),
    (Status.NOT_FINITE, Reason.BAD_HESSIAN): (
        "The Hessian is NaN or infinite at x0. Check hess, or start elsewhere."
    ),
    (Status.NOT_FINITE, Reason.BAD_STEP): (
        "A step led to a point where f or its gradient is NaN or infinite. If you fixed the step, "
        "give a smaller one, or none."
    ),
}


def explain(status: Status, reason: Reason) -> str:
    return _OF_REASON.get((status, reason)) or _OF_STATUS[status]
