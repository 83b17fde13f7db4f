from typing import Any

import numpy as np

from _fastopt.fitting.residuals import Residuals

class Fitter:
    driver: Any
    variance: float
    raised: bool
    sharp: bool
    def __init__(
        self,
        residuals: Residuals,
        bounds: tuple[np.ndarray, np.ndarray] | None = None,
        loss: Any = "linear",
        f_scale: float = 1.0,
        absolute: bool = False,
    ) -> None: ...
    def run(self, x0: np.ndarray) -> int: ...
    def fields(self) -> dict[str, Any]: ...
    def jacobian(self) -> np.ndarray: ...
    def deviations(self, x: np.ndarray, root: np.ndarray, sharp: bool) -> np.ndarray: ...
    def covariance_root(self) -> np.ndarray: ...
