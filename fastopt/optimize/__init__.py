"""Minimisers of smooth functions, on one compiled driver."""

from fastopt.optimize.derivatives import check_gradient, gradient, hessian
from fastopt.optimize.history import History
from fastopt.optimize.minimize import minimize
from fastopt.optimize.models import BFGS, LBFGS, SR1
from fastopt.optimize.result import Result
from fastopt.optimize.scipy_adapter import scipy_method

__all__ = [
    "BFGS",
    "LBFGS",
    "SR1",
    "History",
    "Result",
    "check_gradient",
    "gradient",
    "hessian",
    "minimize",
    "scipy_method",
]
