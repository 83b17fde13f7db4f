"""Count, cut and join the rows of arrays, sparse matrices and pandas frames alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastopt.extras import require


def count_rows(block: Any) -> int:
    return block.shape[0] if hasattr(block, "shape") else len(block)


def take_rows(block: Any, rows: Any) -> Any:
    if hasattr(block, "tocsr"):
        return block.tocsr()[rows]
    return block.iloc[rows] if hasattr(block, "iloc") else block[rows]


def cut_rows(rows: slice, *blocks: Any) -> Any:
    return take_rows(join_rows(blocks), rows)


def join_rows(blocks: Sequence[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if hasattr(blocks[0], "iloc"):
        return require("dask.dataframe.dispatch").concat(list(blocks), ignore_order=True)
    if hasattr(blocks[0], "tocsr"):
        return require("scipy.sparse").vstack(blocks, format="csr")
    return (np.ma if np.ma.isMaskedArray(blocks[0]) else np).concatenate(blocks)


def join_columns(*blocks: Any) -> Any:
    if hasattr(blocks[0], "tocsr"):
        return require("scipy.sparse").hstack(blocks, format="csr")
    return (np.ma if np.ma.isMaskedArray(blocks[0]) else np).hstack(blocks)
