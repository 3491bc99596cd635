"""What a release documented still runs, and what it pickled still opens.

Each folder here is named after a release's commit. It holds the examples of that release's docs, less the
one that imports an internal module, and the pickles that `store` made with it. Never edit those files.
"""

import pickle
import sys
from pathlib import Path

import pytest

from nondet import nondet
from tests.examples import run_page
from tests.release import programs

HERE = Path(__file__).parent


def stored(pattern):
    files = sorted(HERE.glob(f"*/{pattern}"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.name}")


def opened(file):
    if file.stem in programs.HOLD_BYTECODE and sys.version_info[:2] != (3, 11):
        pytest.skip("this pickle holds the bytecode of Python 3.11")
    return pickle.loads(file.read_bytes())


@stored("*.md")
def test_documented_examples(file, capsys, monkeypatch, tmp_path):
    run_page(file, capsys, monkeypatch, tmp_path)


@stored("*.pickle")
def test_paths_replay_from_their_records(file):
    solutions, search = opened(file), programs.SEARCHES[file.stem].detailed()
    programs.CALLS.clear()
    assert [search.replay(solution.path) for solution in solutions] == solutions != []
    assert programs.CALLS == []


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
@stored("*.pickle")
def test_options_keep_their_order(file, program):
    search = programs.SEARCHES[file.stem]
    again = program(search.function)(*search.args)
    assert (again.shuffled("seed") if file.stem == "shuffled" else again).detailed().all() == opened(file)


@stored("recorded.pickle")
def test_recorded_reports_still_print(file):
    """The last record of this program holds the results of `why`, `explain` and `tree`."""
    why, explanation, tree, _ = opened(file)[0].path.outcomes[0].value
    assert "programs.py:" in str(why)
    assert "chose None" in str(explanation)
    assert str(tree).splitlines()[-1] == str(nondet(programs.mixed_set)().tree()).splitlines()[-1]
    assert "programs.py:" in tree._repr_html_()
