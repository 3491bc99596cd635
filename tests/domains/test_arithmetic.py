"""Expressions, objectives and wide ranges under `solve`."""

import pickle
import random
import tracemalloc
from decimal import Decimal
from fractions import Fraction
from itertools import permutations, product, repeat

import numpy as np
import pytest

from nondet import LimitReached, NoSolution, UsageError, choice, nondet, require
from nondet.domains import deduce, element, maximum, minimum, solve
from nondet.domains.propagation.different import can_differ
from puzzles.sudoku import sudoku
from tests.domains import models, oracle


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_generated_models(first):
    for seed in range(first, first + 30):
        oracle.check_solve(oracle.Case(seed))


def test_generated_models_under_each_strategy(strategy):
    for seed in range(200, 212):
        oracle.check_solve(oracle.Case(seed), strategy, solve)


@pytest.mark.parametrize("seed", range(12))
def test_small_job_shops(seed):
    rng = random.Random(seed)
    jobs = [[(machine, rng.randint(1, 9)) for machine in rng.sample(range(3), 3)] for _ in range(3)]

    def makespan(order):
        ready, free, steps = [0] * 3, [0] * 3, list(map(iter, jobs))
        for job in order:
            machine, length = next(steps[job])
            ready[job] = free[machine] = max(ready[job], free[machine]) + length
        return max(ready)

    least = min(map(makespan, set(permutations([0, 1, 2] * 3))))
    search = solve(models.job_shop, jobs, rng.choice([80, 10**12]))
    assert search.best()[1] == search.best_first().first()[1] == search.deepening().first()[1] == least


def test_published_optima(data):
    assert (
        solve(models.job_shop, models.read_jobs(data / "jobshop/ft06.txt")).limit(nodes=2000).best()[1] == 55
    )
    assert solve(models.golomb, 8).limit(nodes=10_000).best() == [0, 1, 4, 9, 15, 22, 32, 34]


@pytest.mark.parametrize("has_slack_variables", [False, True])
def test_a_first_rota(data, has_slack_variables):
    first, third = (models.read_ward(data / f"rota/Instance{n}.txt") for n in (1, 3))
    for ward, optimum in ((models.as_published(first), 607), (third, 1001)):
        assert (
            solve(models.rota, ward, has_slack_variables).limit(nodes=20_000).detailed().first().cost
            >= optimum
        )
    assert not solve(models.rota, first, has_slack_variables).limit(nodes=0).exists()


def test_four_weeks_with_restarts():
    models.check_four_weeks(solve(models.four_weeks).restarts(seed=1).first())


def test_a_path_means_the_same_with_and_without_a_bound():
    search = solve(models.golomb, 5).detailed()
    everything = {solution.path: solution.value for solution in search}
    improving = search.improving().all()
    assert len(improving) > 1 and all(everything[solution.path] == solution.value for solution in improving)
    assert search.parallel(2).best() == improving[-1]


def test_workers_share_the_rules_as_they_were_first_stated():
    def rules(model):
        variables = [model.variable(random.sample(range(5), 5)) for _ in range(6)]
        model.add(sum(variables) == 12)
        return tuple(variables)

    assert sorted(solve(rules).parallel(2)) == [v for v in product(range(5), repeat=6) if sum(v) == 12]


def test_a_pickled_path_holds_no_propagators():
    jobs = [[(0, 2), (1, 3)], [(1, 4), (0, 1)]]
    best = (search := solve(models.job_shop, jobs).detailed()).best()
    stored = pickle.loads(pickled := pickle.dumps(best))
    assert search.replay(stored.path) == best and b"Network" not in pickled
    del stored.path.outcomes[:-2]
    assert search.replay(stored.path) == best


def test_wide_ranges_take_little_memory():
    def rules(model):
        model.sum(variables := [model.variable(range(50_000)) for _ in range(3)], 149_990)
        model.all_different(variables)
        return variables

    tracemalloc.start()
    first = solve(rules).first()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first == [49_993, 49_998, 49_999] and peak < 1_000_000


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (lambda m, x, y: m.add((x < y) & (y < x)), None),
        (lambda m, x, y: m.add(2 * x - 2 * y == 1), None),
        (lambda m, x, y: m.add(maximum([x, y]) < x), None),
        (lambda m, x, y: (m.add(x * y == 10**20), m.add(x == y)), (10**10, 10**10)),
        (lambda m, x, y: (m.add(x + y == 10**9), m.maximize(minimum([x, y]))), (5 * 10**8, 5 * 10**8)),
        (lambda m, x, y: m.minimize(abs(x - 123_456_789) + abs(y - x - 1)), (123_456_789, 123_456_790)),
    ],
)
def test_very_wide_ranges(state, expected):
    def rules(model):
        state(model, x := model.variable(range(10**30)), y := model.variable(range(10**30)))
        return x, y

    assert solve(rules).limit(nodes=20_000).best(None) == expected


