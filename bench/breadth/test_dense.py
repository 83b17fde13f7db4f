"""Single matrices.

A peer that works from factors starts from its own, made beforehand, as ours does.
"""

import numpy as np
import pytest
import scipy.linalg as sl
from scipy.linalg import lapack

import fastopt
from fastopt import LDL, LU, Cholesky, Diagonal, Orthogonal, Permutation, Triangular

RANGES = {"small": (3, 12), "medium": (30, 150), "large": (300, 600)}
every_size = pytest.mark.parametrize("scale", RANGES)
both_ends = pytest.mark.parametrize("scale", ["small", "large"])


class Problem:
    """Well-conditioned matrices of one order, precision and layout, all drawn afresh."""

    def __init__(self, sweep, fresh, n):
        self.sweep, self.fresh, self.n = sweep, fresh, n
        self.dtype, self.order = fresh.choice(["float64", "float32"]), fresh.choice(["C", "F"])
        self.b = self.normal(n)

    def normal(self, *shape):
        return self.fresh.standard_normal(shape, self.dtype)

    def matrix(self, kind):
        q = np.linalg.qr(self.fresh.normal(size=(self.n, self.n)))[0]
        d = self.fresh.uniform(1, 2, self.n)
        if kind == "symmetric":
            d[::2] *= -1
        a = (q * d) @ q.T
        a = {
            "general": q * d,
            "orthogonal": q,
            "lower triangular": np.tril(a),
            "diagonal": np.diag(d),
            "permutation": self.fresh.permutation(np.diag(d)),
        }.get(kind, (a + a.T) / 2)
        return np.asarray(a, self.dtype, self.order)

    def row(self, job, ours, peers, check):
        """`check` is a function, or else the expected result."""

        def is_close(result):
            tolerance = 2e3 * np.finfo(self.dtype).eps * np.abs(check).max()
            np.testing.assert_allclose(result, check, 0, tolerance)

        job = f"{job}, n = {self.n}, {self.dtype}, {self.order} order"
        self.sweep(job, ours, peers, check if callable(check) else is_close)

    def solve(self, job, a, b, check=None, **told):
        peers = {
            "numpy.linalg.solve": lambda: np.linalg.solve(a, b),
            "scipy.linalg.solve": lambda: sl.solve(a, b, **(told if told in SCIPY_KNOWS else {})),
        }
        check = check or np.linalg.solve(a, b)
        self.row(f"solve, {job}", lambda: fastopt.solve(a, b, **told), peers, check)


SCIPY_KNOWS = [{"assume_a": kind} for kind in ("positive definite", "symmetric", "diagonal")]


@pytest.fixture
def p(sweep, fresh, size, scale):
    return Problem(sweep, fresh, size(*RANGES[scale]))


def small_residual(a, b):
    """Small in each row's own units."""

    def check(x):
        assert (np.abs(a @ x - b) <= 1e4 * np.finfo(x.dtype).eps * (np.abs(a) @ np.abs(x))).all()

    return check


def is_rcond_of(a):
    def check(rcond):
        assert 0.99 < rcond * np.linalg.cond(a, 1) < 10

    return check


@both_ends
def test_structures(p):
    for kind in ("positive definite", "symmetric", "diagonal", "permutation", "lower triangular"):
        p.solve(f"{kind}, detected", p.matrix(kind), p.b)
    for kind in ("positive definite", "symmetric", "diagonal", "orthogonal"):
        p.solve(f"{kind}, told", p.matrix(kind), p.b, assume_a=kind)


@every_size
def test_awkward_input(p):
    a, n = p.matrix("general"), p.n
    p.solve("3 columns", a, p.normal(n, 3))
    p.solve("strided", np.repeat(a, 2, 1)[:, ::2], np.repeat(p.b, 2)[::2])
    if n < 200:
        p.solve("lists", a.tolist(), p.b.tolist())
        p.solve("2,000 columns", a, p.normal(n, 2000))
    scaled = a * np.logspace(-6, 6, n, dtype=p.dtype)[:, None]
    p.solve("badly scaled", scaled, p.b, small_residual(scaled, p.b))
    values = np.geomspace(1, 300 * n * np.finfo(p.dtype).eps, n, dtype=p.dtype)
    ill = p.matrix("orthogonal") * values @ p.matrix("orthogonal")
    p.solve("ill-conditioned", ill, p.b, small_residual(ill, p.b))

    f, theirs = LU(scaled), sl.lu_factor(scaled)
    peers = {"lu_solve": lambda: sl.lu_solve(theirs, p.b)}
    p.row("LU.solve, badly scaled", lambda: f.solve(p.b), peers, small_residual(scaled, p.b))


