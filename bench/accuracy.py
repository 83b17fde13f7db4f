"""Measure accuracy beside the peers', and rewrite the figures of docs/accuracy.md.

FASTOPT_REFERENCE_DATA=folder python bench/accuracy.py
"""

import json
import os
import runpy
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.optimize
import statsmodels.api as sm
from accuracy_cutest import CASES, score
from glum import GeneralizedLinearRegressor
from report import markdown, rewrite_page
from sklearn.linear_model import LogisticRegression

import fastopt

DATA = Path(os.environ["FASTOPT_REFERENCE_DATA"])
NIST = runpy.run_path(str(DATA / "nist" / "nist_cases.py"))
digits = NIST["correct_digits"]


def linear():
    solvers = {
        "fastopt": fastopt.lstsq,
        "NumPy": np.linalg.lstsq,
        "SciPy `gelsy`": partial(scipy.linalg.lstsq, lapack_driver="gelsy"),
    }
    rows = [
        [name, *(f"{digits(solve(a, b)[0], certified):.1f}" for solve in solvers.values())]
        for name, a, b, certified in NIST["linear_cases"]()
    ]
    return "## Linear least squares: digits on NIST's sets", markdown([["Set", *solvers], *rows])


def nonlinear():
    solvers = {
        "fastopt": fastopt.least_squares,
        "SciPy `trf`": scipy.optimize.least_squares,
        "SciPy `lm`": partial(scipy.optimize.least_squares, method="lm"),
    }
    grid = [["Solver", "Runs with 6 digits", "Median digits", "Successes without a correct digit"]]
    for name, solve in solvers.items():
        runs = [
            (solve(case.residual, start), case.certified)
            for case in NIST["nonlinear_cases"]()
            for start in (case.start1, case.start2)
        ]
        reached = np.array([digits(fit.x, certified) for fit, certified in runs])
        wrong = sum(reached[[fit.success for fit, _ in runs]] < 1)
        good = f"{sum(reached >= 6)} of {len(runs)}"
        grid.append([name, good, f"{np.median(reached):.1f}", str(wrong)])
    return "## Nonlinear least squares: NIST's sets, both starts, no Jacobian", markdown(grid)


def logistic_peers(X, y, weights):
    """Each peer's coefficients. scikit-learn takes a proportion as two weighted rows."""
    doubled = np.vstack([X, X]), np.repeat([1, 0], len(y)), np.r_[weights * y, weights * (1 - y)]
    fits = [
        LogisticRegression(C=np.inf).fit(*doubled),
        GeneralizedLinearRegressor(family="binomial", alpha=0).fit(X, y, weights),
    ]
    glm = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights).fit()
    return [glm.params, *(np.append(fit.intercept_, fit.coef_) for fit in fits)]


def glms():
    grid = [
        ["Data and model", "Coefficients", "Std. errors", "statsmodels", "scikit-learn", "glum"]
    ]
    for name, expected in json.loads((DATA / "glm" / "reference.json").read_text()).items():
        frame = pd.read_csv(DATA / "glm" / f"{name}.csv", float_precision="round_trip")
        y = frame.pop("y").to_numpy()
        given = {key: frame.pop(key).to_numpy() for key in ("weights", "offset") if key in frame}
        fit = fastopt.glm(frame, y, expected["family"], expected["link"], **given)
        row = [f"{expected['source'].removeprefix('R package ').replace(', data set ', '::')}, "]
        row[0] += f"{expected['family']}, {expected['link']}"
        if "params" not in expected:
            row += ["on the boundary" if fit.on_boundary else f"`{fit.status.name}`", ""]
        else:
            params, se = np.array(expected["params"], float), np.array(expected["se"], float)
            kept = ~np.isnan(params)
            row += [
                f"{digits(a[kept], b[kept]):.1f}" for a, b in ((fit.params, params), (fit.se, se))
            ]
        if name.endswith("_logit"):
            peers = logistic_peers(frame.to_numpy(float), y, given.get("weights", np.ones(len(y))))
            row += [f"{digits(peer, params):.1f}" for peer in peers]
        grid.append(row + [""] * (len(grid[0]) - len(row)))
    note = "The peers' columns are for the coefficients of the logistic models."
    return "## GLMs: digits of R's results", note, markdown(grid)


def minimisers():
    grid = [["Method", "Solved", "SciPy", "False successes", "False failures", "Evaluations"]]
    with ProcessPoolExecutor() as pool:
        for case, total in zip(CASES, pool.map(partial(score, DATA), CASES), strict=True):
            counts = total.scipy_solved, len(total.false_successes), len(total.false_failures)
            solved = f"{total.solved} of {total.problems}"
            grid.append([case, solved, *map(str, counts), f"{total.evaluations:.2f} of SciPy's"])
            print(case, total.unsolved, total.false_successes, total.false_failures)
    return "## Minimisers: CUTEst", markdown(grid)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = [*linear(), *nonlinear(), *glms(), *minimisers()]
    print(*sections, sep="\n\n")
    rewrite_page("accuracy.md", sections)
