from _fastopt.optimize.method import Search

class Fixed(Search):
    def __init__(self, factor: float = ...) -> None: ...

class Backtracking(Search):
    def __init__(self, max_trials: int = ...) -> None: ...
