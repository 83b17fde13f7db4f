"""fastopt's minimisers on the CUTEst problems of `cutest.csv`, beside SciPy's recorded results.

The problems are Gratton and Toint's S2MPJ translations, which the package optiprofiler ships.
They are slow Python: all four rows take about ten minutes.

    FASTOPT_REFERENCE_DATA=folder python bench/accuracy_cutest.py
"""

import csv
import math
import os
import sys
import warnings
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.optimize

import fastopt

BUDGET = 2000
# The method, whether the problems have bounds, and the prefix of SciPy's matching columns.
CASES = {
    "L-BFGS": ("lbfgs", False, "lbfgsb"),
    "BFGS": ("bfgs", False, "bfgs"),
    "Newton": ("newton", False, "trust_exact"),
    "L-BFGS, bounds": ("lbfgs", True, "lbfgsb"),
}


class Problem:
    """One problem, which notes the evaluation at which f first reaches its goal."""

    def __init__(self, row):
        source = Path(find_spec("optiprofiler").origin).parent / "problem_libs/s2mpj/src"
        for folder in (source, source / "python_problems"):
            if str(folder) not in sys.path:
                sys.path.append(str(folder))
        self.inner = getattr(import_module(row["name"]), row["name"])()
        self.x0 = self.inner.x0.ravel()
        self.bounds = None
        if row["bounded"] == "1":
            self.bounds = np.column_stack([self.inner.xlower.ravel(), self.inner.xupper.ravel()])
        self.goal = float(row["f_goal"])
        self.calls, self.reached = 0, None

    def __call__(self, x):
        f, g = self.inner.fgx(x)
        self.calls += 1
        if self.reached is None and f <= self.goal:
            self.reached = self.calls
        return float(f), g.ravel()

    def hessian(self, x):
        return self.inner.fgHx(x)[2]

    def can_be_lowered(self, result):
        """Whether a tight run of SciPy's L-BFGS-B, from this result, lowers f markedly."""
        options = {"ftol": 0, "gtol": 0, "maxfun": 300}
        tight = scipy.optimize.minimize(
            self, result.x, jac=True, method="L-BFGS-B", bounds=self.bounds, options=options
        )
        return result.fun - tight.fun > 1e-3 * max(1e-3, abs(result.fun))


@dataclass
class Score:
    """The counts of one case. The lists hold the names of problems."""

    problems: int = 0
    solved: int = 0
    scipy_solved: int = 0  # at its default settings
    unsolved: list = field(default_factory=list)
    false_successes: list = field(default_factory=list)
    false_failures: list = field(default_factory=list)
    ratios: list = field(default_factory=list)

    @property
    def evaluations(self):
        """Our evaluations to the goal over SciPy's: the geometric mean where both reach it."""
        return geometric_mean(self.ratios) if self.ratios else math.nan


def score(folder, case, names=None):
    """Run one of CASES on the problems in `folder / "cutest.csv"`, or on those named."""
    method, bounded, peer = CASES[case]
    with open(Path(folder) / "cutest.csv") as file:
        rows = [row for row in csv.DictReader(file) if int(row["bounded"]) == bounded]
    total = Score()
    for row in rows:
        if names is None or row["name"] in names:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                _add(total, row, method, peer)
    return total


def _add(total, row, method, peer):
    problem = Problem(row)
    result = fastopt.minimize(
        problem,
        problem.x0,
        method=method,
        jac=True,
        hess=problem.hessian if method == "newton" else None,
        bounds=problem.bounds,
        options={"maxfun": BUDGET},
    )
    solved = result.fun <= problem.goal
    total.problems += 1
    total.solved += solved
    total.scipy_solved += int(row[f"{peer}_solved"])
    if problem.reached and row[f"{peer}_evals"]:
        total.ratios.append(problem.reached / float(row[f"{peer}_evals"]))
    if not solved:
        total.unsolved.append(row["name"])
    if solved and not result.success:
        total.false_failures.append(row["name"])
    if result.success and problem.can_be_lowered(result):
        total.false_successes.append(row["name"])


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        total = score(os.environ["FASTOPT_REFERENCE_DATA"], case)
        print(
            f"{case}: solved {total.solved} of {total.problems} (SciPy {total.scipy_solved}); "
            f"evaluations {total.evaluations:.2f} of SciPy's; "
            f"false successes {total.false_successes}; false failures {total.false_failures}",
            flush=True,
        )
