from _fastopt.optimize.method import Search

class Wolfe(Search):
    def __init__(self, max_trials: int = ...) -> None: ...
