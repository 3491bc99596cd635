"""The passes, each on a small function."""

import ast
import linecache
import subprocess
import sys

import pytest

from nondet import choice, nondet, pick, require
from nondet.compiler.link import listing
from nondet.compiler.translation import flow, source
from nondet.compiler.translation.effects import Use, effects_of
from nondet.compiler.translation.freshness import Freshness, Made
from nondet.compiler.translation.lower import lower
from nondet.compiler.translation.names import Facts, Scope
from nondet.compiler.translation.syntax import Suspend, load, walk


def scope_of(function):
    return Scope(source.copy_of(function).tree, function, Facts())


def sample(given):
    mine, shared, count, alias = [], [], 0, given
    table = {1: 2}
    table -= given.keys()
    unused = len(shared)
    for row in given:
        count += unused + (yield choice(row))
        mine.append((yield pick(shared)))
        if count:
            late = print(shared)
    return tuple(mine), late, alias, table, lambda: count


def test_names():
    scope = scope_of(sample)
    assert (scope.parameters, scope.cells) == (["given"], {"count"})
    assert (scope.meaning(load("pick")), scope.meaning(load("given"))) == ("pick", None)


def test_freshness():
    freshness = Freshness(scope_of(sample))
    made = [freshness.of(load(name)) for name in ("mine", "count", "table", "alias", "given")]
    assert made == [Made.LIST, Made.VALUE, Made.OTHER, None, None]
    assert [freshness.is_private_list(load(name)) for name in ("mine", "shared")] == [True, False]


def test_lowering_and_flow():
    scope = scope_of(sample)
    body = lower(scope, Freshness(scope), False, None)
    assert not any(isinstance(node, ast.Yield) for node in walk(*body))
    found = flow.analyse(body, scope.parameters)
    first, second = sorted(
        (node for node in walk(*body) if isinstance(node, Suspend)), key=lambda node: node.lineno
    )
    assert (first.how, second.how) == ("choice", "pick")
    assert {"unused", "late", "mine"} <= found.live[first]
    assert not {"row", "given"} & found.live[first]
    assert "late" not in found.bound[first]


def reads_only(grid):
    seen = []
    seen.append(sum(map(len, grid)))
    return seen


def writes(grid):
    row = grid[0]
    row.append(reads_only(grid))


def test_effects():
    assert (effects_of(reads_only).changes, effects_of(writes).changes) == (False, True)
    assert effects_of(reads_only).outer == {
        (("sum",), Use.CALLED),
        (("map",), Use.ITERATED),
        (("len",), Use.VALUE),
    }


def test_barriers_are_only_where_something_changes():
    def summing():
        total = 0
        total += yield choice((1, 2))
        require(total)

    def storing(grid):
        grid[0][0] = yield choice((1, 2))

    assert "$log" not in listing(nondet(summing)())
    assert "$log" in listing(nondet(storing)([[0]]))


def test_a_failed_assertion_has_pytests_detail():
    @nondet(compiled=True)
    def asserting():
        word = (yield choice("ab")) * 2
        assert word == "aa"

    with pytest.raises(AssertionError, match="'bb' == 'aa'") as error:
        asserting().all()
    assert error.value.__notes__ == ["nondet: on the path (1,), which chose 'b'"]


@pytest.mark.skipif(not hasattr(linecache, "_register_code"), reason="this Python's prompt keeps no source")
def test_the_prompt():
    typed = "from nondet import *\ndef f():\n    return (yield choice('ab'))\n\n"
    typed += "print(nondet(f, compiled=True)().all())\n"
    done = subprocess.run([sys.executable, "-Werror", "-qi"], input=typed, capture_output=True, text=True)
    assert done.stdout.strip() == "['a', 'b']", done.stderr
