"""Run the examples of a Markdown page.

A `python` block runs as a module would, and a `text` block straight after it is its output.
A `pycon` block is a doctest. The blocks of one page share their names.
"""

import doctest
import linecache
import re
import sys
import types

BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_doctest(test):
    report = []
    failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
    assert tried and not failed, "".join(report)


def run_page(page, capsys, monkeypatch, folder):
    monkeypatch.chdir(folder)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    text = page.read_text("utf-8")
    blocks = list(BLOCK.finditer(text))
    assert blocks
    for number, block in enumerate(blocks):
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
            run_doctest(test)
