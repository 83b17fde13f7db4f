"""A result's `hess_inv`, rebuilt from what its run saved."""

from typing import Any

from fastopt.optimize.models import BFGS, LBFGS, Model, invert


def inverse_hessian(run: dict[str, Any]) -> Any:
    """Return the inverse of the Hessian model that a run of `minimize` saved, if it had one."""
    n, method, options, saved = run["n"], run["method"], run["options"], run["saved"]["method"]
    if method == "newton":
        return invert(saved["hessian"]) if "hessian" in saved else None
    if "inverse" in saved:
        return saved["inverse"].copy()

    scale = options.get("init_scale") or "auto"
    model: Model
    if method in ("bfgs", "sr1"):
        model = BFGS(n, form=options.get("form", "inverse"), init_scale=scale)
    elif method in ("lbfgs", "secant"):
        model = LBFGS(n, memory=max(len(saved["order"]), 1), init_scale=scale)
    else:
        return None
    model._core.load(saved)
    if method != "lbfgs" or not isinstance(model, LBFGS):
        return model._inverse()
    from fastopt.optimize.inverse_operator import InverseHessian

    return InverseHessian(model)
