"""Fast, checked dense solves, minimisers and generalised linear models."""

from importlib import import_module
from typing import Any

from _fastopt.errors import ConvergenceWarning, NotPositiveDefiniteError, SingularMatrixError
from _fastopt.threads import get_num_threads, set_num_threads
from fastopt.config import show_config
from fastopt.status import Status

__all__ = [
    "ConvergenceWarning",
    "NotPositiveDefiniteError",
    "SingularMatrixError",
    "Status",
    "get_num_threads",
    "set_num_threads",
    "show_config",
]

_AREAS = (
    "linalg linalg.qr linalg.least_squares optimize roots native batch fitting "
    "models.families models models.many models.path"
)


def __getattr__(name: str) -> Any:
    for area in _AREAS.split():
        try:
            module = import_module(f"fastopt.{area}")
        except ModuleNotFoundError as error:
            if f"fastopt.{area}".startswith(str(error.name)):
                continue
            raise
        if name in getattr(module, "__all__", ()):
            globals()[name] = getattr(module, name)
            return globals()[name]
    raise AttributeError(f"module 'fastopt' has no attribute {name!r}")
