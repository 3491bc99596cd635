"""The public names, and what a type checker and an installer see."""

import ast
import re
import subprocess
import sys

import pytest

import nondet
import nondet.aio
import nondet.domains
import nondet.net
import nondet.temporal
import nondet.threads
from tests.conftest import ROOT


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_public_names():
    """Users' programs rest on these. To change one takes an upgrade step in docs/changelog.md."""
    assert set(nondet.__all__) == {
        *"Nondet nondet choice choose pick fail require record visit cost note Search Run Solution Stats".split(),
        *"NondetError UsageError ReplayError NoSolution TooManySolutions LimitReached CompileWarning".split(),
        *"check CheckResult interleave wait Deadlock exhaustive Tree Why Cause Explanation Step".split(),
    }
    assert public(nondet.Search) == {
        *"first one all take count exists best run replay explain why tree function args kwargs ways".split(),
        *"dfs bfs fair best_first shuffled limit detailed parallel progress".split(),
        *"improving deepening beam restarts after counts distribution sample".split(),
    }
    assert public(nondet.Run) - {"from_iterable"} == {
        "close",
        "complete",
        "count",
        "engine",
        "position",
        "stats",
    }
    assert set(nondet.aio.__all__) == {"io", "later", "linearizable", "run"}
    assert (
        nondet.temporal.__all__
        == "Property action always_eventually eventually eventually_always leads_to".split()
    )
    assert nondet.net.__all__ == ["Host", "Network", "simulate"]
    assert nondet.threads.__all__ == ["linearizable", "run"]
    assert set(nondet.domains.__all__) == set(
        "Condition Domains Expression Mask Model Optimum Task Variable".split()
        + "deduce element maximum minimum optimize solve".split()
    )
    assert public(nondet.domains.Model) == set(
        "variable all_different sum table require channel propagator mask cost".split()
        + "add minimize maximize no_overlap task cumulative circuit regular".split()
    )


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import nondet.pytest_plugin", "nondet.api nondet.engine more_itertools"),
        (
            "from nondet import choose, nondet; nondet(lambda: choose('ab'))().all()",
            "nondet.checking nondet.testing nondet.compiler hashlib html logging ortools",
        ),
        ("from nondet import *; exhaustive(lambda: choose('ab'))()", "asyncio pytest unittest"),
        ("import nondet.search.settings, nondet; nondet.temporal.action, nondet.choice", "asyncio"),
    ],
)
def test_what_is_not_used_is_not_loaded(code, unwanted):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not set(done.stdout.split()) & set(unwanted.split())


def imports(path):
    return [
        node.module
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom)
    ]


def test_puzzles_use_the_public_api():
    for path in (ROOT / "puzzles").rglob("*.py"):
        internal = [
            name for name in imports(path) if re.fullmatch(r"nondet\.(?!(domains|temporal)$).*", name)
        ]
        assert internal == [], path


TYPED = """
from typing import Any, assert_type
from nondet.domains import Model, optimize, solve
from nondet import Nondet, Search, choice, choose, nondet

@nondet(compiled=True)
def letter(word: str) -> Nondet[str]:
    found = yield from choice(word)
    return assert_type(found, str)

class Dice:
    @nondet
    def roll(self, sides: int) -> int:
        return choose(range(sides))

assert_type(letter("ab").bfs().first(None), str | None)
assert_type(nondet(letter)("ab").detailed().one().value, str)
assert_type(Dice().roll(6), Search[int])
letter(1)  # type: ignore[arg-type]

def rules(model: Model, size: int) -> object:
    return model.variable(range(size))

assert_type(solve(rules, size=3), Search[Any])
solve(rules, "3")  # type: ignore[arg-type]
assert_type(optimize(rules, 3, seconds=1).optimal, bool)
optimize(rules, "3")  # type: ignore[arg-type]
"""


def test_a_program_keeps_its_signature(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "typed.py").write_text(TYPED)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "typed.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_a_dependency_that_fails_to_load_is_named(tmp_path):
    (tmp_path / "more_itertools.py").write_text("raise AttributeError('half installed')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from nondet import nondet"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "more_itertools.py" in done.stderr and done.stderr.endswith("failed to load: half installed\n")
