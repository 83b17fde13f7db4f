"""Dense linear algebra: solves, inverses, and factorisations that solve many times."""

from fastopt.linalg.cholesky import Cholesky
from fastopt.linalg.easy import Diagonal, Orthogonal, Permutation
from fastopt.linalg.factor import Factor, Product
from fastopt.linalg.pivoted import LDL, LU
from fastopt.linalg.solves import inv, solve, solve_triangular
from fastopt.linalg.triangular import Triangular

__all__ = [
    "LDL",
    "LU",
    "Cholesky",
    "Diagonal",
    "Factor",
    "Orthogonal",
    "Permutation",
    "Product",
    "Triangular",
    "inv",
    "solve",
    "solve_triangular",
]
