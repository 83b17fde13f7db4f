"""Least squares."""

import numpy as np
import pytest
import scipy.linalg

import fastopt


def peers_for(a, b):
    # Both copy into Fortran order, which is quickest from Fortran order.
    a, b = np.asfortranarray(a), np.asfortranarray(b)
    return {
        "numpy.linalg.lstsq": lambda: np.linalg.lstsq(a, b)[0],
        "scipy gelsy": lambda: scipy.linalg.lstsq(
            a, b, cond=100 * np.finfo(a.dtype).eps, lapack_driver="gelsy"
        )[0],
    }


def run(compare, job, target, a, b):
    scale = np.linalg.norm(a)

    def check(x):
        # The residual is orthogonal to the columns, to rounding.
        bound = (
            1000 * np.finfo(a.dtype).eps * scale * (scale * np.linalg.norm(x) + np.linalg.norm(b))
        )
        assert np.linalg.norm(a.T @ (a @ x - b)) < bound

    compare(job, target, lambda: fastopt.lstsq(a, b).x, peers_for(a, b), check)


@pytest.mark.parametrize(
    ("m", "n", "dtype", "order"),
    [
        (10, 3, "float64", "C"),
        (101, 11, "float64", "F"),
        (150, 150, "float64", "C"),
        (37, 1001, "float64", "C"),
        (1000, 20, "float32", "C"),
        (10_000, 20, "float64", "C"),
        (10_007, 23, "float32", "F"),
        (100_000, 50, "float64", "C"),
        (100_000, 50, "float32", "F"),
        (1_000_003, 7, "float64", "F"),
        (10_001, 501, "float64", "C"),
        (10_001, 501, "float32", "C"),
    ],
)
def test_full_rank(compare, rng, m, n, dtype, order):
    a = np.asarray(rng.standard_normal((m, n), dtype), order=order)
    b = rng.standard_normal(m, dtype)
    target = 3 if m >= 10_000 else 2
    run(compare, f"lstsq {m:,} × {n}, {dtype}, {order} order", target, a, b)


def test_refined(compare, rng):
    a = np.vander(rng.random(50_000), 12)
    run(compare, "lstsq 50,000 × 12, ill-conditioned", 3, a, rng.standard_normal(len(a)))


def test_rank_deficient(compare, rng):
    a = rng.standard_normal((20_000, 50)) @ rng.standard_normal((50, 60))
    run(compare, "lstsq 20,000 × 60, rank 50", 3, a, rng.standard_normal(len(a)))


def test_many_right_hand_sides(compare, rng):
    a, b = rng.standard_normal((10_000, 30)), rng.standard_normal((10_000, 200))
    run(compare, "lstsq 10,000 × 30, 200 right-hand sides", 3, a, b)