def test_bounds_that_only_creep_do_not_outlast_a_limit():
    def rules(model):
        x, y = model.variable(range(10**30)), model.variable(range(10**30))
        model.add((2 * x < 3 * y) & (3 * y < 2 * x + 1))
        model.add(5 * x + 7 * y > 3)

    with pytest.raises(LimitReached):
        solve(rules).limit(nodes=5).first()


def test_matching_against_brute_force():
    rng = random.Random(0)
    for _ in range(500):
        domains = [rng.sample(range(6), rng.choice([2, 2, 3])) for _ in range(rng.randint(3, 6))]
        cells = [sum(1 << value for value in domain) for domain in domains]
        assert can_differ(range(len(cells)), cells) == any(len(set(v)) == len(v) for v in product(*domains))


def test_three_digits_that_need_two_cells():
    """In the first box, 1, 2 and 3 can only be in the top row, of which a 4 has taken one cell."""
    grid = [[0] * 9 for _ in range(9)]
    grid[0][0], grid[1][3:6], grid[2][6:9] = 4, [1, 2, 3], [1, 2, 3]
    assert not sudoku(grid).limit(nodes=0).exists()


def test_reports_name_variables_and_rules():
    def rules(model, reason):
        x, y = model.variable(range(3), "x"), model.variable(range(3), "y")
        model.sum([x, y], equals=9, reason=reason)

    line = f"test_arithmetic.py:{rules.__code__.co_firstlineno + 2}"
    assert f"{line}: cannot hold: the sum of x, y is 9" in str(solve(rules, None).why())
    assert f"{line}: cannot hold: nine in all" in str(solve(rules, "nine in all").why())
    search = solve(lambda model: model.variable("ab", "the letter"))
    assert "the letter" in str(search.explain((1,))) and "the letter" in str(search.tree())


def test_an_array_that_changes_after_its_rule():
    def rules(model):
        limits, variables = np.zeros((2, 2)).T, [model.variable(range(3)) for _ in range(2)]
        for variable in variables:
            limits[0, 1] += 1
            model.require(lambda value: value == limits[0, 1], [variable])
        return variables

    with pytest.raises(UsageError, match="could be meant either way"):
        solve(rules).all()


def test_numpy_rows_and_numbers():
    def rules(model):
        x, y = model.variable(range(3)), model.variable(np.arange(3))
        model.table([x, y], np.array([[0, 2], [1, 1], [2, 2]]))
        model.add(np.int64(2) * x + np.array([1, 1]) @ np.array([x, y]) >= np.float64(3.5))
        return x, y

    assert solve(rules).all() == [(1, 1), (2, 2)]


def test_equal_values_of_an_attribute_stay_as_they_are():
    def rules(model, wanted=(int, bool, float)):
        attribute = model.variable("abc").attribute({"a": 1, "b": True, "c": 1.0}.get)
        model.require(lambda value: type(value) in wanted, [attribute])
        return attribute

    assert list(map(type, solve(rules))) == list(map(type, deduce(rules))) == [int, bool, float]
    assert list(map(type, solve(rules, [bool]))) == [bool]


@pytest.mark.parametrize("tenth", [0.1, Decimal("0.1"), Fraction(1, 10)])
def test_decimals_are_exact_and_keep_their_type(tenth):
    def rules(model):
        x, y = model.variable(range(10)), model.variable(range(10))
        model.add(tenth * x + 2 * tenth * y == 3 * tenth)
        model.minimize(tenth * (x + y))
        return x, y, tenth * x

    best = solve(rules).detailed().best()
    assert (best.value, best.cost, type(best.value[2])) == ((1, 1, tenth), 2 * tenth, type(tenth))


def test_what_is_left_of_an_expression():
    def rules(model):
        x, y, wide = model.variable(range(3)), model.variable([10, 11]), model.variable(range(10**9))
        return 1 - x * 0.5, x + y, x < y, wide, 2 * wide

    assert deduce(rules) == ((0, 0.5, 1), (10, 11, 12, 13), (True,), range(10**9), range(0, 2 * 10**9, 2))


def test_costs_that_cannot_be_compared_are_refused():
    def rules(model, top, sign):
        model.minimize(sign * (x := model.variable(range(3, top))))
        return x

    @nondet
    def either(sign):
        return (yield solve(rules, (yield choice([5, 9])), sign))

    assert either(1).best() == 3 and either(-1).count() == 8
    with pytest.raises(UsageError, match="cannot be compared"):
        either(-1).best()


def test_a_program_that_rejects_solutions_still_gets_its_best():
    def rules(model):
        model.maximize(x := model.variable(range(1000)))
        return x

    @nondet
    def sevens():
        require((x := (yield solve(rules))) % 7 == 0)
        return x

    assert sevens().best() == 994