@every_size
@pytest.mark.parametrize("kind", ["general", "positive definite", "symmetric", "lower triangular"])
def test_inv(p, kind):
    a = p.matrix(kind)
    peers = {"numpy.linalg.inv": lambda: np.linalg.inv(a), "scipy.linalg.inv": lambda: sl.inv(a)}
    p.row(f"inv, {kind}", lambda: fastopt.inv(a), peers, np.linalg.inv(a))


@every_size
def test_cholesky(p):
    a, b, v = p.matrix("positive definite"), p.b, p.b / np.linalg.norm(2 * p.b)
    f, low, wide = Cholesky(a), np.asfortranarray(np.linalg.cholesky(a)), p.normal(p.n, 4)
    potri, pocon, lange = lapack.get_lapack_funcs(("potri", "pocon", "lange"), (a,))
    eye = np.eye(p.n, dtype=p.dtype)

    def factors(matrix):
        return {
            "numpy.linalg.cholesky": lambda: np.linalg.cholesky(matrix()),
            "scipy.linalg.cholesky": lambda: sl.cholesky(matrix(), lower=True),
        }

    def mirrored(half):
        return half + np.tril(half, -1).T

    p.row("Cholesky(a).L", lambda: Cholesky(a).L, factors(lambda: a), low)
    for job, side in (("solve", b), ("solve, 4 columns", wide)):
        peers = {"cho_solve": lambda side=side: sl.cho_solve((low, True), side)}
        p.row(f"Cholesky.{job}", lambda side=side: f.solve(side), peers, np.linalg.solve(a, side))
    peers = {
        "cho_solve": lambda: sl.cho_solve((low, True), eye),
        "potri": lambda: mirrored(potri(low, lower=True)[0]),
    }
    p.row("Cholesky.inv", f.inv, peers, np.linalg.inv(a))
    peers = {"NumPy on the factor": lambda: (1, 2 * np.log(low.diagonal()).sum())}
    p.row("Cholesky.slogdet", f.slogdet, peers, np.linalg.slogdet(a))
    peers = {"lange and pocon": lambda: pocon(low, lange("I", a.T), "L")[0]}
    p.row("Cholesky.rcond", f.rcond, peers, is_rcond_of(a))
    peers = factors(lambda: a + np.outer(v, v))
    p.row("Cholesky.update", lambda: f.update(v).L, peers, np.linalg.cholesky(a + np.outer(v, v)))
    peers = factors(lambda: a - np.outer(v, v))
    p.row(
        "Cholesky.downdate", lambda: f.downdate(v).L, peers, np.linalg.cholesky(a - np.outer(v, v))
    )


@every_size
def test_lu(p):
    a, b = p.matrix("general"), p.b
    f, theirs, norm = LU(a), sl.lu_factor(a), np.linalg.norm(a, 1)
    gecon = lapack.get_lapack_funcs("gecon", (a,))

    def parts():
        f = LU(a)
        return f.P, f.L, f.U

    def multiply_back(parts):
        np.testing.assert_allclose(np.linalg.multi_dot(parts), a, 0, 1e3 * np.finfo(a.dtype).eps)

    p.row("LU(a) with P, L and U", parts, {"scipy.linalg.lu": lambda: sl.lu(a)}, multiply_back)
    peers = {"lu_solve": lambda: sl.lu_solve(theirs, b)}
    p.row("LU.solve", lambda: f.solve(b), peers, np.linalg.solve(a, b))
    peers = {"lu_solve": lambda: sl.lu_solve(theirs, b, 1)}
    p.row(
        "LU.solve, transposed", lambda: f.solve(b, transpose=True), peers, np.linalg.solve(a.T, b)
    )
    peers = {"numpy.linalg.slogdet": lambda: np.linalg.slogdet(a)}
    p.row("LU(a).slogdet", lambda: LU(a).slogdet(), peers, np.linalg.slogdet(a))
    p.row("LU.rcond", f.rcond, {"gecon": lambda: gecon(theirs[0], norm)[0]}, is_rcond_of(a))


