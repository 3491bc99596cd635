"""Every Python example in the README and docs/ runs, and prints what the page says.

A `python` block runs as a module would, and a `text` block straight after it is its output.
A `pycon` block is a doctest. The blocks of one page share their names.
"""

import doctest
import linecache
import re
import sys
import types

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    text = page.read_text("utf-8")
    for number, block in enumerate(BLOCK.finditer(text)):
        kind, source, output = block.groups()
        if kind == "python":
            name = f"{page.stem}{number}.py"
            monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
            exec(compile(source, name, "exec"), vars(module))
            printed = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(output or "", printed, FLAGS), printed
        else:
            line = text.count("\n", 0, block.start(2))
            test = doctest.DocTestParser().get_doctest(source, {}, page.name, str(page), line)
            test.globs = vars(module)
            report = []
            failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(
                test, out=report.append, clear_globs=False
            )
            assert tried and not failed, "".join(report)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
