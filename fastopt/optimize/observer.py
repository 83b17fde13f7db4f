"""What watches a run: the caller's callback, the history and the progress bar."""

import inspect
from collections.abc import Callable
from typing import Any

from _fastopt.optimize.state import State
from fastopt.extras import require
from fastopt.optimize.history import History
from fastopt.optimize.result import Result


class Observer:
    """Called by the driver at the start and after each iteration. True stops the run."""

    def __init__(
        self,
        callback: Callable[..., Any] | None,
        history: bool,
        progress: bool,
        earlier: History | None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {type(callback).__name__}.")
        self.callback = callback
        self.wants_result = callback is not None and wants_result(callback)
        self.points: list[Any] | None = [] if history else None
        if history and earlier is not None:
            self.points = list(zip(earlier.x, earlier.fun, earlier.gradient_norm, strict=True))
        self.bar = require("tqdm.auto").tqdm(desc="minimize") if progress else None

    def __call__(self, state: State) -> bool:
        x, f, gradient_norm = state.point()
        if self.points is not None:
            self.points.append((x.copy(), f, gradient_norm))
        if state.nit == 0:
            return False
        if self.bar is not None:
            self.bar.set_postfix_str(f"f={f:.8g}, gradient={gradient_norm:.1e}", refresh=False)
            self.bar.update()
        if self.callback is None:
            return False
        try:
            if self.wants_result:
                self.callback(intermediate_result=Result(**state.fields()))
            else:
                self.callback(x)
        except StopIteration:
            return True
        return False

    def history(self) -> History | None:
        return History(*zip(*self.points, strict=True)) if self.points else None

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def wants_result(callback: Callable[..., Any]) -> bool:
    """Whether the callback has SciPy's newer form, which is known by its parameter's name."""
    try:
        return set(inspect.signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # some built-in functions have no signature
        return False
