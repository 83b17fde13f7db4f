"""The table of minimisers: what each accepts, and the method and search that it is made of."""

from collections.abc import Callable
from typing import Any, NamedTuple

from _fastopt.optimize.curvature import SR1, DirectBFGS, InverseBFGS
from _fastopt.optimize.first_order import Coasting, GradientDescent, Momentum, Nesterov
from _fastopt.optimize.method import Method, Search
from _fastopt.optimize.newton import Newton
from _fastopt.optimize.pairs import Pairs
from _fastopt.optimize.quasi_newton import LimitedMemory, QuasiNewton
from _fastopt.optimize.searches import Backtracking, Fixed
from _fastopt.optimize.wolfe import Wolfe

Parts = tuple[Method, Search]


class Minimiser(NamedTuple):
    # Called with n, whether there are bounds, the trials of a search, and those own options given.
    make: Callable[..., Parts]
    own_options: tuple[str, ...] = ()
    takes_bounds: bool = False


def _gd(n: int, bounded: bool, trials: int, step: float = 0) -> Parts:
    return GradientDescent(step), Fixed() if step else Backtracking(trials)


def _momentum(n: int, bounded: bool, trials: int, step: float = 0, momentum: float = 0.9) -> Parts:
    ball = Momentum(n, step, momentum)
    return ball, Fixed() if step else Coasting(ball, trials)


def _nesterov(n: int, bounded: bool, trials: int, step: float = 0, momentum: float = -1) -> Parts:
    return Nesterov(n, step, momentum), Fixed() if step else Backtracking(trials)


def _newton(n: int, bounded: bool, trials: int, step: float = 0) -> Parts:
    return Newton(n), Fixed(step) if step else Wolfe(trials)


def _bfgs(n: int, bounded: bool, trials: int, init_scale: float = 0, form: str = "") -> Parts:
    model = DirectBFGS if form == "direct" else InverseBFGS
    return QuasiNewton(model(n, init_scale, True)), Wolfe(trials)


def _sr1(n: int, bounded: bool, trials: int, init_scale: float = 0) -> Parts:
    return QuasiNewton(SR1(n, init_scale, True)), Wolfe(trials)


def _lbfgs(n: int, bounded: bool, trials: int, init_scale: float = 0, maxcor: int = 10) -> Parts:
    return LimitedMemory(Pairs(n, init_scale, maxcor), bounded), Wolfe(trials)


def _secant(n: int, bounded: bool, trials: int) -> Parts:
    if n != 1:
        raise ValueError(f"The secant method is for one variable, not {n}. Use method='bfgs'.")
    # In one variable, the model of the latest pair is f″ = Δf′ / Δx.
    return _lbfgs(n, bounded, trials, maxcor=1)


METHODS = {
    "gd": Minimiser(_gd, ("step",)),
    "momentum": Minimiser(_momentum, ("step", "momentum")),
    "nesterov": Minimiser(_nesterov, ("step", "momentum")),
    "newton": Minimiser(_newton, ("step",), takes_bounds=True),
    "bfgs": Minimiser(_bfgs, ("init_scale", "form")),
    "sr1": Minimiser(_sr1, ("init_scale",)),
    "lbfgs": Minimiser(_lbfgs, ("init_scale", "maxcor"), takes_bounds=True),
    "secant": Minimiser(_secant, takes_bounds=True),
}


def make_parts(name: str, n: int, bounded: bool, options: dict[str, Any]) -> Parts:
    make, own_options, _ = METHODS[name]
    own = {key: options[key] for key in own_options if key in options} if options else {}
    return make(n, bounded, options.get("maxls", 30), **own)
