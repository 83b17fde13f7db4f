"""A matrix in a form that is easy to solve with, and products of such matrices."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.arrays import as_real, require_finite
from _fastopt.linalg.broadcast import Array, Broadcast, fill_failures, narrow, require_rows
from _fastopt.linalg.call import parse_errors
from _fastopt.linalg.parts import log_products
from fastopt.stored import Stored


class Determinant(NamedTuple):
    sign: Any
    logabsdet: Any


def determinant_of(diagonal: Array, sign: Any = None) -> Determinant:
    """The determinant of a triangle with this diagonal, times `sign`."""
    own_sign, logarithm = log_products(diagonal)
    if sign is not None:
        own_sign = (sign * own_sign + 0.0).astype(diagonal.dtype)
    return Determinant(own_sign, logarithm)


def checked_copy(array: Array, name: str, axes: int, errors: str) -> Array:
    """A copy in C order whose entries are finite, or else whose failed items are NaN."""
    parse_errors(errors)
    array = array.copy()
    if errors == "nan":
        array[~np.isfinite(array).all(tuple(range(-axes, 0)))] = np.nan
    else:
        require_finite(array, name)
    return array


class Factor(Stored):
    """A matrix, or a stack of them, held in a form that is easy to solve with.

    ``f @ g`` is the factor that solves with each in turn. A factor never changes, so threads may
    share it.

    Attributes
    ----------
    shape : tuple
        The shape of the matrix or stack.
    dtype : numpy.dtype
    errors : {"raise", "nan", "ignore"}
        What a solve does with a singular item, as for `solve`.

    Examples
    --------
    >>> f = fastopt.Permutation([1, 0]) @ fastopt.Diagonal([2, 4])
    >>> f.solve([8, 2])
    array([1., 2.])
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    errors: str = "raise"

    # Without this, `array @ factor` would treat the factor as an object to broadcast.
    __array_ufunc__ = None

    def _solve(self, b: Array, transpose: bool) -> Array:
        """Solve for b of shape (items, rows, columns)."""
        raise NotImplementedError

    def to_array(self) -> Array:
        """The matrix that this factor stands for."""
        raise NotImplementedError

    def slogdet(self) -> tuple[Any, Any]:
        """The sign of the determinant, and the logarithm of its absolute value."""
        raise NotImplementedError

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        """Solve ``a @ x = b``, or ``a.T @ x = b``, for b of shape (n,) or (..., n, k)."""
        b = as_real(b, "b")
        require_rows(b, self.shape[-1 if transpose else -2])
        if self.errors != "nan":
            require_finite(b, "b")
        if self.dtype == np.float32 and b.dtype == np.float64:
            b, scale = narrow(b)
            return scale * self.solve(b, transpose=transpose)

        layout = Broadcast(self.shape[:-2], b.astype(np.result_type(b, self.dtype), copy=False))
        with np.errstate(all="ignore"):
            x = layout.unfold(self._solve(layout.b, transpose))
        if np.isfinite(x).all():
            return x
        if self.errors != "nan":
            raise np.linalg.LinAlgError("The solution overflows. Rescale a or b.")
        return fill_failures(x, layout.is_vector)

    def inv(self) -> Array:
        """The inverse. To apply it, `solve` is faster and more accurate."""
        return self.solve(np.eye(self.shape[-2], dtype=self.dtype))

    def rcond(self) -> Any:
        """An estimate of 1 / (‖A‖₁‖A⁻¹‖₁), for the matrix as given: bad scaling makes it small."""
        inverse = self._with_errors("nan").inv()
        with np.errstate(all="ignore"):
            condition = one_norm(self.to_array()) * one_norm(inverse)
        return np.nan_to_num(1 / np.maximum(condition, 1))[()]

    def _with_errors(self, errors: str) -> "Factor":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), errors=errors)
        return twin

    def __matmul__(self, other: "Factor") -> "Product":
        return Product(self, other) if isinstance(other, Factor) else NotImplemented

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"


def one_norm(a: Array) -> Array:
    return np.abs(a).sum(-2, dtype=np.float64).max(-1, initial=0)


class Product(Factor):
    """A product of square factors, as made by ``f @ g``. It solves with each in turn.

    Attributes
    ----------
    factors : tuple of Factor

    Examples
    --------
    >>> l = fastopt.Triangular([[2, 0], [1, 1]])
    >>> (l @ fastopt.Diagonal([1, 3])).to_array()
    array([[2., 0.],
           [1., 3.]])
    """

    def __init__(self, first: Factor, *others: Factor) -> None:
        self.factors: tuple[Factor, ...] = ()
        for factor in (first, *others):
            self.factors += factor.factors if isinstance(factor, Product) else (factor,)
        shapes = [factor.shape for factor in self.factors]
        if len({size for shape in shapes for size in shape[-2:]}) > 1:
            raise ValueError(f"Factors must be square and of one order, not of shapes {shapes}.")
        self.shape = np.broadcast_shapes(*(shape[:-2] for shape in shapes)) + first.shape[-2:]
        self.dtype = np.result_type(*(factor.dtype for factor in self.factors))

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        x = as_real(b, "b")
        x = x.astype(np.promote_types(x.dtype, self.dtype), copy=False)
        if x.ndim == 1 and len(self.shape) > 2:
            require_rows(x, self.shape[-1])
            return self.solve(x[:, None], transpose=transpose)[..., 0]

        # A failure that one factor has turned into NaN is not the next factor's bad input.
        passes_nan = False
        for factor in reversed(self.factors) if transpose else self.factors:
            if passes_nan and np.isnan(x).any():
                failed = np.isnan(x).any((-2, -1)[-x.ndim :], keepdims=True)
                spoiled = np.where(failed, np.nan, 1).astype(x.dtype)
                x = factor.solve(np.nan_to_num(x), transpose=transpose) * spoiled
            else:
                x = factor.solve(x, transpose=transpose)
            passes_nan |= factor.errors == "nan"
        return x

    def _with_errors(self, errors: str) -> Factor:
        return Product(*(factor._with_errors(errors) for factor in self.factors))

    def to_array(self) -> Array:
        return reduce(np.matmul, (factor.to_array() for factor in self.factors))

    def slogdet(self) -> Determinant:
        signs, logarithms = zip(*(factor.slogdet() for factor in self.factors), strict=True)
        return Determinant(reduce(np.multiply, signs), reduce(np.add, logarithms))

    def __repr__(self) -> str:
        return " @ ".join(map(repr, self.factors))
