"""Nonlinear least squares, curve fitting, and batches of small problems."""

from fastopt.batch import BatchResult
from fastopt.fitting.curves import curve_fit
from fastopt.fitting.fit import CurveFit
from fastopt.fitting.many import curve_fit_many, minimize_many
from fastopt.fitting.squares import least_squares
from fastopt.native import compiled

__all__ = [
    "BatchResult",
    "CurveFit",
    "compiled",
    "curve_fit",
    "curve_fit_many",
    "least_squares",
    "minimize_many",
]
