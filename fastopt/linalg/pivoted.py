"""A = PLU and A = PLDLᵀPᵀ."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.call import as_square
from _fastopt.linalg.determinants import stack_slogdet
from _fastopt.linalg.parts import inertias, part_of
from _fastopt.linalg.pivoted import Systems, decompose_systems
from _fastopt.linalg.solve import invert, solve_systems
from _fastopt.linalg.storing import export_systems, restore_systems
from fastopt.linalg.factor import Determinant, Factor, checked_copy

# Up to this order, factoring a stack again in SIMD lanes is faster than using stored factors.
LANES_LIMIT = 16


class Pivoted(Factor):
    """What LU and LDL share."""

    _form: ClassVar[str]
    _matrices: Array | None = None  # of a small stack, which is factored only for its parts

    @cached_property
    def _systems(self) -> Systems:
        return decompose_systems(self._matrices, self._form, False, self.errors)

    def solve(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        if self._matrices is None:
            return self._systems.solve(b, transpose, self.errors)
        return solve_systems(self._matrices, b, "general", self.errors, transpose)

    def inv(self) -> Array:
        if self._matrices is None:
            return self._systems.invert(self.errors)
        return invert(self._matrices, "general", self.errors)

    def slogdet(self) -> Determinant:
        if self._matrices is not None:
            return Determinant(*stack_slogdet(self._matrices))
        both = part_of(self._systems, "sign and logarithm")
        if both.ndim == 1:
            return Determinant(both[0], both[1])
        return Determinant(both[..., 0], both[..., 1])

    def rcond(self) -> Any:
        return part_of(self._systems, "rcond")[..., 0][()]

    @cached_property
    def P(self) -> Array:
        """The permutation matrix."""
        return part_of(self._systems, "P")

    @cached_property
    def L(self) -> Array:
        """The lower triangular factor, with ones on its diagonal."""
        return part_of(self._systems, "L")

    def _scaled_product(self) -> Array:
        """The product of the factors of B = RAC, for the diagonal scalings R and C."""
        raise NotImplementedError

    def to_array(self) -> Array:
        arrays = export_systems(self._systems)

        # Where elimination grew too much to be multiplied back, B itself was kept.
        with np.errstate(all="ignore"):
            matrices = self._scaled_product().reshape(arrays["factors"].shape)
        for item, (kept, _) in arrays["kept"].items():
            matrices[item] = kept
        rows, columns = 1 - np.frexp(arrays["scales"])[1].swapaxes(0, 1)
        return np.ldexp(matrices, rows[:, :, None] + columns[:, None, :]).reshape(self.shape)

    def _state(self) -> dict[str, Any]:
        state = {"shape": self.shape, "errors": self.errors}
        if self._matrices is None:
            return state | {"arrays": export_systems(self._systems)}
        return state | {"matrices": self._matrices}

    def _restore(self, state: dict[str, Any]) -> None:
        self.shape, self.errors = state["shape"], state["errors"]
        if "matrices" in state:
            self._matrices = as_square(state["matrices"], "a")
            self.dtype = self._matrices.dtype
        else:
            self._systems = restore_systems(self.shape, self._form, state["arrays"])
            self.dtype = self._systems.dtype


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
        a = as_square(a, "a")
        if a.ndim > 2 and a.shape[-1] <= LANES_LIMIT:
            self._matrices = checked_copy(a, "a", 2, errors)
        else:
            self._systems = decompose_systems(a, "general", False, errors)
        self.shape, self.dtype, self.errors = a.shape, a.dtype, errors

    @cached_property
    def U(self) -> Array:
        """The upper triangular factor."""
        return part_of(self._systems, "U or D")

    def _scaled_product(self) -> Array:
        return self.P @ part_of(self._systems, "scaled L") @ part_of(self._systems, "scaled U or D")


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
        a = as_square(a, "a")
        if lower is not None:
            self._systems = decompose_systems(a, "symmetric lower", not lower, errors)
        elif a.ndim > 2 and a.shape[-1] <= LANES_LIMIT and not np.count_nonzero(a != a.mT):
            self._matrices = checked_copy(a, "a", 2, errors)
        else:
            self._systems = decompose_systems(a, "symmetric", False, errors)
        self.shape, self.dtype, self.errors = a.shape, a.dtype, errors

    @cached_property
    def D(self) -> Array:
        """The block diagonal factor."""
        return part_of(self._systems, "U or D")

    @cached_property
    def inertia(self) -> Inertia:
        """The numbers of positive, negative and zero eigenvalues; arrays for a stack.

        Only a matrix that is singular to working precision has any that count as zero.
        """
        counts = inertias(self._systems)

        # L can amplify rounding errors in D, so D alone does not show which eigenvalues are zero.
        if np.count_nonzero(counts[..., 2]):
            singular = counts[..., 2] > 0
            values = np.linalg.eigvalsh(self._scaled_product()[singular])
            sizes = np.abs(values)
            noise = (4 + self.shape[-1]) * np.finfo(self.dtype).eps * sizes.max(1)
            values *= sizes > np.maximum(noise, sizes.min(1))[:, None]
            counts[singular] = np.sum([values > 0, values < 0, values == 0], -1).T
        return Inertia(*(counts.tolist() if counts.ndim == 1 else np.moveaxis(counts, -1, 0)))

    def _scaled_product(self) -> Array:
        left = self.P @ part_of(self._systems, "scaled L")
        return left @ part_of(self._systems, "scaled U or D") @ left.swapaxes(-1, -2)
