"""The solver as users meet it: with a history, a progress bar, and errors in their own terms."""

from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.solvers import choice


class Monitor:
    """The callback of the IRLS loop. Its first call is for the starting point."""

    def __init__(self, progress: bool) -> None:
        self._params: list[np.ndarray] = []
        self._deviances: list[float] = []
        self._bar = require("tqdm.auto").tqdm(desc="glm") if progress else None

    def __call__(self, nit: int, params: np.ndarray, deviance: float) -> None:
        self._params.append(np.array(params))
        self._deviances.append(deviance)
        if self._bar is not None:
            self._bar.set_postfix_str(f"deviance {deviance:.10g}", refresh=False)
            self._bar.update(max(nit - self._bar.n, 0))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def history(self) -> dict[str, np.ndarray]:
        return {"params": np.array(self._params), "deviance": np.array(self._deviances)}


def solve(source: Any, history: bool, progress: bool, **settings: Any) -> tuple[Any, Any]:
    """The fit to a `Local` or `Remote`, and its history or None. `settings` are `choice.fit`'s."""
    monitor = Monitor(progress) if history or progress else None
    try:
        fit = choice.fit(source.data, source.family, source.matrix, callback=monitor, **settings)
    except ValueError as error:
        raise source.explain(error) from None
    finally:
        if monitor is not None:
            monitor.close()
    return fit, monitor.history() if monitor and history else None
