"""What the `*_many` calls share: their result, their progress bar and their one warning."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastopt.extras import require
from fastopt.status import Status, warn_unconverged
from fastopt.stored import Stored


class BatchResult(Stored):
    """The results of many problems. Each attribute is an array whose first axis is the problem.

    Attributes
    ----------
    status : ndarray of int
        Each problem's `Status`.
    success : ndarray of bool
        Whether it converged.
    message : str
        How many problems ended with each status.
    """

    def __init__(self, status: NDArray[Any], **arrays: Any) -> None:
        self.status = status
        self.success = status == Status.CONVERGED
        vars(self).update(arrays)

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("Index the result's arrays, as in result.status[0], not the result.")
        return self.message if name == "message" else vars(self)[name]

    def __len__(self) -> int:
        return len(self.status)

    @property
    def message(self) -> str:
        parts = [f"{np.count_nonzero(self.success)} of {self.status.size} problems converged"]
        for status in np.unique(self.status[~self.success]):
            places = np.argwhere(self.status == status)
            first = [str(tuple(at) if len(at) > 1 else at[0]) for at in places[:3].tolist() if at]
            where = f" (at {', '.join(first)}{', ...' * (len(places) > 3)})" if first else ""
            parts.append(f"{len(places)} ended with {Status(status).name}{where}")
        return "; ".join(parts) + "."

    def __repr__(self) -> str:
        arrays = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        return f"{type(self).__name__}: {self.message}\nArrays: {shapes}"


def run_batch(solve: Callable[[int, int], object], count: int, progress: bool) -> None:
    """Call `solve(start, stop)` on all the problems: at once, or in slices under a progress bar."""
    if not progress:
        solve(0, count)
        return
    start, size = 0, 16
    with require("tqdm.auto").tqdm(total=count, unit="fit") as bar:
        while start < count:
            stop = min(start + size, count)
            began = perf_counter()
            solve(start, stop)
            if perf_counter() - began < 0.1:
                size *= 2
            bar.update(stop - start)
            start = stop


def warn_failures(result: BatchResult, expected: tuple[Status, ...] = ()) -> None:
    """Warn once, unless each failure is `expected`, as the end of the caller's own budget is."""
    if not result.success.all() and not np.isin(result.status[~result.success], expected).all():
        warn_unconverged(f"{result.message} Check `success` before using their results.")
