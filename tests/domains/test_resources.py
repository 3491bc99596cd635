"""Tasks, resources and division, against brute force under both solvers."""

import pytest

from nondet.domains import Task, deduce, optimize, solve
from tests.domains import oracle


@pytest.mark.parametrize("first", range(0, 50, 25))
def test_generated_models(first):
    cases = [oracle.Case(seed, [oracle.resource]) for seed in range(first, first + 25)]
    assert 5 < sum(bool(case.solutions) for case in cases) < 25
    for case in cases:
        oracle.check_solve(case)
        oracle.check_optimize(case)


@pytest.mark.parametrize("width", [10, 1000])
def test_division_rounds_down(width):
    def rules(model):
        x, y = model.variable(range(-width, width)), model.variable(range(2))
        model.add(((x + y) // 4 == -2) & ((x - y) % 3 == 1))
        model.maximize(x)
        return x, y, *divmod(x, 3)

    pairs = [(x, y) for x in range(-10, 10) for y in range(2) if (x + y) // 4 == -2 and (x - y) % 3 == 1]
    assert sorted(solve(rules)) == [(x, y, *divmod(x, 3)) for x, y in pairs]
    assert optimize(rules, workers=1).objective == max(pairs)[0]


def test_the_timetable_moves_a_task_and_drops_one_that_cannot_fit():
    def rules(model):
        fixed, moved = model.task(2, 3), model.task(model.variable(range(7)), 3)
        optional = model.task(model.variable(range(2, 5)), 1, model.variable([True, False]))
        model.cumulative([fixed, moved, optional], [2, 1, 1], 2)
        return moved.start, optional.present

    assert deduce(rules) == ((5, 6), (False,))


def test_tasks_are_keys_and_become_values():
    def rules(model):
        needs = {model.task(model.variable([0, 0.1]), 0.2): 1, model.task(0.2, 0.1): 1}
        model.cumulative(needs, needs.values(), 1)
        assert [*needs].index([*needs][1]) == 1
        return list(needs)

    assert solve(rules).all() == [[Task(0, 0.2, True, 0.2), Task(0.2, 0.1, True, 0.3)]]
