from typing import Any

from numpy.typing import NDArray

from _fastopt.linalg.pivoted import Systems

def part_of(systems: Systems, name: str) -> NDArray[Any]: ...
