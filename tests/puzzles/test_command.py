"""`python -m puzzles`: known answers, flags and exit statuses."""

import signal
import subprocess
import sys
import time

import pytest

from nondet.domains import Model
from puzzles.command import inputs, signals
from puzzles.command.kinds import KINDS


def test_every_built_in_is_solved(command):
    result = command("--json")
    assert (result.status, result.err) == (0, "")
    assert [line["puzzle"] for line in result.lines] == [kind.name for kind in KINDS]
    text = command()
    assert text.status == 0
    assert text.out.isascii()
    assert "\x1b" not in text.out


def test_help_gives_each_kind_an_example(command):
    out = command("--help").out
    assert all(f"python -m puzzles {kind.name} " in out for kind in KINDS)


@pytest.mark.parametrize("engine", ["replay", "compiled"])
@pytest.mark.parametrize("strategy", ["dfs", "bfs", "fair", "best-first", "shuffled"])
@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("binary", 8),
        ("powerset a b c d", 16),
        ("permutations a b c d", 24),
        ("queens --size 6", 4),
        ("magic", 8),
        ("fish", 1),
        ("travel", 6),
        ("segments", 1),
        ("maze", 2),
    ],
)
@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_counts(command, arguments, count, strategy, engine):
    [line] = command(
        *arguments.split(), "--count", "--json", "--strategy", strategy, "--engine", engine
    ).lines
    assert (line["count"], line["complete"], line["solutions"]) == (count, True, [])


def test_known_answers(command):
    assert [command("queens", "--size", n, "--count", "--json").lines[0]["count"] for n in range(1, 9)] == [
        *(1, 0, 0, 2, 10, 4, 40, 92)
    ]
    bits = command("binary", "--all", "--json").lines[0]["solutions"]
    assert bits == [[int(bit) for bit in f"{n:03b}"] for n in range(8)]
    assert command("fish", "--json").firsts[0][3] == {
        "nationality": "German",
        "color": "green",
        "drink": "coffee",
        "smoke": "rothmans",
        "pet": "fish",
    }
    triples = command("triples", "--limit", 3, "--json").lines[0]["solutions"]
    assert triples == [[3, 4, 5], [6, 8, 10], [5, 12, 13]]
    [square] = command("magic", "--size", 4, "--json").firsts
    diagonals = [[square[i][i] for i in range(4)], [square[i][3 - i] for i in range(4)]]
    assert {sum(line) for line in [*square, *zip(*square, strict=True), *diagonals]} == {34}
    assert sorted(n for row in square for n in row) == list(range(1, 17))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("queens --size 3", 1),
        ("queens --size 30 --count --timeout 0.05", 3),
        ("queens --size -1", 2),
        ("queens --size 99999999", 2),
        ("queens --limit 0", 2),
        ("queens --timeout nan", 2),
        ("quenes", 2),
        ("maze no-such-file", 2),
        ("travel --from atlantis", 2),
        ("travel --from raglan", 1),
        ("--json queens", 0),
    ],
)
def test_exit_status(command, arguments, status):
    result = command(*arguments.split())
    assert result.status == status
    assert bool(result.err) == (status > 1)


def test_users_text_stays_text(command):
    assert (
        "[bold]a[/bold] :smile: \\x1b[31m"
        in command("permutations", "[bold]a[/bold]", ":smile:", "\x1b[31m").out
    )
    assert (
        "[/x]" in command("travel", "-", "--from", "a", "--to", "[/x]", stdin="from,to,mode\na,[/x],bus").out
    )


@pytest.mark.parametrize("end", ["pipe", "interrupt"])
def test_ends_without_a_traceback(end, command):
    arguments = [sys.executable, "-m", "puzzles", "binary", "--size", "40", "--all"]

    def hear_interrupts():  # a runner in the background may have them ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(arguments, stdout=-1, stderr=-1, preexec_fn=hear_interrupts) as process:
        process.stdout.readline()
        first = process.stdout.readline()
        if end == "pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            printed = (first + process.stdout.read()).decode().splitlines()
        complaints = process.stderr.read().decode()
    assert process.returncode == (0 if end == "pipe" else 130)
    if end == "pipe":
        assert complaints == ""
    else:
        rest = command("binary", "--size", 40, "--after", complaints.split("--after ")[1], "--json")
        assert int("".join(map(str, rest.firsts[0])), 2) == len(printed) - 1  # The last line is the tally.
        assert printed[-1] == f"at least {len(printed) - 1} solution{'s' * (len(printed) != 2)}"


