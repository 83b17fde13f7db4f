from typing import Any

from _fastopt.fitting.fitter import Fitter

class Worker:
    def run(self, index: int) -> None: ...

class MinimizeWorker(Worker):
    def __init__(self, driver: Any, arrays: dict[str, Any]) -> None: ...

class FitWorker(Worker):
    def __init__(self, fitter: Fitter, arrays: dict[str, Any]) -> None: ...

def solve_range(workers: tuple[Worker, ...], start: int, stop: int) -> None: ...