def test_an_index_has_to_be_a_position():
    assert solve(lambda model: element([5, 6], model.variable(range(-500, 500)))).all() == [5, 6]
    with pytest.raises(NoSolution):
        deduce(lambda model: element([5, 6], 2))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m, x, y: m.add(0 < x < y), r"\(a < b\) & \(b < c\)"),
        (lambda m, x, y: m.add(x == 1 or y == 1), r"\(a\) \| \(b\)"),
        (lambda m, x, y: m.add(x == 1 | y == 1), "bind tighter"),
        (lambda m, x, y: m.add(x in [1, 2]), "has no value"),
        (lambda m, x, y: m.add(max(x, y) > 1), "maximum and minimum"),
        (lambda m, x, y: m.add(x == 1, y == 1), "a reason is text"),
        (lambda m, x, y: m.add((x == 1) | m.variable([0, 1]) == 0), "brackets may be missing"),
        (lambda m, x, y: (m.all_different(pair := (v for v in (x, y))), m.sum(pair, 1)), "used up"),
        (lambda m, x, y: m.table([x], [(y,)]), "cannot hold variables"),
        (lambda m, x, y: m.variable([y, 1]), "cannot hold variables"),
        (lambda m, x, y: m.require(lambda a: (a > k for k in [1]), [x]), "always true"),
        (lambda m, x, y: m.require(lambda a: a.bit_length, [x]), "Is a call missing"),
        (lambda m, x, y: m.add(x + y), "expected a condition"),
        (lambda m, x, y: m.add(None), "expected a condition"),
        (lambda m, x, y: m.add(x / 2 == y), "not /"),
        (lambda m, x, y: m.add(x + "a" == y), "only finite numbers"),
        (lambda m, x, y: m.add(x.attribute(str) < y), "only finite numbers"),
        (lambda m, x, y: m.add(~(element([1], x) == y)), "may lie outside"),
        (lambda m, x, y: m.table([x + y], [[1]]), "expressions of one variable"),
        (lambda m, x, y: m.no_overlap([(x, -1)]), "length of a task is a number, 0 or more, and not -1"),
        (lambda m, x, y: m.task(x, y - x), "length of a task cannot be negative"),
        (lambda m, x, y: m.task(x, 1, present=y + 5), "expected a condition"),
        (lambda m, x, y: m.cumulative([m.task(x, 1)], [-2], 1), "a demand is a number, 0 or more"),
        (lambda m, x, y: m.cumulative([m.task(x, 1)], [1], -1), "a capacity is a number, 0 or more"),
        (lambda m, x, y: m.cumulative([m.task(x, 1)], [1, 1], 1), "the tasks are 1 and the demands 2"),
        (lambda m, x, y: m.cumulative([m.task(x, 1)], {0: 5}, 1), "in the order of the tasks"),
        (lambda m, x, y: m.cumulative([m.task(x, 1)], repeat(1), 1), "the demands more"),
        (lambda m, x, y: m.cumulative([x], [1], 1), "what model.task gives"),
        (lambda m, x, y: x // 0, "by a whole number above 0"),
        (lambda m, x, y: x % -2, "by a whole number above 0"),
        (lambda m, x, y: x % 1.5, "by a whole number above 0"),
        (lambda m, x, y: x // y, "by a whole number above 0"),
        (lambda m, x, y: m.regular([x], 0, {0: 1}, [0]), "pairs of state and value"),
        (lambda m, x, y: (m.minimize(x), m.maximize(y)), "one objective"),
        (lambda m, x, y: m.variable(range(10**9)).attribute(str), "too many"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(UsageError, match=rf"test_arithmetic.py:\d+.*{message}"):
        solve(lambda model: misuse(model, model.variable(range(3)), model.variable(range(3)))).all()


@pytest.mark.parametrize("field", ["name", "location", "values", "root", "span", "numbers", "blank", "hours"])
def test_a_field_of_the_value_is_not_read_from_the_variable(field):
    with pytest.raises(AttributeError, match=rf"variable.attribute\('{field}'\)"):
        solve(lambda model: model.add(getattr(model.variable("ab"), field) != "a")).all()


def test_variables_as_keys_and_rules_with_no_variable_are_no_slips():
    def rules(model):
        weights = {model.variable(range(3)): weight for weight in (1, 2)}
        model.add(sum(weights[x] * x for x in weights) == 5)
        model.add(sum([]) <= 3)
        model.sum([*weights, 1], equals=4)
        return [*weights]

    assert solve(rules).all() == [[1, 2]]


@pytest.mark.parametrize(
    ("values", "constant", "others"),
    [
        ([None, 0.1 * 3], 0.3, [None]),
        ([Decimal("0.1"), None], 0.1, [None]),
        ([2**53, 2**53 + 1], 2.0**53, [2**53 + 1]),
    ],
)
def test_a_number_equals_the_same_whatever_the_other_values(values, constant, others):
    def rules(model):
        model.add((x := model.variable(values)) != constant)
        return x

    assert solve(rules).all() == others
