"""What a result says, shows and stores."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from fastopt import ConvergenceWarning, Status, glm

FRAME = pd.DataFrame({"arm": ["control"] * 8 + ["treated"] * 8})
CURED = np.where([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0], "yes", "no")


def test_separation_warns_once_at_the_callers_line_and_names_the_column():
    frame = pd.DataFrame({"x": [0] * 6 + [1] * 4})
    with pytest.warns(ConvergenceWarning, match="'x'.*firth=True.*l2") as caught:
        result = glm(frame, [0] * 4 + [1] * 6)
    assert [warning.filename for warning in caught] == [__file__]
    assert (result.success, result.status, result.separated) == (False, Status.SEPARATED, ["x"])
    assert "SEPARATED" in result.summary()
    assert np.isnan(result.predict(frame, interval=0.95).lower).all()


def test_the_callers_own_budget_ends_a_fit_without_a_warning():
    result = glm(FRAME, CURED, maxiter=1, start=[3, 3])
    assert (result.success, result.status) == (False, Status.MAX_ITERATIONS)
    assert "Raise maxiter" in result.message


def test_history_runs_from_the_start_to_the_answer_and_progress_shows_it(capsys):
    result = glm(FRAME, CURED, start=[-1, 1], history=True, progress=True)
    assert_allclose(result.history["params"][[0, -1]], [[-1, 1], result.params], rtol=1e-7)
    assert (np.diff(result.history["deviance"]) <= 1e-12).all()
    assert f"{result.nit}it" in capsys.readouterr().err


def test_the_summary_shows_the_closed_form():
    row = repr(glm(FRAME, CURED)).split("arm[T.treated]")[1].split()
    assert_allclose(list(map(float, row[:2])), [np.log(9), np.sqrt(4 / 3)], rtol=1e-3)


def test_names_stay_text_in_html_and_in_plots():
    names = ["<script>x</script>", r"$\oops$"]
    result = glm(dict(zip(names, np.sin(np.arange(32).reshape(2, 16)), strict=True)), CURED)
    assert "<script>" not in result._repr_html_()
    axes = result.plot()
    axes.figure.canvas.draw()
    assert [label.get_text() for label in axes.get_yticklabels()] == names
    assert_array_equal(axes.lines[0].get_xdata(), result.params[1:])
    assert_allclose(np.array(axes.collections[0].get_segments())[..., 0], result.conf_int()[1:])
    pyplot.close(axes.figure)


def test_no_rows_give_no_predictions():
    assert glm(FRAME, CURED).predict(FRAME[:0], interval=0.95).upper.shape == (0,)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "formulaic", None)
    with pytest.raises(ImportError, match="pip install formulaic"):
        glm("y ~ arm", data=FRAME.assign(y=CURED))
