"""Sums over the rows of Dask collections: merge(f(chunk₁), f(chunk₂), …), added up in a tree.

Dask does all the scheduling. This module only lines up the rows of several collections.
"""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from _fastopt.threads import get_num_threads, set_num_threads
from fastopt.extras import require
from fastopt.slicing import count_rows, cut_rows, join_columns, take_rows

# Summaries are small, so a wide tree saves tasks and holds little memory.
FAN_IN = 32


def is_dask(value: object) -> bool:
    """Whether value is a Dask collection. Dask is not imported."""
    kind = type(value)  # failing to find an attribute is slow beside a small fit
    return kind is not np.ndarray and value is not None and hasattr(kind, "__dask_graph__")


class Chunks:
    """The rows of several arguments, cut alike.

    The first Dask collection sets the cuts. The others may be Dask collections chunked in any way,
    data in memory, or None. `passes` counts the times that the data have been read.
    """

    def __init__(self, **arguments: Any) -> None:
        arguments = {name: with_shape(value) for name, value in arguments.items()}
        self.passes = 0
        self._names = list(arguments)
        self._leader = next(k for k, value in enumerate(arguments.values()) if is_dask(value))
        self._sources: list[Any] = []
        self._blocks = [self._row_blocks(value) for value in arguments.values()]
        self._sizes = [known_sizes(value) for value in arguments.values()]
        self._rows = self._line_up()

    def __len__(self) -> int:
        return len(self._rows)

    def reduce(
        self,
        function: Callable[..., Any],
        merge: Callable[[Any, Any], Any],
        *args: Any,
        finish: Callable[[Any], Any] | None = None,
    ) -> Any:
        """Merge `function(*chunk, *args)` over the chunks, in row order, skipping None.

        `finish` runs on a worker, so that a large total need not travel to the client.
        """
        sizes, total = self._add_up(range(len(self)), Call(function, args), merge, finish)
        self.passes += 1
        if None in sizes:
            self._measure()
            self._rows = self._line_up()
            return self.reduce(function, merge, *args, finish=finish)
        self._sizes[self._leader] = sizes
        return total

    def reduce_few(self, count: int, function: Callable[..., Any], merge: Any) -> Any:
        """`reduce` over `count` evenly spaced chunks, or None if their rows do not line up."""
        numbers = np.linspace(0, len(self) - 1, count, dtype=int).tolist()
        return self._add_up(numbers, Call(function, ()), merge, None)[1]

    def map(self, function: Callable[..., Any], *args: Any, tail: tuple[int, ...]) -> Any:
        """The lazy Dask array whose blocks are `function(*chunk, *args)`, shaped (rows, *tail)."""
        name = f"map-{os.urandom(16).hex()}"
        tasks = self._summaries(range(len(self)), Call(function, args))
        layer = [task((name, k, *[0] * len(tail)), only_result, t) for k, t in enumerate(tasks[1:])]
        sizes = tuple(self._sizes[self._leader] or [np.nan] * len(self))
        graph = self._graph(name, [tasks[0], *layer])
        return require("dask.array").Array(graph, name, (sizes, *zip(tail)), dtype=float)

    def _summaries(self, numbers: Iterable[int], call: "Call") -> list[Any]:
        """A task that holds the call, to be sent once to each worker, and one for each chunk."""
        token = os.urandom(16).hex()
        held = require("dask.task_spec").DataNode(f"call-{token}", call)
        sizes = self._sizes[self._leader]
        starts = [None] * len(self) if sizes is None else list(accumulate(sizes, initial=0))
        return [held] + [
            task((f"summarise-{token}", k), summarise, held.ref(), k, starts[k], *self._rows[k])
            for k in numbers
        ]

    def _add_up(self, numbers: Iterable[int], call: "Call", merge: Any, finish: Any) -> Any:
        name = f"combine-{os.urandom(16).hex()}"
        tasks = self._summaries(numbers, call)
        level = [each.ref() for each in tasks[1:]]
        while len(level) > FAN_IN:
            first = len(tasks)
            for k in range(0, len(level), FAN_IN):
                tasks.append(task((name, first + k), combine, merge, None, *level[k : k + FAN_IN]))
            level = [each.ref() for each in tasks[first:]]
        return self._compute(name, [*tasks, task(name, combine, merge, finish, *level)])

    def _graph(self, name: str, tasks: list[Any]) -> Any:
        # One layer holds all the tasks. A `delayed` call for each would copy the graph each time.
        graph = require("dask.highlevelgraph").HighLevelGraph
        return graph.from_collections(name, {each.key: each for each in tasks}, self._sources)

    def _compute(self, name: str, tasks: list[Any]) -> Any:
        return require("dask.delayed").Delayed(name, self._graph(name, tasks)).compute()

    def _row_blocks(self, value: Any) -> list[Any]:
        """Whole rows of value, a block at a time. Data in memory are one block."""
        if value is None:
            return []
        if not is_dask(value):
            return [value]
        if hasattr(type(value), "chunks"):
            # Unoptimised graphs keep their common tasks, so that a y made from X reads X once.
            grid = value.to_delayed(optimize_graph=False).reshape(value.numblocks[0], -1)
        else:
            grid = [[partition] for partition in value.to_delayed()]
        self._sources.append(grid[0][0])
        rows = [[require("dask.task_spec").TaskRef(block.key) for block in row] for row in grid]
        return [row[0] if len(row) == 1 else task(None, join_columns, *row) for row in rows]

    def _line_up(self) -> list[tuple[Any, ...]]:
        count = len(self._blocks[self._leader])
        present = [k for k, blocks in enumerate(self._blocks) if blocks]
        if any(self._sizes[k] is None for k in present):
            if all(len(self._blocks[k]) == count for k in present):
                # Collections with as many chunks nearly always come from one table. Assuming so
                # saves a pass, and `summarise` notices when it is not true.
                return list(zip(*(b or [None] * count for b in self._blocks), strict=True))
            self._measure()

        target = self._sizes[self._leader]
        for k in present:
            if sum(self._sizes[k]) != sum(target):
                raise ValueError(
                    f"{self._names[k]} has {sum(self._sizes[k])} rows, "
                    f"but {self._names[self._leader]} has {sum(target)}."
                )
        columns = [
            recut(blocks, sizes, target) if blocks else [None] * count
            for blocks, sizes in zip(self._blocks, self._sizes, strict=True)
        ]
        return list(zip(*columns, strict=True))

    def _measure(self) -> None:
        name = f"sizes-{os.urandom(16).hex()}"
        unknown = [k for k, sizes in enumerate(self._sizes) if sizes is None]
        counts = [
            task((name, k, number), count_rows, block)
            for k in unknown
            for number, block in enumerate(self._blocks[k])
        ]
        gather = require("dask.task_spec").List(*(count.ref() for count in counts))
        found = iter(self._compute(name, [*counts, task(name, list, gather)]))
        for k in unknown:
            self._sizes[k] = list(islice(found, len(self._blocks[k])))
        self.passes += 1


