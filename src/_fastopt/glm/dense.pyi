from numpy.typing import ArrayLike

from _fastopt.glm.design import Design

class PackedDesign(Design): ...

class DenseDesign(PackedDesign):
    def __init__(
        self,
        X: ArrayLike | tuple[ArrayLike, ...],
        intercept: bool = True,
        like: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None: ...

class RotatedDesign(PackedDesign):
    def __init__(self, base: Design, rotation: ArrayLike) -> None: ...
