"""Every example in the docstrings, the manual and examples/ runs."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastopt
import fastopt.estimators

ROOT = Path(__file__).parents[1]
PUBLIC = {
    name: getattr(module, name)
    for module in (fastopt, fastopt.estimators)
    for name in module.__all__
}
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name):
    assert PUBLIC[name].__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    scope = {"np": np, "fastopt": fastopt}
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, module=False, globs=scope):
        runner.run(test)
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "manual"}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), scope)


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example(script, tmp_path):
    command = [sys.executable, ROOT / "examples" / script]
    assert subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
