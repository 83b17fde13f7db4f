"""Matrices of dense, sparse and categorical columns side by side, which are never made dense."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from _fastopt.glm.compress import Part, compress
from _fastopt.glm.dense import DenseDesign
from _fastopt.glm.mixed import MixedDesign
from _fastopt.linalg.product import product
from fastopt.extras import require

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

MOST_COLUMNS = np.iinfo(np.intc).max - 1


class Indicators:
    """`width` columns of zeros and ones. Row i has its one in column `codes[i]`, or none for -1."""

    def __init__(self, codes: ArrayLike, width: int) -> None:
        self.codes = np.asarray(codes)
        self.shape = (len(self.codes), width)

    def __getitem__(self, rows: Any) -> Indicators:
        return Indicators(self.codes[rows], self.shape[1])

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        rows = np.flatnonzero(self.codes >= 0)
        return csr_array((np.ones(len(rows)), (rows, self.codes[rows])), shape=self.shape)


class Blocks:
    """The matrix whose columns are those of `parts`: arrays, sparse matrices and `Indicators`."""

    def __init__(self, parts: Iterable[Any]) -> None:
        self.parts: list[Any] = []
        for sparse, run in groupby(parts, is_sparse):
            adjacent = list(run)
            self.parts += [join_sparse(adjacent)] if sparse else map(as_columns, adjacent)
        heights = {part.shape[0] for part in self.parts}
        if len(heights) != 1:
            raise ValueError(f"The parts of X must have one number of rows, not {sorted(heights)}.")
        self.firsts = list(accumulate((part.shape[1] for part in self.parts), initial=0))
        self.shape = (heights.pop(), self.firsts.pop())
        if self.shape[1] > MOST_COLUMNS:
            raise ValueError(f"X has {self.shape[1]} columns; the limit is {MOST_COLUMNS}.")

    def __getitem__(self, rows: Any) -> Blocks:
        return Blocks(part[rows] for part in self.parts)

    def __matmul__(self, coefficients: NDArray[np.float64]) -> Any:
        return self.tocsr() @ coefficients

    def tocsr(self) -> Any:
        from scipy.sparse import csr_array

        return join_sparse([csr_array(p) if is_dense(p) else p.tocsr() for p in self.parts])

    def toarray(self) -> Any:
        return self.tocsr().toarray()

    def design(self, intercept: bool, like: Any = None) -> MixedDesign:
        """The compiled design. `like` holds the centres and scales of another."""
        rows, columns = self.shape[0], self.shape[1] + intercept
        dense: dict[int, Any] = {}
        parts, firsts = [], []
        for part, first in zip(self.parts, self.firsts, strict=True):
            if is_dense(part):
                dense.update(enumerate(part.T, first + intercept))
            else:
                parts.append(compiled_part(part))
                firsts.append(first + intercept)
        compressed, crowded, full = compress(rows, columns, parts, firsts, like)
        dense.update(zip(crowded, full.T, strict=True))

        places = np.array([0] * intercept + sorted(dense), np.intp)
        matrix = tuple(dense[j] for j in sorted(dense)) if len(dense) > len(crowded) else full
        return MixedDesign(matrix, intercept, places, compressed, like)


def design_of(matrix: Any, intercept: bool, like: Any = None) -> Any:
    """The compiled design of an array, a tuple of columns, a sparse matrix or `Blocks`."""
    if isinstance(matrix, (np.ndarray, tuple)):
        return DenseDesign(matrix, intercept, like)
    blocks = matrix if isinstance(matrix, Blocks) else Blocks([matrix])
    return blocks.design(intercept, like)


def plain_product(matrix: Any, coefficients: NDArray[np.float64]) -> Any:
    """`coefficients @ matrix.T`, where that is quicker than a design's `times`, and else None."""
    if type(matrix) is np.ndarray:
        wide = matrix.size > 10_000 and matrix.shape[1] > 40 and len(coefficients) == 1
        if wide and matrix.dtype == float and matrix.strides[1] == 8:
            return product(matrix, coefficients.T).T
    elif isinstance(matrix, Blocks) and len(matrix.parts) == 1 and is_sparse(matrix.parts[0]):
        return (matrix.parts[0] @ coefficients.T).T
    return None


def is_dense(part: Any) -> bool:
    return isinstance(part, np.ndarray)


def is_sparse(part: Any) -> bool:
    return hasattr(part, "nnz")


def as_columns(part: Any) -> Any:
    if isinstance(part, Indicators):
        return part
    part = np.asarray(part)
    return part[:, None] if part.ndim == 1 else part


def join_sparse(matrices: list[Any]) -> Any:
    """Sparse matrices side by side, compressed by rows. A lone CSR matrix is not copied."""
    for matrix in matrices:
        if matrix.ndim != 2:
            raise ValueError(f"Sparse X must have 2 dimensions, not the shape {matrix.shape}.")
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"X must hold real numbers, not {matrix.dtype}.")
    return (require("scipy.sparse").hstack(matrices) if matrices[1:] else matrices[0]).tocsr()


def compiled_part(part: Any) -> Part:
    if isinstance(part, Indicators):
        return Part(part.shape[1], plain(part.codes, np.intc))
    arrays = plain(part.indices, np.intc), plain(part.indptr, np.intp), plain(part.data, float)
    if len(part.indptr) != part.shape[0] + 1:
        raise ValueError(f"Sparse X is corrupt: its indptr does not match {part.shape[0]} rows.")
    compiled = Part(part.shape[1], *arrays)
    if compiled.ordered:
        return compiled
    part = part.copy()
    part.sum_duplicates()
    return compiled_part(part)


def plain(array: Any, dtype: Any) -> Any:
    return np.require(array, dtype, ["C", "A"])
