"""Stacks of matrices."""

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import cholesky, inv, qr, slogdet, solve

import fastopt
from fastopt import LDL, LU, QR, Cholesky


def general(a):
    return a


def positive(a):
    return a @ a.mT + a.shape[-1] * np.eye(a.shape[-1], dtype=a.dtype)


def lower(a):
    return cholesky(positive(a))


def symmetric(a):
    return a + a.mT


def graded(a):
    units = np.geomspace(1e-3, 1e3, a.shape[-1], dtype=a.dtype)
    return a * units * units[:, None]


def solves(a, b, x):
    return a, x, b


def inverts(a, b, x):
    return a, x, np.eye(a.shape[-1])


def has_determinant(a, b, parts):
    ratios = (parts[0] * np.exp(parts[1] - slogdet(a).logabsdet))[..., None, None]
    return ratios, slogdet(a).sign[..., None, None], 1


# A job is how to make a, our call, the peer's, and the x, y and z of a result for which xy = z.
JOBS = {
    "solve": (general, fastopt.solve, solve, solves),
    "solve, graded": (graded, fastopt.solve, solve, solves),
    "solve, positive": (positive, lambda a, b: fastopt.solve(a, b, assume_a="pos"), solve, solves),
    "solve, symmetric": (
        symmetric,
        lambda a, b: fastopt.solve(a, b, assume_a="sym"),
        solve,
        solves,
    ),
    "solve_triangular": (lower, fastopt.solve_triangular, solve, solves),
    "inv": (general, lambda a, b: fastopt.inv(a), lambda a, b: inv(a), inverts),
    "Cholesky.L": (
        positive,
        lambda a, b: Cholesky(a).L,
        lambda a, b: cholesky(a),
        lambda a, b, factor: (factor, factor.mT, a),
    ),
    "Cholesky.solve": (positive, lambda a, b: Cholesky(a).solve(b), solve, solves),
    "Cholesky.inv": (positive, lambda a, b: Cholesky(a).inv(), lambda a, b: inv(a), inverts),
    "Cholesky.slogdet": (
        positive,
        lambda a, b: Cholesky(a).slogdet(),
        lambda a, b: slogdet(a),
        has_determinant,
    ),
    "LU.solve": (general, lambda a, b: LU(a).solve(b), solve, solves),
    "LU.slogdet": (general, lambda a, b: LU(a).slogdet(), lambda a, b: slogdet(a), has_determinant),
    "LU.P, L and U": (
        general,
        lambda a, b: (f := LU(a)) and (f.P, f.L, f.U),
        lambda a, b: scipy.linalg.lu(a),
        lambda a, b, parts: (parts[0] @ parts[1], parts[2], a),
    ),
    "LDL.solve": (symmetric, lambda a, b: LDL(a).solve(b), solve, solves),
    "LDL.slogdet": (
        symmetric,
        lambda a, b: LDL(a).slogdet(),
        lambda a, b: slogdet(a),
        has_determinant,
    ),
    "QR.Q and R": (
        general,
        lambda a, b: (f := QR(a)) and (f.Q, f.R),
        lambda a, b: qr(a),
        lambda a, b, parts: (*parts, a),
    ),
    "QR.solve": (general, lambda a, b: QR(a).solve(b), solve, solves),
}

# The ranges of the order and of the number of items.
SHAPES = {
    "few": ((2, 8), (2, 10)),
    "tiny": ((2, 6), (2000, 10_000)),
    "small": ((8, 32), (200, 600)),
    "large": ((41, 130), (10, 30)),
}

# Other ways to hold a and b.
LAYOUTS = {
    "float32": lambda a, b: (a.astype(np.float32), b.astype(np.float32)),
    "Fortran order": lambda a, b: (np.asfortranarray(a), np.asfortranarray(b)),
    "transposed": lambda a, b: (a.mT.copy().mT, b),
    "strided": lambda a, b: (a.repeat(2, -1)[..., ::2], b.repeat(2, -1)[..., ::2]),
    "two batch axes": lambda a, b: (np.stack([a, a], 1), np.stack([b, b], 1)),
    "one b": lambda a, b: (a, b[0]),
    "one a": lambda a, b: (a[0], b),
    "40 columns": lambda a, b: (a, b * np.arange(1.0, 41)),
}
CASES = [(job, shape, None) for job in JOBS for shape in SHAPES]
CASES += [("solve", shape, layout) for shape in ("tiny", "small") for layout in LAYOUTS]


@pytest.mark.parametrize(("job", "shape", "layout"), CASES)
def test_stack(sweep, fresh, size, job, shape, layout):
    make, ours, peer, equation = JOBS[job]
    n, count = (size(*limits) for limits in SHAPES[shape])
    a, b = make(fresh.standard_normal((count, n, n))), fresh.standard_normal((count, n, 1))
    if layout:
        a, b = LAYOUTS[layout](a, b)

    def check(result):
        x, y, z = equation(a, b, result)
        rounding = np.sqrt(np.finfo(a.dtype).eps) * (np.abs(x) @ np.abs(y)).max(-2, keepdims=True)
        assert (np.abs(x @ y - z) <= rounding).all()

    name = ", ".join(filter(None, [job, f"{count:,} of order {n}", layout]))
    sweep(name, lambda: ours(a, b), {"NumPy or SciPy": lambda: peer(a, b)}, check)
