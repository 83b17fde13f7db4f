"""The first pass over chunked data: a bounded sample that shows every level and label.

Names, levels and labels are then learnt from the sample just as from data in memory.
"""

from typing import Any, NamedTuple

import numpy as np

from fastopt.models.columns import Categories, categorise
from fastopt.models.rows import Rows

# A fit to this many rows starts Newton's method three or four steps from the answer.
SAMPLE_ROWS = 50_000
SAMPLE_NUMBERS = 2_000_000
# Every chunk returns a Gram matrix, which has 3 GB at this many columns.
MOST_LEVELS = 20_000


class Sample(NamedTuple):
    """Some rows out of `total`, of which `used` have no missing value.

    Two vectors are added to the rows: "position" among all rows, and "share", the number of rows
    that each stands for. The share is 0 for a row that is there only to show a level or label.
    """

    rows: Rows | None
    total: int
    used: int


def draw(rows: Rows, chunks: int, formula: Any, multinomial: bool) -> Sample:
    """One chunk's part of the sample."""
    used = len(rows)
    count = used if rows.kept is None else len(rows.kept)
    if used == 0:
        return Sample(None, count, 0)
    if rows.columns:
        # Only short chunks of a frame are read as one matrix, and all must join.
        rows.features = dict(zip(rows.columns, rows.features.T, strict=True))
        rows.columns = None
    width = len(rows.features) if isinstance(rows.features, dict) else rows.features.shape[1]
    quota = min(used, 1 + min(SAMPLE_ROWS, SAMPLE_NUMBERS // (width + 1)) // chunks)
    share = np.zeros(used)
    share[np.random.default_rng(used).choice(used, quota, replace=False)] = used / quota

    vectors = rows.vectors
    vectors.pop("groups", None)
    vectors["share"] = share
    vectors["position"] = np.arange(used) if rows.kept is None else np.flatnonzero(rows.kept)
    if multinomial:
        vectors["y"] = categorise(vectors["y"])
    if formula is not None:
        factors = formula.computed_factors(rows.features)
        vectors |= {f"factor {expr}": factor for expr, factor in factors.items()}
    return Sample(thinned(rows), count, used)


def join_samples(first: Sample, second: Sample) -> Sample:
    parts = [] if first.rows is None else [first.rows]
    if second.rows is not None:
        moved = second.rows[:]
        moved.vectors["position"] = moved.vectors["position"] + first.total
        parts.append(moved)
    rows = thinned(parts[0].join(parts[1])) if len(parts) == 2 else next(iter(parts), None)
    return Sample(rows, first.total + second.total, first.used + second.used)


def thinned(rows: Rows) -> Rows:
    """The rows that were drawn, one for each level, and three that show the range of y."""
    keep = rows.vectors["share"] > 0
    for part in rows.parts():
        if isinstance(part, Categories):
            example = np.full(len(part.levels) + 1, -1)
            example[part.codes] = np.arange(len(keep))
            keep[example[example >= 0]] = True
            if np.count_nonzero(example >= 0) > MOST_LEVELS:
                raise ValueError(
                    f"A column has more than {MOST_LEVELS} levels, such as {part.levels[0]!r}, "
                    "which is too many for a fit on Dask. Leave it out, or merge its rare levels."
                )
    y = rows.vectors["y"]
    if isinstance(y, np.ndarray) and y.ndim == 1:
        lowest, highest = y.argmin(), y.argmax()
        keep[[lowest, highest, ((y > y[lowest]) & (y < y[highest])).argmax()]] = True
    return rows[np.flatnonzero(keep)]