@pytest.mark.parametrize("flags", [[], ["--workers", 2]])
def test_a_timeout_gives_a_position(command, monkeypatch, flags):
    monkeypatch.setattr(signals, "LEAST_SECONDS", 600)
    first = command("binary", "--size", 60, "--count", "--json", "--timeout", 0.05, *flags)
    [stopped] = first.lines
    assert first.status == 3
    assert f"--after {','.join(map(str, stopped['position']))}" in first.err
    [bits] = command("binary", "--size", 60, "--json", "--after", stopped["position"]).firsts
    assert int("".join(map(str, bits)), 2) == stopped["count"]


@pytest.mark.parametrize("flags", [[], ["--strategy", "shuffled"], ["--workers", 2]])
def test_a_position_gives_the_rest_under_another_engine(command, flags):
    [stopped] = command("queens", "--count", "--limit", 30, "--json", *flags).lines
    [rest] = command(
        "queens", "--count", "--json", "--after", stopped["position"], "--engine", "compiled"
    ).lines
    assert (stopped["count"], rest["count"], rest["complete"], rest["position"]) == (30, 62, True, None)


def test_after_goes_on_with_the_later_instances(command):
    grids = "\n".join(["12.." + "." * 12, "21.." + "." * 12, "34.." + "." * 12])
    stopped = command("sudoku", "-", "--limit", 5, "--json", stdin=grids).lines[1]
    rest = command("sudoku", "-", "--count", "--json", "--after", stopped["position"], stdin=grids)
    assert [line["count"] for line in rest.lines] == [24 - 5, 24]


@pytest.mark.parametrize("strategy", ["improving", "deepening", "beam", "restarts"])
def test_the_strategies_for_long_searches(command, strategy):
    assert (
        command("maze", "--strategy", strategy, "--json").firsts[0]["length"]
        == command("maze", "--json").firsts[0]["length"]
    )
    assert (
        command("queens", "--size", 6, "--strategy", strategy, "--json").firsts[0]
        in command("queens", "--size", 6, "--all", "--json").lines[0]["solutions"]
    )
    assert command("queens", "--size", 3, "--strategy", strategy).status == 1


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("queens --strategy beam --width 1", 3, "a beam of width 1"),
        ("queens --strategy restarts --all", 2, "needs --limit"),
        ("queens --strategy improving --count", 2, "every solution once"),
        ("queens --width 2", 2, "needs --strategy beam"),
        ("queens --after x", 2, "must be a position"),
        ("queens --after 1,2,3,4", 2, "whole and unchanged"),
        ("queens --after 2", 2, "no such instance"),
        ("triples --after 1,0,0,0", 2, "not with fair"),
        ("--after 1", 2, "needs the NAME"),
    ],
)
def test_long_searches_refuse(command, arguments, status, words):
    result = command(*arguments.split())
    assert result.status == status
    assert words in result.err


needs_alarm = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no timer signal")


def endless(*arguments, **keywords):
    """Stand for work that outlasts the timeout, by ringing the timer that has been set."""
    assert 0 < signal.getitimer(signal.ITIMER_REAL)[0] <= 600
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    time.sleep(60)
    pytest.fail("the timeout did not end this")


@needs_alarm
def test_the_timeout_covers_reading(command, monkeypatch, tmp_path):
    (tmp_path / "grid.txt").write_text("." * 16)
    read_lines = inputs.read_lines
    monkeypatch.setattr(inputs, "read_lines", lambda path: endless() if path == "-" else read_lines(path))
    result = command("sudoku", "-", tmp_path / "grid.txt", "--timeout", 600, "--json")
    assert (result.status, [line["count"] for line in result.lines]) == (3, [0, 1])
    assert "no more time after 600 s, while reading" in result.err
    assert result.lines[1]["position"] is None


@needs_alarm
def test_the_timeout_covers_building_the_model(command, monkeypatch):
    monkeypatch.setattr(Model, "all_different", endless)
    result = command("sudoku", "--timeout", 600, "--count")
    assert (result.status, result.out.splitlines()[-1]) == (3, "at least 0 solutions")


def test_a_narrow_terminal_gets_whole_answers(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = command("fish").out
    assert "Norwegian" in out
    assert "…" not in out
