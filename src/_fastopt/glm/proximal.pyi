from typing import Self

from _fastopt.glm.step import Step

class ProximalStep(Step):
    def aim(self, l1: float, l2: float, tol: float | None = None) -> Self: ...
