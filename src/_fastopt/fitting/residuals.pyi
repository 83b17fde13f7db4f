from typing import Any

import numpy as np

from _fastopt.optimize.native import Native

class Residuals:
    n: int
    m: int
    has_jacobian: bool
    needs_gil: bool
    def evaluate(self, x: np.ndarray) -> np.ndarray: ...
    def aim(self, target: np.ndarray | None, sigma: np.ndarray | None) -> None: ...

class NativeResiduals(Residuals):
    def __init__(
        self, function: Native, derivative: Native | None, n: int, pointwise: bool
    ) -> None: ...

class PythonResiduals(Residuals):
    def __init__(
        self,
        fun: Any,
        jac: Any,
        args: tuple[Any, ...],
        n: int,
        shape: tuple[int, ...],
        first: Any = None,
    ) -> None: ...

class PythonModel(PythonResiduals): ...
