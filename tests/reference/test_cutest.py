"""A quick, fixed sample of CUTEst. bench/accuracy_cutest.py runs the whole list."""

import runpy
from pathlib import Path

import pytest

# Problems that evaluate quickly; SciPy's L-BFGS-B stops early on those of the first line.
FREE = """
    MISRA1BLS MISRA1DLS PENALTY1 POWELLBSLS JENSMP
    ALLINITU BOXBODLS CLUSTERLS CUBE DENSCHNB DENSCHND DENSCHNF ELATVIDU ENGVAL2 HELIX HIMMELBG
    MEXHAT ROSENBR S308 SISSER2 TRIDIA WAYSEA1 ZANGWIL2
"""
BOUNDED = """
    BOX2 BRANIN CAMEL6 CHENHARK DEGDIAG DEGTRID EGGCRATEB EXP2B GENROSEB HATFLDB HS1 HS3 HS4 LOGROS
    MDHOLE PENTDI PRICE4B QINGB SIMBQP WAYSEA2B
"""


@pytest.mark.parametrize("case", ["L-BFGS", "BFGS", "Newton", "L-BFGS, bounds"])
def test_a_sample_is_solved_and_reported_truly(case, reference_data):
    pytest.importorskip("optiprofiler")
    score = runpy.run_path(str(Path(__file__).parents[2] / "bench/accuracy_cutest.py"))["score"]
    names = (BOUNDED if "bounds" in case else FREE).split()
    total = score(reference_data, case, names)
    assert total.problems == len(names)
    assert total.unsolved == total.false_successes == total.false_failures == []
