"""A ridge on more columns than rows, fitted on n columns in their place.

At the optimum l2 w = Xᵀr, so w = Xᵀa for some a. With XXᵀ = LLᵀ and v = Lᵀa, both Xw = Lv and
|w| = |v|: it is the same ridge on the square matrix L. Forming XXᵀ loses digits, so its answer is
only the start of a matrix-free fit on X, which as a rule has little left to do.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.estimates import to_caller
from _fastopt.glm.sweep import weighted_gram
from fastopt.linalg import Cholesky, solve_triangular
from fastopt.models.irls import core
from fastopt.models.irls.search import CONVERGED, MAX_ITERATIONS
from fastopt.models.solvers.direct import Direct, Request, Solution

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from _fastopt.glm.chunk import Chunk
    from fastopt.models.families import Family

# Added to the diagonal of XXᵀ, relatively, for rows that are dependent.
JITTERS = (0, 1e-13, 1e-9)


class RowSpace:
    """`matrix` is the dense X from which `data` was built."""

    def __init__(self, data: Chunk, family: Family, matrix: Any) -> None:
        self.design = design = data.design
        self.whole = Direct(data, family, try_free=True)
        self.small: Direct | None = None
        matrix = np.array(matrix, float) if isinstance(matrix, tuple) else matrix.T
        self.rows = DenseDesign(matrix, False, (np.zeros(design.rows), np.ones(design.rows)))
        kernel = weighted_gram(self.rows, None)
        for jitter in JITTERS if np.isfinite(kernel).all() else ():
            kernel.flat[:: design.rows + 1] += jitter * kernel.diagonal().max()
            self.factor = Cholesky(kernel, lower=True, errors="nan").L
            if np.isnan(self.factor).any():
                continue
            square = data.with_design(DenseDesign(self.factor, design.intercept))
            self.small = Direct(square, family, try_free=design.rows * family.predictors > 800)
            self.beta = core.null_start(square, family)
            break

    def solve(self, start: NDArray[np.float64], request: Request) -> Solution:
        # A history is of iterations on X itself.
        if self.small is None or request.callback or request.maxiter == 0:
            return self.whole.solve(start, request)
        small = self.small.solve(self.beta, request)
        if small.status in (CONVERGED, MAX_ITERATIONS):
            self.beta = small.beta
            start = self.expand(to_caller(self.small.data.sample.design, small.beta, None, 1)[0])
        if request.maxiter is not None:
            request = replace(request, maxiter=request.maxiter - small.nit)
        solution = self.whole.solve(start, request)
        solution.nit += small.nit
        return solution

    def expand(self, params: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the intercepts and v to the internal coefficients of X."""
        intercepts, v = np.hsplit(params, [int(self.design.intercept)])
        a = solve_triangular(self.factor, v.T, lower=True, transpose=True, errors="ignore")
        params = np.hstack([intercepts, self.rows.times(a.T)])
        return core.internal_start(params, self.design, self.whole.family)
