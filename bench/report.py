"""The rows of a benchmark run, as a table, a chart and a page of the manual."""

import platform
import textwrap
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_info

import fastopt
from _fastopt.dispatch import ISA

MARK = "<!-- The rest of this page is generated. -->"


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
    def is_a_race(self) -> bool:
        """Whether the row sets a time against another library's, with a target."""
        return self.unit == "s" and (self.target or 0) >= 1 and self.peer != "the limit"

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio < self.target


def quantity(value: float, unit: str) -> str:
    if unit == "s":
        for size, name in ((1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * size:
                return f"{value / size:.3g} {name}"
    return f"{float(f'{value:.3g}'):g} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"


def markdown(grid: list[list[str]]) -> str:
    """A table under its header row, padded so that it also reads in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    lines = [grid[0], ["-" * width for width in widths], *grid[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def table(rows: list[Row]) -> str:
    grid = [["Job", "fastopt", "Against", "Theirs", "Ratio", "Target", ""]]
    for row in rows:
        target = "" if row.target is None else f"{row.target:.3g}×"
        ours, theirs = quantity(row.ours, row.unit), quantity(row.theirs, row.unit)
        ratio = times(row.ratio)
        grid.append([row.job, ours, row.peer, theirs, ratio, target, "**miss**" * row.missed])
    return markdown(grid)


def draw(rows: list[Row], path: Path) -> None:
    """One dot for each job timed beside a peer, in a strip for each area."""
    from matplotlib.figure import Figure

    timed = [row for row in rows if row.is_a_race]
    areas = list(dict.fromkeys(row.area for row in timed))
    figure = Figure(figsize=(9, 1.2 + 0.4 * len(areas)), layout="constrained")
    axes = figure.subplots()
    for missed, marker, label in ((False, "o", "meets its target"), (True, "X", "misses it")):
        chosen = [(i, row) for i, row in enumerate(timed) if row.missed == missed]
        heights = [areas.index(row.area) + 0.1 * (i % 5 - 2) for i, row in chosen]
        axes.scatter([row.ratio for _, row in chosen], heights, 18, marker=marker, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks([0.2, 0.5, 1, 2, 5, 10, 30, 100, 1000])
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(areas)), [textwrap.fill(area, 32) for area in areas])
    axes.set_xlabel("the fastest peer's time over fastopt's")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)


def rewrite_page(name: str, sections: list[str]) -> None:
    page = Path(__file__).parents[1] / "docs" / name
    written = page.read_text("utf-8").partition(MARK)[0]
    page.write_text(written + "\n\n".join([MARK, *sections]) + "\n", "utf-8")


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
