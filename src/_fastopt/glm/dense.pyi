from numpy.typing import ArrayLike

from _fastopt.glm.packed import PackedDesign

class DenseDesign(PackedDesign):
    def __init__(
        self,
        X: ArrayLike | tuple[ArrayLike, ...],
        intercept: bool = True,
        like: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None: ...
