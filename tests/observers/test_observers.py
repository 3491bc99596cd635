"""`why`, `tree` and `progress`, on both engines."""

import os
import pty
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings

from nondet import NoSolution, check, choice, cost, fail, nondet, note, record, require, visit
from puzzles.queens import queens
from puzzles.twophase import start, twophase
from tests.trees import nodes, trees, walk


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(trees)
def test_both_engines_show_the_same(strategy, tree):
    replayed, resumed = (strategy(nondet(walk, compiled=compiled)(tree)) for compiled in (False, True))
    assert list(resumed.why()) == list(replayed.why())
    assert resumed.tree()._repr_html_() == replayed.tree()._repr_html_()
    assert (replayed.tree().nodes, replayed.tree().complete) == (len(nodes(tree)), True)
    assert all(replayed.tree(n).complete == (n >= len(nodes(tree))) for n in (0, 3))


def positive(x):
    require(x > 0, "not positive")


def hopeless():
    x = yield choice(range(-2, 4))
    positive(x)
    yield visit(x % 2)
    y = yield choice(range(x - 1))
    yield record(abs, y)
    yield fail


def test_why(strategy):
    with pytest.raises(NoSolution, match=r"why\(\)"):
        nondet(hopeless)().first()
    why, first = nondet(hopeless)().why(), hopeless.__code__.co_firstlineno
    assert [(cause.line - first, cause.reason, cause.count, cause.path) for cause in why] == [
        (-3, "not positive", 3, (0,)),
        (4, "no options", 1, (3,)),
        (6, None, 1, (4, 0)),
        (3, "visited before", 1, (5,)),
    ]
    assert "yield fail  deepest (4, 0)" in str(why)
    assert "until a limit" in str(strategy(nondet(hopeless)()).limit(nodes=2).why())


def sample():
    x = yield choice(["<b>a</b>", "b", "c"])
    yield note("</script>\x1b&")
    yield cost(1)
    require(x != "b", "<i>no</i>")
    return (yield choice(count()))


def test_tree_as_text(program):
    line = sample.__code__.co_firstlineno + 4
    assert str(program(sample)().fair().tree(4)).splitlines() == [
        "sample()",
        "├─ '<b>a</b>' [</script>\\x1b&]",
        "│  ├─ 0 ✓ 0 at cost 1",
        "│  ├─ 1 ✓ 1 at cost 1",
        "│  └─ … further options not tried",
        f"├─ 'b' [</script>\\x1b&] ✗ <i>no</i> (line {line})",
        "└─ … 1 option not tried",
        "4 nodes, 2 solved, 1 failed; cut short in 2 places (…)",
    ]


def test_tree_shows_an_exception(program):
    tree = program(lambda: 1 / (yield choice((1, 0, 2))))().tree()
    assert ("0 ! ZeroDivisionError" in str(tree), tree.complete) == (True, False)


def test_tree_flag(command, tmp_path):
    assert command("maze", "-", "--tree", tmp_path / "t.html", stdin="S.G\n\nSG").status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t-2.html", "t.html"]
    assert "✓ [1, 3, 0, 2]" in command("queens", "--size", 4, "--tree", "-").out
    assert command("queens", "--tree", tmp_path / "no" / "t.html").status == 2


def test_progress_goes_to_stderr(program, strategy, capsys):
    assert strategy(program(queens)(6)).progress().count() == 4
    out, err = capsys.readouterr()
    assert (out, err.split(", ")[:3]) == ("", ["100.0% done", "894 nodes", "4 solutions"])


@pytest.mark.parametrize("order", ["dfs", "bfs", "fair", "best_first"])
def test_progress_estimates_the_share(program, order, capsys):
    @program
    def even():
        return (yield choice(range(20))), (yield choice(range(50)))

    getattr(even(), order)().progress().take(500)
    assert 40 <= float(capsys.readouterr().err.partition("%")[0]) <= 60


def test_progress_with_parallel_and_check(capsys):
    with ThreadPoolExecutor(2) as threads:
        assert queens(6).parallel(executor=threads).progress().count() == 4
    assert check([start(3)], twophase, progress=True)
    assert re.search(r"100.0% done, 894 nodes.*\n100.0% done, 288 states", capsys.readouterr().err)


def test_the_command_shows_progress_only_on_a_terminal():
    command = [sys.executable, "-m", "puzzles", "queens", "--size", "30", "--count", "--timeout"]
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([*command, "60"], stdout=theirs, stderr=theirs, env=environment) as shown:
        piped = subprocess.run([*command, "1.6"], capture_output=True, env=environment)
        screen = b""
        while b"nodes" not in screen and b"at least" not in screen:
            screen += os.read(ours, 4096)
        shown.kill()
    os.close(ours)
    os.close(theirs)
    assert (b"nodes" in screen, b"nodes" in piped.stdout + piped.stderr) == (True, False)


@pytest.mark.parametrize("flush", [False, True])
def test_what_a_program_prints_under_progress_stays_text(monkeypatch, capsys, flush):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    plain = sys.stdout

    @nondet
    def talker():
        for _ in range(1000):  # The display starts in a thread of its own.
            if sys.stdout is plain:
                time.sleep(0.01)
        print("a[/b] :smile: 12", end="" if flush else "\n", flush=flush)
        return sys.stdout is not plain

    assert talker().progress().first()
    assert "a[/b] :smile: 12" in capsys.readouterr().err
