"""Imports run one way, in Python and in Cython."""

import re
from graphlib import TopologicalSorter
from itertools import combinations
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
IMPORT = re.compile(r"^ *from (_?fastopt[\w.]*) c?import (\([^)]*\)|.*)", re.M)
LAYERS = [
    [f"_fastopt.{name}" for name in ("kernels", "linalg", "optimize", "fitting", "glm")]
    + ["fastopt"],
    [f"fastopt.models.{name}" for name in ("families", "irls", "data", "solvers", "results")],
]


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts).removeprefix("src.").removesuffix(".__init__")


@pytest.fixture(scope="module")
def imports():
    """The modules that each one imports, inside functions too."""
    paths = [
        path
        for folder in ("fastopt", "src")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".pyx", ".pxd")
    ]
    graph = {module_of(path): set() for path in paths}
    for path in paths:
        for source, names in IMPORT.findall(path.read_text("utf-8")):
            for name in re.findall(r"\w+", re.sub(r" as \w+|#.*", "", names)):
                member = f"{source}.{name}"
                graph[module_of(path)].add(member if member in graph else source)
    return graph


def test_no_import_runs_in_a_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) >= len(imports) > 100


@pytest.mark.parametrize("layers", LAYERS)
def test_no_layer_imports_a_higher_one(imports, layers):
    upward = [
        (module, imported)
        for lower, higher in combinations(layers, 2)
        for module in imports
        for imported in imports[module]
        if f"{module}.".startswith(f"{lower}.") and f"{imported}.".startswith(f"{higher}.")
    ]
    assert not upward
