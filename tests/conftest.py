import io
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from nondet import nondet
from puzzles.command.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
STRATEGIES = {
    "dfs": lambda search: search.dfs(),
    "bfs": lambda search: search.bfs(),
    "fair": lambda search: search.fair(),
    "best_first": lambda search: search.best_first(),
    "shuffled": lambda search: search.shuffled(7),
}


@pytest.fixture(params=STRATEGIES)
def strategy(request):
    return STRATEGIES[request.param]


@pytest.fixture(params=["replay", "compiled"])
def program(request):
    """The decorator, for each engine."""
    return nondet(compiled=request.param == "compiled")


class Stopwatch:
    """The time that limits go by. It stands still until the test has got far enough, however slow the machine is."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.started = None

    def start(self):
        self.started = self.started or time.monotonic()

    def read(self):
        return 0.0 if self.started is None else time.monotonic() - self.started


@pytest.fixture
def stopwatch(monkeypatch):
    stopwatch = Stopwatch()
    for module in ("budget", "watchdog"):
        monkeypatch.setattr(f"nondet.engine.{module}.monotonic", stopwatch.read)
    return stopwatch


@pytest.fixture(autouse=True)
def unhurried_shrinking(monkeypatch):
    """Only its budget of runs ends the search for a simpler failure, so a report is the same on a busy machine."""
    monkeypatch.setattr("nondet.testing.shrinking._SECONDS", 600)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the real puzzle files are not beside the checkout")
    return DATA


@pytest.fixture
def command(capsys, monkeypatch):
    """Run `python -m puzzles` in this process."""

    def run(*arguments, stdin=b""):
        raw = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else []
        firsts = [line["solutions"][0] for line in lines if line.get("solutions")]
        return SimpleNamespace(status=status, out=out, err=err, lines=lines, firsts=firsts)

    return run
