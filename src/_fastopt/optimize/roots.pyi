from typing import Any

def solve_one(
    f: Any, fprime: Any, args: tuple, plan: tuple, ends: bool, tol: float, maxiter: int
) -> tuple[Any, Any, Any, int, int]: ...
def solve_each(
    f: Any, fprime: Any, args: tuple, plan: tuple, ends: bool, tol: float, maxiter: int
) -> tuple[Any, Any, Any, int, int]: ...
