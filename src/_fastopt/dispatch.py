"""Choose an instruction set, and import `_fastopt.kernels.*` from its build in `_fastopt/isa/`."""

import os
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_file_location

from _fastopt.processor import instruction_sets

AVAILABLE = instruction_sets()
ISA = os.environ.get("FASTOPT_ISA", "").lower() or AVAILABLE[-1]
if ISA not in AVAILABLE:
    raise ImportError(
        f"FASTOPT_ISA is {ISA!r}, but this processor and build offer only {', '.join(AVAILABLE)}."
    )


class KernelFinder:
    """An import hook, so that a plain `cimport` of a kernel binds to the chosen build."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if package != "_fastopt.kernels":
            return None
        build = find_spec(f"_fastopt.isa.{ISA}.{module}")
        return build and spec_from_file_location(name, build.origin)
