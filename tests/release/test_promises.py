"""What users have stored with a release still opens, and means the same.

Each folder here is named after a release's commit, and holds what `store` made with it. Never edit those files.
"""

import asyncio
import json
import operator
import pickle
import re
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import pytest

from nondet import ReplayError, aio, nondet, threads
from tests.conftest import ROOT
from tests.release import later_programs, programs

HERE = Path(__file__).parent
SEARCHES = programs.SEARCHES | later_programs.SEARCHES


def name_of(file):
    return f"{file.parent.name}/{file.stem}"


def stored(pattern):
    files = sorted(HERE.glob(f"*/{pattern}"))
    assert files
    return pytest.mark.parametrize("file", files, ids=name_of)


def opened(file):
    if name_of(file) in programs.HOLD_BYTECODE and sys.version_info[:2] != (3, 11):
        pytest.skip("this pickle holds the bytecode of Python 3.11")
    return pickle.loads(file.read_bytes())


@stored("*.pickle")
def test_paths_replay_from_their_records(file):
    solutions, search = opened(file), SEARCHES[file.stem].detailed()
    programs.CALLS.clear()
    assert [search.replay(solution.path) for solution in solutions] == solutions != []
    assert programs.CALLS == []


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
@stored("*.pickle")
def test_options_keep_their_order(file, program):
    search = SEARCHES[file.stem]
    again = program(search.function)(*search.args)
    modified = {"shuffled": again.shuffled("seed"), "improving_tasks": again.improving()}.get(
        file.stem, again
    )
    assert modified.detailed().all() == opened(file)


@stored("*.pickle")
def test_what_has_been_opened_can_be_stored_again(file):
    if name_of(file) not in programs.HOLD_BYTECODE:
        solutions, search = pickle.loads(pickle.dumps(opened(file))), SEARCHES[file.stem].detailed()
        assert [search.replay(solution.path) for solution in solutions] == solutions


@stored("recorded.pickle")
def test_recorded_reports_still_print(file):
    """The last record of this program holds the results of `why`, `explain` and `tree`."""
    why, explanation, tree, _ = opened(file)[0].path.outcomes[0].value
    assert "programs.py:" in str(why)
    assert "chose None" in str(explanation)
    assert str(tree).splitlines()[-1] == str(nondet(programs.mixed_set)().tree()).splitlines()[-1]
    assert "programs.py:" in tree._repr_html_()


@stored("results.pickle")
def test_recorded_checks_know_their_kind(file):
    results = opened(file)[0].path.outcomes[-1].value
    assert [result.kind for result in results] == [None, "deadlock", "invariant", "unreachable"]


@stored("positions.json")
@pytest.mark.parametrize("name", later_programs.RESUMABLE)
def test_positions_resume(file, name):
    rows = json.loads(file.read_text("utf-8"))[name]
    for position, rest in rows[:: 9 if name == "parallel" else 1]:
        assert repr(later_programs.RESUMABLE[name].after(position).all()) == rest


SCHEDULES = later_programs.OF_TASKS | later_programs.OF_THREADS


@stored("schedules.json")
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_replays_or_is_refused(file, name):
    for path, outcome in json.loads(file.read_text("utf-8"))[name]:
        with suppress(ReplayError):
            assert nondet(SCHEDULES[name])().replay(path) == outcome
            continue
        assert name not in ("fetches", "cancellation", "lost_update", "locks_and_queues")


@stored("schedules.json")
@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_replay_by_the_steps_in_the_changelog(file, name, monkeypatch):
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/changelog.md").read_text("utf-8"), re.S)[1],
        steps := {},
    )
    monkeypatch.setattr(asyncio, "to_thread", steps["to_thread"])
    options = {"watch": [later_programs.__name__]} if name == "standard_library" else {}
    search = nondet(SCHEDULES[name])(delays=0, **options)
    paths, outcomes = zip(*json.loads(file.read_text("utf-8"))[name], strict=True)
    assert tuple(map(search.replay, paths)) == outcomes
    assert len(set(outcomes)) > 1


def test_the_steps_for_unwatched_functions_and_blocking_sleeps():
    def of_threads(wrap):
        return threads.run(wrap(lambda: 1), wrap(lambda: 2), watch=["json"], delays=0)

    async def of_tasks():
        time.sleep(1)
        return await later_programs.fetches()

    for refused in (
        nondet(of_threads)(lambda function: function),
        nondet(lambda: aio.run(of_tasks(), delays=0))(),
    ):
        with pytest.raises(ReplayError, match="earlier release"):
            refused.replay((1, 1, 0))
    assert nondet(of_threads)(lambda function: partial(operator.call, function)).replay((0, 1, 0)) == (1, 2)
    with mock.patch("time.sleep"):
        assert nondet(lambda: aio.run(of_tasks(), delays=0))().replay((1, 1, 0)) == "bBaA"
