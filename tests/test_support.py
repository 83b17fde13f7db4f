import pickle
import re
import sys
from pathlib import Path

import pytest

import fastopt
from fastopt.extras import require
from fastopt.tables import Table


def test_text_in_a_table_stays_text_in_html():
    text = "<img src=x>&"
    html = Table(text, [text, text], [[text, text]], facts=[text], notes=[text])._repr_html_()
    assert "<img" not in html and html.count("&lt;img src=x&gt;&amp;") == 7


def test_a_table_aligns_its_columns():
    lines = str(Table("T", ["", "se"], [["a", "1.25"], ["long", "3"]])).splitlines()
    assert lines[2:6] == ["        se", "----------", "a     1.25", "long     3"]


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match="pip install scikit-learn"):
        require("sklearn")


def test_a_pickle_from_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fastopt.Result, "_format", 99)
        stored = pickle.dumps(fastopt.Result(x=1))
    with pytest.raises(ValueError, match="format 99"):
        pickle.loads(stored)


def test_the_stub_and_the_reference_list_every_public_name():
    root = Path(__file__).parents[1]
    stub = (root / "fastopt" / "__init__.pyi").read_text()
    assert sorted(re.findall(r" as (\w+)", stub)) == fastopt.__all__
    reference = (root / "docs" / "reference.rst").read_text()
    assert sorted(re.findall(r":: fastopt\.(\w+)$", reference, re.M)) == fastopt.__all__
