"""Run the benchmarks, and rewrite the figures of docs/performance.md and docs/timings.md.

python bench/run.py                    # everything, in about half an hour
python bench/run.py glm breadth/dense  # these areas; the others keep their rows in build/bench
"""

import argparse
import json
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from statistics import median

from report import Row, draw, markdown, rewrite_page, table, times

from _fastopt.dispatch import ISA

BENCH = Path(__file__).parent
ROWS = BENCH.parent / "build" / "bench"
AREAS = {
    path.relative_to(BENCH).with_stem(path.stem.removeprefix("test_")).as_posix()[:-3]: path
    for path in sorted(BENCH.rglob("test_*.py"))
}
# These set no target against another library, so a narrower instruction set has none either.
WIDEST_ONLY = ("breadth/", "interrupts", "never_slower", "scaling")
ENVIRONMENTS = {"default": {}, "avx2": {"FASTOPT_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}}


def measure(area: str, build: str) -> None:
    """Run one area in a process of its own, so that no other area's threads are about."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    path = ROWS / build / f"{area}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", AREAS[area], f"--rows={path}"]
    subprocess.run(command, env=environment | ENVIRONMENTS[build], check=True)


def load(build: str) -> dict[str, dict]:
    paths = {area: ROWS / build / f"{area}.json" for area in AREAS}
    return {area: json.loads(path.read_text()) for area, path in paths.items() if path.exists()}


def rows_of(runs: dict[str, dict]) -> list[Row]:
    """The sweeps follow the rows with targets of their own."""
    rows = [
        Row("Sweep: " * area.startswith("breadth/") + title, *rest)
        for area, run in runs.items()
        for title, *rest in run["rows"]
    ]
    return sorted(rows, key=lambda row: (row.area.startswith("Sweep"), row.area))


def by_area(rows: list[Row]) -> dict[str, list[Row]]:
    return {area: list(group) for area, group in groupby(rows, key=lambda row: row.area)}


def tally(rows: list[Row]) -> str:
    aimed = [row for row in rows if row.target is not None]
    return f"{sum(not row.missed for row in aimed)} of {len(aimed)}" if aimed else ""


def describe(machine: dict) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    pools = {
        f"{pool['internal_api']} {pool.get('architecture') or ''}".strip()
        + f" on {pool['num_threads']} threads"
        for pool in machine["pools"]
    }
    return (
        f"{machine['processor']}, {machine['threads']} threads, {machine['isa']}. "
        f"Python {machine['python']}, {versions}. Thread pools: {', '.join(sorted(pools))}."
    )


def summary(rows: list[Row], narrow: list[Row]) -> str:
    grid = [["Area", "Worst", "Median", "Best", "Targets met", "Under AVX2"]]
    for area, group in by_area(rows).items():
        ratios = [row.ratio for row in group if row.is_a_race]
        spread = [times(pick(ratios)) if ratios else "" for pick in (min, median, max)]
        if met := tally(group):
            grid.append([area, *spread, met, tally(by_area(narrow).get(area, []))])
    return markdown([*grid, ["All", "", "", "", tally(rows), tally(narrow)]])


def misses(rows: list[Row], narrow: list[Row]) -> str:
    missed = rows + [row._replace(job=f"AVX2: {row.job}") for row in narrow]
    missed = sorted((row for row in missed if row.missed), key=lambda row: row.ratio / row.target)
    return table(missed)


def publish(runs: dict[str, dict], rows: list[Row], narrow: list[Row]) -> None:
    draw(rows, BENCH.parent / "docs" / "figures" / "performance.png")
    chart = "![Each job's ratio to the fastest peer, by area](figures/performance.png)"
    results = ["## Results", describe(runs["glm"]["machine"]), chart, summary(rows, narrow)]
    rewrite_page("performance.md", [*results, "## Misses", misses(rows, narrow)])

    seeds = {run["seed"] for area, run in runs.items() if area.startswith("breadth/")}
    sections = [f"The sweeps ran with `--seed` {', '.join(map(str, sorted(seeds)))}."]
    for area, group in by_area(rows).items():
        if area.startswith("Sweep"):
            group.sort(key=lambda row: row.ratio)
        sections += [f"## {area}", table(group)]
    rewrite_page("timings.md", sections)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("areas", nargs="*", default=AREAS, help=", ".join(AREAS))
    builds = list(ENVIRONMENTS) if ISA == "avx512" else ["default"]
    parser.add_argument(
        "--builds", nargs="*", choices=builds, default=builds, help="with none, only report"
    )
    arguments = parser.parse_args()
    for build in arguments.builds:
        for area in arguments.areas:
            if build == "default" or not area.startswith(WIDEST_ONLY):
                measure(area, build)

    runs = load("default")
    rows = rows_of(runs)
    narrow = [row for row in rows_of(load("avx2")) if row.is_a_race]
    narrow = [row._replace(target=max(1, 0.75 * row.target)) for row in narrow]
    print(summary(rows, narrow), misses(rows, narrow), sep="\n\n")
    if len(runs) == len(AREAS):
        publish(runs, rows, narrow)
    else:
        print("The pages are left as they are until every area has rows.")


if __name__ == "__main__":
    main()