class Call:
    """A function and its last arguments."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function = function
        self.args = args


def task(key: Any, function: Callable[..., Any], *args: Any) -> Any:
    return require("dask.task_spec").Task(key, function, *args)


def summarise(call: Call, number: int, start: int | None, *chunk: Any) -> tuple[list[Any], Any]:
    """The chunk's size, which is None where its parts differ in length, and its summary."""
    sizes = {count_rows(part) for part in chunk if part is not None}
    if len(sizes) > 1:
        return [None], None
    try:
        with one_thread():
            return list(sizes), call.function(*chunk, *call.args)
    except ValueError as error:
        if start is None:
            error.add_note(f"Rows are counted from the start of chunk {number}.")
        else:
            renumber_rows(error, lambda row: start + row)
        raise


def combine(merge: Any, finish: Any, *parts: tuple[list[Any], Any]) -> tuple[list[Any], Any]:
    sizes = [size for part, _ in parts for size in part]
    summaries = [summary for _, summary in parts if summary is not None]
    if None in sizes or not summaries:
        return sizes, None
    with one_thread():
        total = reduce(merge, summaries)
        return sizes, total if finish is None else finish(total)


def only_result(part: tuple[list[Any], Any]) -> Any:
    if None in part[0]:
        raise ValueError("The arguments are cut into chunks of different sizes. Repartition them.")
    return part[1]


def renumber_rows(error: Exception, original: Callable[[int], Any]) -> None:
    """Make an error about some of the rows name its row, "row 7" or "y[7]", among all of them."""
    place = re.compile(r"(\brow |\b(?:[Xyab]|weights|offset|groups)\[)(\d+)")
    if error.args and isinstance(error.args[0], str):
        text = place.sub(lambda found: f"{found[1]}{original(int(found[2]))}", error.args[0])
        error.args = (text, *error.args[1:])


@contextmanager
def one_thread() -> Iterator[None]:
    """Dask already runs one task a core. The setting belongs to the calling thread."""
    before = get_num_threads()
    set_num_threads(1)
    try:
        yield
    finally:
        set_num_threads(before)


def with_shape(value: Any) -> Any:
    """Data in a form that can be cut."""
    if value is None or is_dask(value) or hasattr(value, "shape"):
        return value
    if isinstance(value, dict):
        return require("pandas").DataFrame(value, copy=False)
    array = np.asarray(value)
    # Beside text, NumPy would make text of a NaN.
    return np.array(value, object) if array.dtype.kind == "U" else array


def known_sizes(value: Any) -> Any:
    """The rows in each block, or None where only reading the data can tell."""
    if value is None:
        return []
    if not is_dask(value):
        return [count_rows(value)]
    if not hasattr(value, "chunks") or np.isnan(value.chunks[0]).any():
        return None
    return list(value.chunks[0])


def recut(blocks: list[Any], sizes: Sequence[int], target: Sequence[int]) -> list[Any]:
    """Blocks of the target sizes, each made of the pieces of the given blocks that it overlaps."""
    cuts = list(pairwise(accumulate(target, initial=0)))
    if hasattr(blocks[0], "shape"):
        return [take_rows(blocks[0], slice(*cut)) for cut in cuts]
    if list(sizes) == list(target):
        return blocks
    edges = list(accumulate(sizes, initial=0))
    result = []
    for start, stop in cuts:
        first = min(bisect_right(edges, start), len(blocks)) - 1
        last = max(bisect_left(edges, stop), first + 1)
        rows = slice(start - edges[first], stop - edges[first])
        result.append(task(None, cut_rows, rows, *blocks[first:last]))
    return result
