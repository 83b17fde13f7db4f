from _fastopt.optimize.method import Rule

class ScaleFree(Rule):
    def __init__(self, n: int, bounded: bool, fixed: bool, patient: bool, period: int) -> None: ...