@both_ends
def test_ldl(p):
    a = p.matrix("symmetric")

    def parts():
        f = LDL(a)
        return f.P, f.L, f.D

    def multiply_back(parts):
        low, d = (parts[0] @ parts[1], parts[2]) if parts[2].ndim == 2 else parts[:2]
        np.testing.assert_allclose(low @ d @ low.T, a, 0, 1e3 * np.finfo(a.dtype).eps)

    def count_signs():
        values = np.linalg.eigvalsh(a)
        return np.count_nonzero(values > 0), np.count_nonzero(values < 0), 0

    p.row("LDL(a) with P, L and D", parts, {"scipy.linalg.ldl": lambda: sl.ldl(a)}, multiply_back)
    p.row("LDL(a).inertia", lambda: LDL(a).inertia, {"eigvalsh": count_signs}, count_signs())


@both_ends
def test_triangular(p):
    a, b, wide = p.matrix("lower triangular"), p.b, p.normal(p.n, 4)
    f, x, trcon = Triangular(a), np.linalg.solve(a, b), lapack.get_lapack_funcs("trcon", (a,))
    peers = {"solve_triangular": lambda: sl.solve_triangular(a, b, lower=True)}
    p.row("Triangular(a).solve", lambda: Triangular(a).solve(b), peers, x)
    p.row("Triangular(a, lower=True).solve", lambda: Triangular(a, lower=True).solve(b), peers, x)
    p.row("solve_triangular, either triangle", lambda: fastopt.solve_triangular(a, b), peers, x)
    peers = {"solve_triangular": lambda: sl.solve_triangular(a, wide, "T", lower=True)}
    x = np.linalg.solve(a.T, wide)
    p.row(
        "Triangular.solve, transposed, 4 columns", lambda: f.solve(wide, transpose=True), peers, x
    )
    peers = {"NumPy": lambda: (np.sign(a.diagonal()).prod(), np.log(abs(a.diagonal())).sum())}
    p.row("Triangular.slogdet", f.slogdet, peers, np.linalg.slogdet(a))
    p.row("Triangular.rcond", f.rcond, {"trcon": lambda: trcon(a, uplo="L")[0]}, is_rcond_of(a))


@pytest.mark.parametrize(("scale", "batch"), [("small", ()), ("large", ()), ("small", (3000,))])
def test_easy_factors(p, batch):
    """The peers are bare NumPy expressions, which check nothing."""
    n, job = p.n, "solve, a stack of 3,000" if batch else "solve"
    b = p.normal(*batch, n, 1) if batch else p.b
    d = 1 + np.abs(p.normal(*batch, n))
    q = np.linalg.qr(p.normal(*batch, n, n).astype(float))[0].astype(p.dtype)
    order = p.normal(*batch, n).argsort()
    back, divisors = order.argsort().reshape(b.shape), d.reshape(b.shape)
    cases = [
        (Diagonal(d), lambda: b / divisors),
        (Orthogonal(q), lambda: q.mT @ b),
        (Permutation(order), lambda: np.take_along_axis(b, back, 1) if batch else b[back]),
    ]
    for f, peer in cases:
        p.row(f"{type(f).__name__}.{job}", lambda f=f: f.solve(b), {"NumPy": peer}, peer())

    low = np.tril(p.normal(*batch, n, n)) / n + np.eye(n, dtype=p.dtype)
    a, f = low * d[..., None, :], Triangular(low) @ Diagonal(d)
    peers = {"numpy.linalg.solve": lambda: np.linalg.solve(a, b)}
    if not batch:
        peers["solve_triangular"] = lambda: sl.solve_triangular(low, b, lower=True) / d
    p.row(f"(Triangular @ Diagonal).{job}", lambda: f.solve(b), peers, np.linalg.solve(a, b))
    peers = {"numpy.linalg.slogdet": lambda: np.linalg.slogdet(q)[0]}
    job = job.replace("solve", "slogdet")
    p.row(
        f"Orthogonal(q).{job}", lambda: Orthogonal(q).slogdet()[0], peers, np.linalg.slogdet(q)[0]
    )
