from typing import Any

import numpy as np

from _fastopt.fitting.residuals import Residuals

class Fitter:
    driver: Any
    variance: float
    raised: bool
    def __init__(
        self,
        residuals: Residuals,
        bounds: tuple[np.ndarray, np.ndarray] | None = None,
        loss: str = "linear",
        f_scale: float = 1.0,
        absolute: bool = False,
    ) -> None: ...
    def run(self, x0: np.ndarray) -> int: ...
    def fields(self) -> dict[str, Any]: ...
    def jacobian(self) -> np.ndarray: ...
    def linearize(self, x: np.ndarray) -> None: ...
    def covariance_root(self) -> np.ndarray: ...
