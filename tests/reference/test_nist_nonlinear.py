"""NIST's 27 nonlinear regressions, from both starts, with no Jacobian and default settings."""

import runpy

import numpy as np
import pytest

import fastopt


@pytest.fixture(scope="module")
def nist(reference_data):
    return runpy.run_path(str(reference_data / "nist" / "nist_cases.py"))


def runs(nist):
    return [(case, x0) for case in nist["nonlinear_cases"]() for x0 in (case.start1, case.start2)]


@pytest.mark.parametrize("spread", [0, 3, 12, 100])
def test_every_run_reaches_the_certified_values_in_any_units(nist, spread, rng):
    digits = nist["correct_digits"]
    for case, x0 in runs(nist):
        *units, unit = 10.0 ** rng.uniform(-spread, spread, len(x0) + 1)
        result = fastopt.least_squares(
            lambda x, case, units, unit: unit * case.residual(x * units),
            x0 / units,
            args=(case, units, unit),
        )
        assert result.success, case.name
        assert digits(result.x * units, case.certified) >= 6, case.name
        if case.name != "Lanczos1":  # whose residuals are rounding errors
            assert digits(result.se * units, case.certified_sd) >= 4, case.name


def test_every_run_does_so_with_an_exact_jacobian(nist):
    for case, x0 in runs(nist):
        result = fastopt.least_squares(
            case.residual, x0, lambda x, case=case: nist["complex_step_jacobian"](case.residual, x)
        )
        assert result.success, case.name
        assert nist["correct_digits"](result.x, case.certified) >= 6, case.name


@pytest.mark.filterwarnings("ignore::fastopt.ConvergenceWarning")
def test_a_success_from_a_far_start_is_a_local_minimum(nist, rng):
    from scipy.optimize import least_squares

    for case in nist["nonlinear_cases"]():
        for _ in range(3):
            x0 = case.certified * np.exp(rng.normal(0, 0.7, len(case.certified)))
            result = fastopt.least_squares(case.residual, x0)
            if result.success:
                polished = least_squares(case.residual, result.x, x_scale="jac", max_nfev=30)
                assert polished.cost >= result.cost * (1 - 1e-4) - 1e-24, case.name
