from _fastopt.optimize.method import Method

class Newton(Method):
    def __init__(self, n: int) -> None: ...
