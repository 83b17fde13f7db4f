"""NumPy's broadcasting of right-hand sides against a stack of matrices, as one flat stack."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Broadcast:
    """`b` as (items, rows, columns), with one item for each matrix of the batch.

    Axes along which the matrices would repeat become more columns, so none is factored twice.
    """

    def __init__(self, batch: tuple[int, ...], b: Array) -> None:
        self.is_vector = b.ndim == 1
        if self.is_vector:
            b = b[:, None]
        rows, self.columns = b.shape[-2:]
        self.kept: tuple[int, ...] = batch
        self.folded: tuple[int, ...] = ()
        self.order: list[int] = []
        if b.shape[:-2] != batch:
            b = self._fold(batch, b)
        self.b = b.reshape(math.prod(batch), rows, math.prod(self.folded) * self.columns)

    def _fold(self, batch: tuple[int, ...], b: Array) -> Array:
        try:
            shape = np.broadcast_shapes(batch, b.shape[:-2])
        except ValueError:
            raise ValueError(
                f"a is a stack of shape {batch} and b one of shape {b.shape[:-2]}, which do not "
                "broadcast. b is a vector only when it is 1-D: write b[..., None] for a stack of "
                "vectors."
            ) from None
        axes = len(shape)
        own = (1,) * (axes - len(batch)) + batch
        kept = [axis for axis in range(axes) if own[axis] == shape[axis]]
        folded = [axis for axis in range(axes) if own[axis] != shape[axis]]
        self.kept = tuple(shape[axis] for axis in kept)
        self.folded = tuple(shape[axis] for axis in folded)
        self.order = [*kept, axes, *folded, axes + 1]
        return np.broadcast_to(b, shape + b.shape[-2:]).transpose(self.order)

    def unfold(self, x: Array) -> Array:
        """Give solutions laid out like `self.b`, with any number of rows, the caller's shape."""
        x = x.reshape(*self.kept, x.shape[1], *self.folded, self.columns)
        if self.folded:
            x = np.ascontiguousarray(x.transpose(np.argsort(self.order)))
        return x[..., 0] if self.is_vector else x


def locate(name: str, batch: tuple[int, ...], item: int) -> str:
    """The name of a flat item of a stack, such as "a[2, 1]"."""
    return f"{name}[{', '.join(map(str, np.unravel_index(item, batch)))}]" if batch else name


def require_rows(b: Array, rows: int) -> None:
    """Raise ValueError unless b is a right-hand side for a matrix with this many rows."""
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != rows:
        stack_of_vectors = b.ndim > 1 and b.shape[-1] == rows
        raise ValueError(
            f"a has {rows} rows, so b must have shape ({rows},) or (..., {rows}, k), not {b.shape}."
            + " Write b[..., None] for a stack of vectors." * stack_of_vectors
        )


def narrow(b: Array) -> tuple[Array, Array]:
    """b in float32, and the powers of two that restore its columns, which may be out of range."""
    axis = -min(b.ndim, 2)
    largest = np.abs(b).max(axis, initial=0, keepdims=True, where=np.isfinite(b))
    scale = np.ldexp(0.5, np.frexp(largest)[1])
    return (b / scale).astype(np.float32), scale


def fill_failures(x: Array, is_vector: bool) -> Array:
    """Fill each solution that is not finite throughout with NaN."""
    x[~np.isfinite(x).all(-1 if is_vector else (-2, -1))] = np.nan
    return x
