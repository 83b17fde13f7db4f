"""Test matrices, and the measures of accuracy that the tests share."""

import mpmath
import numpy as np
import pytest

precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])

# Every size up to 100, then both sides of each change of algorithm or of block width.
SIZES = [*range(101), 127, 161, 171, 193, 257, 303, 421]


def orthogonal(rng, n):
    return np.linalg.qr(rng.normal(size=(n, n)))[0]


def general(rng, n, condition=100.0):
    return orthogonal(rng, n) * np.geomspace(1, 1 / condition, n) @ orthogonal(rng, n)


def symmetric(rng, n, condition=100.0, definite=False):
    q = orthogonal(rng, n)
    signs = 1 if definite else rng.choice([-1, 1], n)
    a = q * (signs * np.geomspace(1, 1 / condition, n)) @ q.T
    return (a + a.T) / 2


def positive(rng, n, condition=100.0):
    return symmetric(rng, n, condition, definite=True)


def lower_triangle(rng, n):
    return np.tril(rng.normal(size=(n, n)), -1) / (n + 1) ** 0.5 + np.diag(rng.uniform(1, 2, n))


def wilkinson(n):
    a = np.eye(n) - np.tril(np.ones((n, n)), -1)
    a[:, -1] = 1
    return a


def kahan(n, angle=1.2):
    upper = np.eye(n) - np.cos(angle) * np.triu(np.ones((n, n)), 1)
    return np.sin(angle) ** np.arange(n)[:, None] * upper


def kkt(rng, variables, constraints):
    c = rng.normal(size=(constraints, variables))
    return np.block([[positive(rng, variables), c.T], [c, np.zeros((constraints, constraints))]])


def layouts(a):
    """The same numbers, held in each way that users hold them."""
    yield a
    yield np.asfortranarray(a)
    yield np.flip(np.flip(a).copy())
    yield np.repeat(a, 2, -1)[..., ::2]
    yield np.concatenate([a, a], -1)[..., : a.shape[-1]]
    yield a.astype(a.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


def backward_error(a, x, b):
    """max ‖b − Ax‖∞ / (‖A‖∞‖x‖∞) over columns and items, in units of x's epsilon."""
    eps = np.finfo(x.dtype).eps
    wide = np.float64 if x.dtype == np.float32 or x.size > 3000 else np.longdouble
    a, x, b = (np.asarray(array, wide) for array in (a, x, b))
    if b.ndim == 1:
        x, b = x[..., None], b[:, None]
    norm = np.abs(a).sum(-1).max(-1, initial=0)[..., None]
    errors = np.abs(b - a @ x).max(-2, initial=0) / (norm * np.abs(x).max(-2, initial=0) + 1e-300)
    return errors.max(initial=0) / eps


def exact_solution(a, b):
    with mpmath.workdps(150):
        x = mpmath.lu_solve(mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist()))
    return np.array(x.tolist(), float).ravel()
