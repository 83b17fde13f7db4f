"""Minimisers of smooth functions, on one compiled driver."""

from fastopt.optimize.history import History
from fastopt.optimize.minimize import minimize
from fastopt.optimize.result import Result

__all__ = ["History", "Result", "minimize"]
