"""The first pass over chunked data: a bounded sample that shows every level and label.

Names, levels and labels are then learnt from the sample just as from data in memory.
"""

from typing import Any, NamedTuple

import numpy as np

from fastopt.models.data.columns import Categories, categorise
from fastopt.models.data.rows import Rows

# A fit to this many rows starts Newton's method three or four steps from the answer.
SAMPLE_ROWS = 30_000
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
        # Chunks of one frame may be read in different forms, and all must join.
        columns = rows.features if type(rows.features) is tuple else rows.features.T
        rows.features = dict(zip(rows.columns, columns, strict=True))
        rows.columns = None
    width = len(rows.features) if isinstance(rows.features, dict) else rows.features.shape[1]
    vectors = rows.vectors
    pool = np.flatnonzero(vectors["weights"]) if "weights" in vectors else None
    size = used if pool is None else len(pool)
    quota = min(size, 1 + min(SAMPLE_ROWS, SAMPLE_NUMBERS // (width + 1)) // chunks)
    drawn = np.random.default_rng(size).choice(size, quota, replace=False)
    drawn = drawn if pool is None else pool[drawn]

    vectors.pop("groups", None)
    if multinomial:
        vectors["y"] = categorise(vectors["y"])
    if formula is not None:
        factors = formula.computed_factors(rows.features)
        vectors |= {f"factor {expr}": factor for expr, factor in factors.items()}
    chosen = np.union1d(drawn, examples(rows))
    sample = rows[chosen]
    sample.vectors["share"] = np.isin(chosen, drawn) * (size / max(quota, 1))
    sample.vectors["position"] = chosen if rows.kept is None else np.flatnonzero(rows.kept)[chosen]
    return Sample(sample, count, used)


def join_samples(first: Sample, second: Sample) -> Sample:
    rows = first.rows
    if second.rows is not None:
        moved = second.rows[:]
        moved.vectors["position"] = moved.vectors["position"] + first.total
        rows = moved if rows is None else rows.join(moved)
        # Each chunk brings its own examples, which must not pile up.
        needed = rows.vectors["share"] > 0
        needed[examples(rows)] = True
        if needed.mean() < 0.9:
            rows = rows[needed]
    return Sample(rows, first.total + second.total, first.used + second.used)


def examples(rows: Rows) -> np.ndarray:
    """A row for each level, and three that show the range of y and whether it has two values."""
    found = [np.empty(0, np.intp)]
    for part in rows.parts():
        if isinstance(part, Categories):
            example = np.full(len(part.levels) + 1, -1)
            example[part.codes] = np.arange(len(rows))
            found.append(example[example >= 0])
            if len(found[-1]) > MOST_LEVELS:
                raise ValueError(
                    f"A column has more than {MOST_LEVELS} levels, such as {part.levels[0]!r}, "
                    "which is too many for a fit on Dask. Leave it out, or merge its rare levels."
                )
    y = rows.vectors["y"]
    if isinstance(y, np.ndarray) and y.ndim == 1:
        lowest, highest = y.argmin(), y.argmax()
        found.append(np.array([lowest, highest, ((y > y[lowest]) & (y < y[highest])).argmax()]))
    return np.concatenate(found)


def speaks_for_all(rows: Rows, family: Any) -> bool:
    """Whether a sample from only some chunks leaves no level, label or column still to be seen."""
    X, y = rows.features, rows.vectors["y"]
    if isinstance(X, dict):
        columns = list(X.values())
    else:
        columns = list(X.T) if isinstance(X, np.ndarray) else [X]
    if not all(isinstance(v, np.ndarray) and v.dtype.kind in "fiub" for v in [*columns, y]):
        return False
    if not rows.vectors["share"].any():
        return False
    if family.classes or any(name.startswith("factor ") for name in rows.vectors):
        return False
    if family.name == "binomial" and (y.min(), y.max()) != (0, 1):
        return False
    return all(v.min() < v.max() for v in [*columns, y])
