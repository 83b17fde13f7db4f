from _fastopt.optimize.curvature import Curvature
from _fastopt.optimize.method import Method
from _fastopt.optimize.pairs import Pairs

class QuasiNewton(Method):
    def __init__(self, model: Curvature) -> None: ...

class LimitedMemory(QuasiNewton):
    def __init__(self, pairs: Pairs, bounded: bool) -> None: ...
