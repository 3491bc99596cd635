"""No outcome is lost, and few schedules are run."""

import pytest

from nondet import Deadlock, exhaustive, nondet, threads
from nondet.engine.plugins import Plugin, Skipping
from nondet.search.search import with_plugin
from tests.threads import cases
from tests.threads.oracle import compare


class NoSkipping(Plugin):
    skipping = Skipping.NONE


@pytest.mark.parametrize(("bound", "programs"), [(None, 150), (0, 100), (1, 40), (2, 20)])
def test_generated_programs_have_the_outcomes_of_the_model(bound, programs):
    counts = [compare(seed, bound, most=60) for seed in range(programs)]
    assert counts.count(None) < programs / 4


@pytest.mark.parametrize(("seed", "bound"), [(988, None), (1147, None), (294, 0), (187, 1)])
def test_programs_that_need_the_races_of_blocked_threads(seed, bound):
    assert compare(seed, bound)


@pytest.mark.parametrize(
    "modify",
    [
        lambda search: search.bfs(),
        lambda search: search.shuffled(1),
        lambda search: with_plugin(search, lambda context: NoSkipping()),
    ],
    ids=["bfs", "shuffled", "unreduced"],
)
def test_other_searches_have_them_too(modify):
    counts = [compare(seed, None, most=10, modify=modify) for seed in range(16)]
    assert len(counts) - counts.count(None) > 2


def search(case, fixed=False):
    def program():
        made = case(fixed)
        return threads.run(*made.workers), tuple(getattr(made, "order", ())), made.holds()

    return nondet(program)()


@pytest.mark.parametrize(("case", "classes"), [(cases.WriterAndReaders, 128), (cases.OneLockTwice, 90)])
def test_one_schedule_for_each_class(case, classes):
    found = search(case).all()
    assert len(found) == len(set(found)) == classes


def test_paths_replay_and_the_tree_is_complete():
    found = search(cases.LostUpdate).detailed().all()
    assert [search(cases.LostUpdate).replay(each.path) for each in found] == [each.value for each in found]
    assert search(cases.LostUpdate).tree().complete


def test_in_parallel():
    assert set(search(cases.CheckThenAct).parallel(2)) == set(search(cases.CheckThenAct))


def test_two_runs_in_one_program():
    def program():
        first, second = cases.LostUpdate(False), cases.LostUpdate(False)
        threads.run(*first.workers)
        threads.run(*second.workers)
        return first.value, second.value

    assert set(nondet(program)()) == {(1, 1), (1, 2), (2, 1), (2, 2)}


def as_test(case, fixed, **options):
    @exhaustive(**options)
    def test():
        threads.run(*(made := case(fixed)).workers)
        assert made.holds()

    return test


@pytest.mark.parametrize("case", cases.RACES)
def test_a_race_is_found_and_its_twin_passes(case):
    with pytest.raises(
        Deadlock if case in (cases.LockOrder, cases.LostNotify) else AssertionError, match="Run it alone"
    ):
        as_test(case, False)()
    as_test(case, True)()


@pytest.mark.parametrize("case", cases.RACES)
def test_samples_find_it_too(case):
    with pytest.raises((AssertionError, Deadlock), match="Run it alone"):
        as_test(case, False, samples=500)()


def test_the_order_of_options_is_a_stored_format():
    def program():
        log = []
        threads.run(*(lambda word=word, add=log.append: (add(word), add(word)) for word in "abc"))
        return "".join(log)

    stored = {(0,) * 6: "aabbcc", (2, 0, 2, 0, 0, 1): "cbbcaa"}
    assert {path: nondet(program)().replay(path) for path in stored} == stored
