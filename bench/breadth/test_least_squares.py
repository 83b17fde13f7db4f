"""Least squares and QR."""

import numpy as np
import pytest
import scipy.linalg

import fastopt

SHAPES = {
    "tiny": ((6, 20), (2, 5)),
    "small": ((50, 300), (8, 30)),
    "tall": ((3000, 20_000), (8, 40)),
    "square": ((200, 230), (120, 200)),
    "wide": ((20, 80), (200, 800)),
}


def with_singular_values(rng, m, n, values):
    left, right = (np.linalg.qr(rng.standard_normal((k, len(values))))[0] for k in (m, n))
    a = left * values @ right.T
    return a / np.linalg.norm(a, axis=0)  # so that the peers decide the rank as we do


# Each kind gives the singular values for an order, the rcond, and the number of right-hand sides.
KINDS = {
    "plain": (lambda p: np.linspace(1, 2, p), None, 1),
    "ill-conditioned": (lambda p: np.geomspace(1, 1e-6, p), None, 1),
    "100 columns of b": (lambda p: np.linspace(1, 2, p), None, 100),
    "ill-conditioned, 100 columns of b": (lambda p: np.geomspace(1, 1e-6, p), None, 100),
    "rank one short": (lambda p: np.linspace(1, 2, p - 1), None, 1),
    "half rank": (lambda p: np.linspace(1, 2, p // 2), None, 1),
    "borderline rank": (lambda p: np.geomspace(1, 1e-20, p), None, 1),
    "rcond in a gap": (lambda p: np.where(np.arange(p) < 0.7 * p - 0.5, 1, 1e-9), 1e-5, 1),
    "rcond in a slope": (lambda p: np.geomspace(1, 1e-8, p), 1e-5, 1),
}


def is_stationary(a, b, rcond=None):
    """The residual is orthogonal to the columns, to rounding or to the truncation."""
    scale = np.linalg.norm(a)

    def check(x):
        bound = max(rcond or 0, 1e4 * np.finfo(a.dtype).eps) * scale
        assert np.linalg.norm(a.mT @ (a @ x - b)) < bound * (
            scale * np.linalg.norm(x) + np.linalg.norm(b)
        )

    return check


def peers_for(a, b, rcond=None):
    cond = rcond or 100 * np.finfo(a.dtype).eps
    peers = {"scipy gelsy": lambda: scipy.linalg.lstsq(a, b, cond, lapack_driver="gelsy")[0]}
    if a.ndim == 2:
        return peers | {"numpy.linalg.lstsq": lambda: np.linalg.lstsq(a, b, rcond)[0]}
    return peers | {"numpy.linalg.pinv": lambda: np.linalg.pinv(a, cond) @ b}


@pytest.fixture
def shape(request, size):
    return tuple(size(*limits) for limits in SHAPES[request.param])


@pytest.mark.parametrize("shape", SHAPES, indirect=True)
@pytest.mark.parametrize("kind", KINDS)
def test_lstsq(sweep, fresh, shape, kind):
    values, rcond, k = KINDS[kind]
    a = with_singular_values(fresh, *shape, values(min(shape)))
    b = fresh.standard_normal((len(a), k))
    job = "lstsq {:,} × {}, {}".format(*shape, kind)
    peers = peers_for(a, b, rcond)
    sweep(job, lambda: fastopt.lstsq(a, b, rcond).x, peers, is_stationary(a, b, rcond))


@pytest.mark.parametrize("shape", ["tiny", "tall"], indirect=True)
@pytest.mark.parametrize("way", ["float32", "strided", "weighted", "unpacked"])
def test_lstsq_interfaces(sweep, fresh, shape, way):
    dtype = np.float32 if way == "float32" else np.float64
    a, b = fresh.standard_normal(shape, dtype), fresh.standard_normal(shape[0], dtype)
    a = a.repeat(2, 1)[:, ::2] if way == "strided" else a
    ours, peers, check = lambda: fastopt.lstsq(a, b).x, peers_for(a, b), is_stationary(a, b)
    if way == "unpacked":
        ours = lambda: (*fastopt.lstsq(a, b),)[0]  # noqa: E731
        del peers["scipy gelsy"]
    if way == "weighted":
        weights = fresh.random(len(a)) + 0.1
        roots = np.sqrt(weights)
        ours = lambda: fastopt.lstsq(a, b, weights=weights).x  # noqa: E731
        peers = {"numpy.linalg.lstsq": lambda: np.linalg.lstsq(a * roots[:, None], b * roots)[0]}
        check = is_stationary(a * roots[:, None], b * roots)
    sweep("lstsq {:,} × {}, {}".format(*shape, way), ours, peers, check)


@pytest.mark.parametrize(
    ("rows", "columns", "short", "k", "count"),
    [
        ((4, 10), (2, 4), 0, 1, (2, 10)),
        ((5, 30), (2, 5), 0, 1, (200, 400)),
        ((40, 100), (10, 30), 0, 1, (100, 200)),
        ((10, 40), (3, 8), 0, 20, (100, 200)),
        ((300, 1000), (15, 30), 0, 1, (20, 40)),
        ((2, 6), (7, 20), 0, 1, (200, 400)),
        ((8, 30), (3, 8), 1, 1, (200, 400)),
    ],
)
def test_lstsq_stacks(sweep, fresh, size, rows, columns, short, k, count):
    count, m, n = size(*count), size(*rows), size(*columns)
    a, b = fresh.standard_normal((count, m, n)), fresh.standard_normal((count, m, k))
    a[..., :short] = a[..., n - short :]
    job = f"lstsq, {count} of {m} × {n}, rank {min(m, n) - short}, {k} columns of b"
    sweep(job, lambda: fastopt.lstsq(a, b).x, peers_for(a, b), is_stationary(a, b))


@pytest.mark.parametrize("shape", SHAPES, indirect=True)
@pytest.mark.parametrize("part", ["R", "Q and R", "solve"])
def test_qr(sweep, fresh, shape, part):
    a, b = fresh.standard_normal(shape), fresh.standard_normal(shape[0])
    ours, peers, check = {
        "R": (
            lambda: fastopt.QR(a).R,
            {"numpy.linalg.qr": lambda: np.linalg.qr(a, "r")},
            lambda r: np.testing.assert_allclose(r.T @ r, a.T @ a, atol=1e-9),
        ),
        "Q and R": (
            lambda: (f := fastopt.QR(a)) and (f.Q, f.R),
            {"scipy.linalg.qr": lambda: scipy.linalg.qr(a, mode="economic")},
            lambda parts: np.testing.assert_allclose(np.matmul(*parts), a, atol=1e-12),
        ),
        "solve": (lambda: fastopt.QR(a).solve(b), peers_for(a, b), is_stationary(a, b)),
    }[part]
    sweep("QR {:,} × {}, {}".format(*shape, part), ours, peers, check)
