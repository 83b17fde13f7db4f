from numpy.typing import ArrayLike

from _fastopt.glm.design import Design

class PackedDesign(Design): ...

class RotatedDesign(PackedDesign):
    def __init__(self, base: Design, rotation: ArrayLike) -> None: ...
