"""Run the benchmarks, print the ratios, and rewrite the figures of docs/performance.md.

python bench/run.py              # every area, about fifteen minutes
python bench/run.py linalg glm   # these areas; the others keep their last rows in build/bench
python bench/run.py --avx2       # the same under AVX2, against OpenBLAS's Haswell kernels
"""

import argparse
import json
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from statistics import median

from report import Row, draw, rewrite_page, table

BENCH = Path(__file__).parent
ROWS = BENCH.parent / "build" / "bench"
AREAS = sorted(path.stem.removeprefix("test_") for path in BENCH.glob("test_*.py"))


def measure(area: str, avx2: bool) -> None:
    """Run one area in a process of its own, so that no other area's threads are about."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    if avx2:
        environment |= {"FASTOPT_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
    path = ROWS / ("avx2" if avx2 else "default") / f"{area}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", BENCH / f"test_{area}.py", f"--rows={path}"]
    subprocess.run(command, env=environment, check=True)


def load(folder: str) -> list[dict]:
    return [json.loads(path.read_text()) for path in sorted((ROWS / folder).glob("*.json"))]


def rows_of(runs: list[dict]) -> list[Row]:
    return sorted((Row(*row) for run in runs for row in run["rows"]), key=lambda row: row.area)


def tally(rows: list[Row]) -> str:
    aimed = [row for row in rows if row.target is not None]
    return f"{sum(not row.missed for row in aimed)} of {len(aimed)} targets are met."


def machine_section(machine: dict) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    pools = {
        f"{pool['internal_api']} {pool.get('architecture') or ''}".strip()
        + f" on {pool['num_threads']} threads"
        for pool in machine["pools"]
    }
    return (
        f"## Machine\n\n{machine['processor']}, {machine['threads']} threads, {machine['isa']}. "
        f"Python {machine['python']}, {versions}. Thread pools: {', '.join(sorted(pools))}."
    )


def avx2_section(rows: list[Row]) -> str:
    eased = [row._replace(target=max(1, 0.75 * row.target)) for row in rows if row.is_a_race]
    areas = "; ".join(dict.fromkeys(row.area for row in eased))
    return (
        "## Under AVX2\n\nWith `FASTOPT_ISA=avx2`, against OpenBLAS's Haswell kernels, each target "
        f"is three quarters of the one above, and at least 1×. Areas measured: {areas}. "
        f"{tally(eased)} The median ratio is {median(row.ratio for row in eased):.1f}×. "
        "The misses:\n\n" + table([row for row in eased if row.missed])
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("areas", nargs="*", default=AREAS, help=", ".join(AREAS))
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--no-run", action="store_true", help="only report the last rows")
    arguments = parser.parse_args()
    for area in () if arguments.no_run else arguments.areas:
        measure(area, arguments.avx2)

    runs = load("default")
    rows = rows_of(runs)
    print(table(rows), tally(rows), sep="\n")
    if len(runs) < len(AREAS):
        print("The page is left as it is until every area has rows.")
        return
    draw(rows, BENCH.parent / "docs" / "figures" / "performance.png")
    sections = [machine_section(runs[0]["machine"]), tally(rows)]
    sections.append("![Each job's ratio to the fastest peer, by area](figures/performance.png)")
    for area, group in groupby(rows, key=lambda row: row.area):
        sections.append(f"## {area}\n\n{table(list(group))}")
    if narrow := rows_of(load("avx2")):
        sections.append(avx2_section(narrow))
    rewrite_page("performance.md", sections)


if __name__ == "__main__":
    main()
