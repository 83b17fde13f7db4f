"""Fast, checked dense solves, minimisers and generalised linear models."""

from importlib import import_module
from typing import Any

# Now, not at first use, so that a bad FASTOPT_ISA is reported and threadpoolctl finds OpenMP.
import _fastopt.threads  # noqa: F401

# Each area loads when one of its names is first used, which keeps the import quick.
# __init__.pyi shows the same names to type checkers and editors.
_NAMES = {
    "_fastopt.errors": "ConvergenceWarning NotPositiveDefiniteError SingularMatrixError",
    "_fastopt.threads": "get_num_threads set_num_threads",
    "fastopt.config": "show_config",
    "fastopt.status": "Status",
    "fastopt.linalg": "Cholesky Diagonal Factor LDL LU Orthogonal Permutation Product "
    "Triangular inv solve solve_triangular",
    "fastopt.linalg.qr": "QR",
    "fastopt.linalg.least_squares": "LstsqResult lstsq",
    "fastopt.optimize": "BFGS History LBFGS Result SR1 check_gradient "
    "gradient hessian minimize scipy_method",
    "fastopt.roots": "find_root",
    "fastopt.fitting": "BatchResult CurveFit compiled curve_fit "
    "curve_fit_many least_squares minimize_many",
    "fastopt.models.glm": "glm",
    "fastopt.models.results.single": "GLMResult",
    "fastopt.models.families": "NegativeBinomial Tweedie",
    "fastopt.models.many": "GLMBatch glm_many",
    "fastopt.models.path": "GLMPath glm_path",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fastopt")
    if name == "estimators":
        return import_module("fastopt.estimators")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fastopt' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
