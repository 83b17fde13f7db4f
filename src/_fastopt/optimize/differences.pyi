from typing import Any

from _fastopt.optimize.objective import Objective

class Differences(Objective):
    def __init__(
        self, inner: Objective, central: bool, step: Any = ..., lower: Any = ..., upper: Any = ...
    ) -> None: ...
