"""A = PLU and A = PLDLᵀPᵀ.

A badly scaled A is factored as B = RAC, for diagonal R and C of powers of two. Solves use B's
factors, and the arrays shown here are moved back to the caller's units, which rounds nothing.
"""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.pivoted import Systems, decompose_systems, restore_systems
from fastopt.linalg.factor import Determinant, Factor, determinant_of


class Pivoted(Factor):
    """What LU and LDL share. Their private arrays have one batch axis."""

    _form: ClassVar[str]
    _systems: Systems

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        return self._systems.solve(b, transpose, self.errors)

    def inv(self) -> Array:
        return self._systems.invert(self.errors)

    def rcond(self) -> Any:
        return self._stacked(self._systems.rconds())

    @cached_property
    def P(self) -> Array:
        """The permutation matrix."""
        return self._stacked(np.eye(self.shape[-1], dtype=self.dtype)[self._order].swapaxes(1, 2))

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        return self._systems.export()

    @cached_property
    def _order(self) -> Array:
        """The row of A that each row of the factors came from."""
        swaps = self._arrays["swaps"]
        items = np.arange(len(swaps))
        order = np.tile(np.arange(self.shape[-1]), (len(swaps), 1))
        for i, partners in enumerate(swaps.T):
            order[items, partners], order[:, i] = order[:, i].copy(), order[items, partners]
        return order

    def _exponents(self) -> tuple[Array, Array]:
        """Base-2 logarithms of R, in the order of the factors, and of C."""
        exponents = np.frexp(self._arrays["scales"])[1] - 1
        return np.take_along_axis(exponents[:, 0], self._order, 1), exponents[:, 1]

    def _unit_lower(self, factors: Array) -> Array:
        rows, _ = self._exponents()
        lower = np.tril(factors, -1) + np.eye(self.shape[-1], dtype=self.dtype)
        return self._unscaled(lower, rows, -rows)

    def _unscaled(self, matrices: Array, rows: Array, columns: Array) -> Array:
        if rows.any() or columns.any():
            matrices = np.ldexp(matrices, -rows[:, :, None] - columns[:, None, :])
        matrices[np.isnan(self._arrays["factors"][:, :1, :1]).any((1, 2))] = np.nan
        return self._stacked(matrices)

    def _matrix(self, product: Array) -> Array:
        """A, from PᵀB. Where elimination grew too much to be multiplied back, B itself was kept."""
        matrices = np.take_along_axis(product, np.argsort(self._order)[:, :, None], 1)
        for item, (kept, _) in self._arrays["kept"].items():
            matrices[item] = kept
        exponents = np.frexp(self._arrays["scales"])[1] - 1
        return self._unscaled(matrices, exponents[:, 0], exponents[:, 1])

    def _stacked(self, array: Array) -> Any:
        return array.reshape(self.shape[:-2] + array.shape[1:])[()]

    def _determinant(self, diagonal: Array, sign: Array) -> Determinant:
        for item, (q_sign, r_diagonal) in self._systems.qr_diagonals().items():
            sign[item], diagonal[item] = q_sign, r_diagonal
        log_scale = -np.log(2) * sum(exponents.sum(1) for exponents in self._exponents())
        return Determinant(*map(self._stacked, determinant_of(diagonal, sign, log_scale)))

    def _state(self) -> dict[str, Any]:
        return {"shape": self.shape, "errors": self.errors, "arrays": self._systems.export()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._systems = restore_systems(state["shape"], self._form, state["arrays"])
        self.shape, self.dtype, self.errors = state["shape"], self._systems.dtype, state["errors"]


class LU(Pivoted):
    """The factorisation ``a == P @ L @ U`` of a square matrix, or of each one of a stack.

    Rows are chosen by partial pivoting, after equilibration if `a` is badly scaled. The factors of
    a singular matrix exist: solving with them is what raises.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    errors : {"raise", "nan", "ignore"}
        As for `solve`.

    Examples
    --------
    >>> f = fastopt.LU([[2, 1], [4, 4]])
    >>> f.U
    array([[ 4.,  4.],
           [ 0., -1.]])
    >>> f.solve([4, 12])
    array([1., 2.])
    """

    _form = "general"

    def __init__(self, a: ArrayLike, *, errors: str = "raise") -> None:
        self._systems = systems = decompose_systems(a, "general", False, errors)
        self.shape = systems.shape
        self.dtype = systems.dtype
        self.errors = errors

    @cached_property
    def L(self) -> Array:
        """The lower triangular factor, with ones on its diagonal."""
        return self._unit_lower(self._arrays["factors"])

    @cached_property
    def U(self) -> Array:
        """The upper triangular factor."""
        return self._unscaled(np.triu(self._arrays["factors"]), *self._exponents())

    def to_array(self) -> Array:
        factors = self._arrays["factors"]
        unit = np.eye(self.shape[-1], dtype=self.dtype)
        with np.errstate(all="ignore"):
            return self._matrix((np.tril(factors, -1) + unit) @ np.triu(factors))

    def slogdet(self) -> Determinant:
        exchanges = (self._arrays["swaps"] != np.arange(self.shape[-1])).sum(1)
        return self._determinant(
            self._arrays["factors"].diagonal(0, 1, 2).copy(), (-1) ** exchanges
        )


class Inertia(NamedTuple):
    positive: Any
    negative: Any
    zero: Any


class LDL(Pivoted):
    """The factorisation ``a == P @ L @ D @ L.T @ P.T`` of a symmetric matrix, or of a stack.

    `D` has blocks of order 1 and 2, chosen by Bunch and Kaufman's rule, so `a` may be indefinite.
    The factors of a singular matrix exist: solving with them is what raises.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    lower : bool, optional
        Read only the lower, or only the upper, triangle. By default `a` must be symmetric to
        rounding.
    errors : {"raise", "nan", "ignore"}
        As for `solve`.

    Examples
    --------
    >>> f = fastopt.LDL([[0, 2, 1], [2, 0, 3], [1, 3, 0]])
    >>> f.solve([7, 11, 7])
    array([1., 2., 3.])
    >>> f.inertia
    Inertia(positive=1, negative=2, zero=0)
    """

    _form = "symmetric"

    def __init__(self, a: ArrayLike, *, lower: bool | None = None, errors: str = "raise") -> None:
        if lower is None:
            systems = decompose_systems(a, "symmetric", False, errors)
        else:
            systems = decompose_systems(a, "symmetric lower", not lower, errors)
        self._systems = systems
        self.shape = systems.shape
        self.dtype = systems.dtype
        self.errors = errors

    @cached_property
    def L(self) -> Array:
        """The lower triangular factor, with ones on its diagonal."""
        return self._unit_lower(self._arrays["factors"].swapaxes(1, 2))

    @cached_property
    def D(self) -> Array:
        """The block diagonal factor."""
        rows, _ = self._exponents()
        return self._unscaled(self._blocks(), rows, rows)

    def _blocks(self) -> Array:
        factors = self._arrays["factors"]
        blocks = np.zeros_like(factors)
        i = np.arange(self.shape[-1])
        blocks[:, i, i] = factors[:, i, i]
        blocks[:, i[1:], i[:-1]] = blocks[:, i[:-1], i[1:]] = self._arrays["couplings"][:, :-1]
        return blocks

    @cached_property
    def inertia(self) -> Inertia:
        """The numbers of positive, negative and zero eigenvalues; arrays for a stack.

        Only a matrix that is singular to working precision has any that count as zero.
        """
        values = self._eigenvalues()

        # L can amplify rounding errors in D, so D alone does not show which eigenvalues are zero.
        singular = ~np.isnan(self._arrays["singular_rcond"])
        if singular.any():
            upper = self._upper()[singular]
            exact = np.linalg.eigvalsh(upper.swapaxes(1, 2) @ self._blocks()[singular] @ upper)
            sizes = np.abs(exact)
            noise = (4 + self.shape[-1]) * np.finfo(self.dtype).eps * sizes.max(1)
            values[singular] = exact * (sizes > np.maximum(noise, sizes.min(1))[:, None])
        counts = (values > 0).sum(1), (values < 0).sum(1), (values == 0).sum(1)
        return Inertia(*(self._stacked(c) if self.shape[:-2] else int(c[0]) for c in counts))

    def _eigenvalues(self) -> Array:
        """Those of the scaled D. A block of order 2 has one of each sign."""
        values = self._arrays["factors"].diagonal(0, 1, 2).copy()
        item, i = np.nonzero(self._arrays["couplings"])
        upper, lower = values[item, i], values[item, i + 1]
        coupling = self._arrays["couplings"][item, i]
        mean = upper / 2 + lower / 2
        larger = mean + np.copysign(np.hypot(upper / 2 - lower / 2, coupling), mean)
        values[item, i] = larger
        values[item, i + 1] = upper / larger * lower - coupling / larger * coupling
        return values

    def _upper(self) -> Array:
        return np.triu(self._arrays["factors"], 1) + np.eye(self.shape[-1], dtype=self.dtype)

    def to_array(self) -> Array:
        upper = self._upper()
        right = np.take_along_axis(upper, np.argsort(self._order)[:, None, :], 2)
        return self._matrix(upper.swapaxes(1, 2) @ self._blocks() @ right)

    def slogdet(self) -> Determinant:
        values = self._eigenvalues()
        return self._determinant(values, np.ones(len(values)))
