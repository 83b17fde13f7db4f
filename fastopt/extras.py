"""Optional dependencies, imported when a call needs them."""

from importlib import import_module
from typing import Any

_EXTRA_OF = {
    "dask": "dask",
    "distributed": "dask",
    "formulaic": "formula",
    "matplotlib": "plot",
    "numba": "numba",
    "sklearn": "sklearn",
    "tqdm": "progress",
}


def require(module: str) -> Any:
    """Import a module of an optional package, or say what to install."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        distribution = "scikit-learn" if package == "sklearn" else package
        raise ImportError(
            f"This needs {distribution}, from fastopt's [{_EXTRA_OF[package]}] extra: "
            f"pip install {distribution}"
        ) from error
