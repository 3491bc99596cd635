"""Every public name has a docstring with an example that runs, and every class says what it is."""

import ast
import doctest
import inspect

import pytest

import nondet
import nondet.aio
import nondet.domains
import nondet.temporal
import nondet.threads
from tests.conftest import ROOT
from tests.examples import run_doctest

EXPORTS = {
    name: getattr(module, name)
    for module in (nondet, nondet.domains, nondet.temporal)
    for name in module.__all__
}
EXPORTS |= {f"aio.{name}": getattr(nondet.aio, name) for name in nondet.aio.__all__}
EXPORTS["threads.run"] = nondet.threads.run


def public_things():
    """`Nondet` is left out: it is a type alias, which cannot have a docstring of its own at run time."""
    for name, thing in EXPORTS.items():
        if name != "Nondet":
            yield name, thing
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield f"{name}.{member}", value


THINGS = dict(public_things())


@pytest.mark.parametrize("name", THINGS)
def test_the_example_of_a_public_name(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run_doctest(
        doctest.DocTestParser().get_doctest(
            THINGS[name].__doc__ or "",
            EXPORTS | {"aio": nondet.aio, "threads": nondet.threads},
            name,
            None,
            0,
        )
    )


def test_every_class_has_a_docstring():
    bare = [
        f"{path.relative_to(ROOT)}: {node.name}"
        for path in [*(ROOT / "nondet").rglob("*.py"), *(ROOT / "puzzles").rglob("*.py")]
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node)
    ]
    assert bare == []
