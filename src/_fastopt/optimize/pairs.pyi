from _fastopt.optimize.curvature import Curvature

class Pairs(Curvature):
    def __init__(self, n: int, init_scale: float, memory: int) -> None: ...
