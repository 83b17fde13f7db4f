"""lstsq on NIST's linear regressions, against their certified values."""

import importlib

import numpy as np
import pytest

import fastopt

WELL_CONDITIONED = ["Norris", "Pontius", "NoInt1", "NoInt2"]
ILL_CONDITIONED = ["Filip", "Longley", *(f"Wampler{k}" for k in range(1, 6))]


@pytest.fixture
def nist(reference_data, monkeypatch):
    monkeypatch.syspath_prepend(reference_data / "nist")
    return importlib.import_module("nist_cases")


@pytest.mark.parametrize("name", WELL_CONDITIONED + ILL_CONDITIONED)
def test_certified_digits_in_any_row_order(nist, rng, name):
    _, a, b, certified = next(case for case in nist.linear_cases() if case.name == name)
    orders = rng.permuted(np.tile(np.arange(len(b)), (40, 1)), axis=1)
    orders[0].sort()
    fits = [fastopt.lstsq(a[order], b[order]) for order in orders]
    stacked = fastopt.lstsq(a[orders], b[orders, None])

    for x in [*(fit.x for fit in fits), *stacked.x[..., 0]]:
        assert nist.correct_digits(x, certified) >= (7 if name == "Filip" else 12)
    assert {fit.rank for fit in fits} == set(stacked.rank) == {len(certified)}
    rss = pytest.approx(nist.certified_rss(name), rel=1e-7, abs=1e-20)
    assert fits[0].rss == rss
    assert stacked.rss[0, 0] == rss


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_a_long_problem_is_refined_too(nist, name):
    _, a, b, certified = next(case for case in nist.linear_cases() if case.name == name)
    x = fastopt.lstsq(np.tile(a, (500, 1)), np.tile(b, 500)).x
    assert nist.correct_digits(x, certified) >= (7 if name == "Filip" else 12)
