"""The rows of a benchmark run, as a table."""

import platform
from importlib.metadata import version
from typing import Any, NamedTuple

from threadpoolctl import threadpool_info

import fastopt
from _fastopt.dispatch import ISA


class Row(NamedTuple):
    area: str
    job: str
    target: float | None
    ours: float
    peer: str
    theirs: float
    unit: str

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def quantity(value: float, unit: str) -> str:
    if unit == "s":
        for size, name in ((1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * size:
                return f"{value / size:.3g} {name}"
    return f"{float(f'{value:.3g}'):g} {unit}"


def table(rows: list[Row]) -> str:
    """Markdown, padded so that it also reads in a terminal."""
    grid = [["Job", "fastopt", "Fastest peer", "Peer", "Ratio", "Target", ""]]
    for row in rows:
        target = "" if row.target is None else f"{row.target:.3g}×"
        ours, theirs = quantity(row.ours, row.unit), quantity(row.theirs, row.unit)
        ratio = f"{row.ratio:.2f}×" if row.ratio < 10 else f"{row.ratio:.0f}×"
        grid.append([row.job, ours, row.peer, theirs, ratio, target, "**miss**" * row.missed])
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in grid)


def describe_machine() -> dict[str, Any]:
    from cpuinfo import get_cpu_info

    return {
        "processor": get_cpu_info()["brand_raw"],
        "isa": ISA,
        "threads": fastopt.get_num_threads(),
        "python": platform.python_version(),
        "versions": {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "glum")},
        "pools": [{k: v for k, v in pool.items() if k != "filepath"} for pool in threadpool_info()],
    }
