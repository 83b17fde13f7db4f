"""AX = B in one call."""

from numpy.typing import ArrayLike

from _fastopt.linalg.broadcast import Array
from _fastopt.linalg.solve import invert, solve_systems
from fastopt.linalg.easy import Orthogonal

FORMS = {
    None: "unknown",
    "gen": "general",
    "general": "general",
    "sym": "symmetric",
    "symmetric": "symmetric",
    "her": "symmetric",
    "hermitian": "symmetric",
    "pos": "positive",
    "positive definite": "positive",
    "lower": "lower",
    "lower triangular": "lower",
    "upper": "upper",
    "upper triangular": "upper",
    "diagonal": "diagonal",
    "permutation": "permutation",
    "orthogonal": "orthogonal",
    "tridiagonal": "general",
    "banded": "general",
}


def solve(
    a: ArrayLike, b: ArrayLike, *, assume_a: str | None = None, errors: str = "raise"
) -> Array:
    """Solve ``a @ x = b`` for a square matrix, or for each one of a stack.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    b : array_like, shape (n,) or (..., n, k)
        A vector only when it is 1-D. Stacks broadcast, and each matrix is factored once.
    assume_a : str, optional
        By default the structure is detected. ``"diagonal"``, ``"lower"`` and ``"upper"`` read
        only that part of `a`. ``"permutation"``, ``"orthogonal"``, ``"pos"`` and ``"sym"`` are
        checked. ``"gen"`` always uses LU. SciPy's longer spellings work too.
    errors : {"raise", "nan", "ignore"}
        ``"nan"`` fills the items that fail with NaN. ``"ignore"`` skips the condition test.

    Returns
    -------
    ndarray
        float32 if both `a` and `b` are, and otherwise float64.

    Raises
    ------
    SingularMatrixError
        If `a` is singular to working precision even with its rows and columns equilibrated.
    NotPositiveDefiniteError
        If ``assume_a="pos"`` is wrong.

    Examples
    --------
    >>> fastopt.solve([[3, 1], [2, 4]], [5, 10])
    array([1., 2.])
    """
    try:
        form = FORMS[assume_a]
    except (KeyError, TypeError):
        choices = ", ".join(map(repr, FORMS))
        raise ValueError(f"assume_a must be one of {choices}, not {assume_a!r}.") from None
    if form == "orthogonal":
        return Orthogonal(a, errors=errors).solve(b)
    return solve_systems(a, b, form, errors)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool | None = None,
    transpose: bool = False,
    unit_diagonal: bool = False,
    errors: str = "raise",
) -> Array:
    """Solve ``a @ x = b`` for a triangular matrix, or a stack of them, by substitution.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    b : array_like, shape (n,) or (..., n, k)
    lower : bool, optional
        Read only the lower, or only the upper, triangle. By default the other must be zero.
    transpose : bool
        Solve ``a.T @ x = b``.
    unit_diagonal : bool
        Take the diagonal as ones, without reading it.
    errors : {"raise", "nan", "ignore"}
        As for `solve`.

    Examples
    --------
    >>> fastopt.solve_triangular([[2, 0], [1, 4]], [2, 9])
    array([1., 2.])
    """
    form = "triangular" if lower is None else "lower" if lower else "upper"
    return solve_systems(a, b, "unit " + form if unit_diagonal else form, errors, transpose)


def inv(a: ArrayLike, *, errors: str = "raise") -> Array:
    """The inverse of a square matrix, or of each one of a stack.

    To apply an inverse, use `solve`, or a factor such as `LU` for many right-hand sides: that is
    several times faster than ``inv(a) @ b``, and leaves a smaller residual.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    errors : {"raise", "nan", "ignore"}
        As for `solve`.

    Examples
    --------
    >>> fastopt.inv([[2, 1], [4, 4]])
    array([[ 1.  , -0.25],
           [-1.  ,  0.5 ]])
    """
    return invert(a, "unknown", errors)
