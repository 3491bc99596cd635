"""Mistakes that Python lets pass in a model, and correct models that look like them."""

# ruff: noqa: B015, B018, B023

import dis
import inspect
import operator
import random
import subprocess
import sys
from collections import ChainMap, Counter, OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import combinations, permutations, product
from types import MappingProxyType, SimpleNamespace

import pytest

from nondet import UsageError
from nondet.domains import deduce, element, maximum, optimize, solve
from nondet.domains.slips import operands
from tests.conftest import ROOT

Shift = namedtuple("Shift", "name hours")
PRICES = {1: 10, 2: 20}
LIMIT = 0


@pytest.fixture(params=["solve", "optimize"])
def solver(request):
    """A function that gives some solutions of the rules: all of them, or else a best one."""
    if request.param == "solve":
        return lambda rules: solve(rules).all()
    if find_spec("ortools") is None:
        pytest.skip("OR-Tools is not installed")
    return lambda rules: [optimize(rules, workers=1).value]


def over_two(state):
    def rules(model):
        state(model, x := model.variable(range(3), "x"), y := model.variable(range(3), "y"))
        return x, y

    return rules


def check(solver, state, holds):
    expected = [pair for pair in product(range(3), repeat=2) if holds(*pair)]
    assert sorted(solve(over_two(state))) == expected
    assert set(solver(over_two(state))) <= set(expected)


def check_refused(solver, state, message):
    """The error names the function's last line."""
    line = max(line for *_, line in state.__code__.co_lines() if line)
    with pytest.raises(UsageError, match=rf"test_slips.py:{line}: .*{message}"):
        solver(over_two(state))


# Look-ups


def weekend():
    return {1, 2}


def in_a_handler(model, x, y):
    try:
        raise KeyError
    except KeyError:
        model.add(y == [[v in PRICES for v in (x, y)] for _ in range(2)][1][0])


LOOKUPS = [
    lambda m, x, y: m.add(x in {1, 2}),
    lambda m, x, y: m.add(y == 1 + (x not in frozenset([2]))),
    lambda m, x, y: m.add(y == 0) if x in weekend() else None,
    lambda m, x, y: m.minimize(sum(PRICES.get(v, 0) for v in (x, y))),
    lambda m, x, y: m.add(y <= PRICES[x]),
    lambda m, x, y: m.add(y <= Counter([1, 1, 2])[x]),
    lambda m, x, y: m.maximize(y + defaultdict(int, PRICES)[x]),
    lambda m, x, y: m.add(y <= OrderedDict(PRICES).setdefault(x, 0)),
    lambda m, x, y: m.add(y <= UserDict(PRICES).get(x, 0)),
    lambda m, x, y: m.add(y <= ChainMap({}, PRICES).get(x, 0)),
    lambda m, x, y: m.add(y <= MappingProxyType(PRICES).get(x, 0)),
    lambda m, x, y: m.add(y <= dict.get(PRICES, x, 0)),
    lambda m, x, y: m.add(y == (x in PRICES.keys())),
    lambda m, x, y: m.add(y == operator.contains(PRICES, x)),
    lambda m, x, y: m.add(y == sum(map(weekend().__contains__, [x, y]))),
    lambda m, x, y: m.add(y == weekend().isdisjoint([x])),
    lambda m, x, y: m.add((x, y) in {(0, 1), (1, 2)}),
    lambda m, x, y: m.add(y <= {("a", 1): 2}.get(("a", x), 0)),
    lambda m, x, y: m.add(x + y in {3, 4}),
    lambda m, x, y: m.add(abs(x - y) not in {1}),
    lambda m, x, y: m.add(y == {True: 2}.get(x > 1, 0)),
    lambda m, x, y: m.add(x.attribute(str) in {"1"}),
    lambda m, x, y: m.add(({y: 1}[y], {x: 1}, x in PRICES)[2]),
    in_a_handler,
]


@pytest.mark.parametrize("state", LOOKUPS)
def test_a_variable_is_looked_up_as_its_value(solver, state):
    check_refused(solver, state, r"x.attribute\(prices.get\)")


def test_a_look_up_in_code_that_python_has_specialized():
    def rules(model, last):
        x = model.variable(range(3))
        for table in [{x: 1}] * 300 + [last]:
            table.get(x), x in table, table.get((x, x), 0)
        return x

    assert solve(rules, {}).all() == [0, 1, 2]
    with pytest.raises(UsageError, match="never find the key 1"):
        solve(rules, PRICES).all()


@pytest.mark.parametrize("module", [inspect, subprocess, dis, random])
def test_the_stack_is_read_only_within_its_size(module):
    with open(module.__file__, encoding="utf-8") as file:
        pending = [compile(file.read(), "module", "exec")]
    for code in pending:
        pending += [part for part in code.co_consts if inspect.iscode(part)]
        bottom = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
        for first, slots, _ in operands._operands_in(code).values():
            assert bottom <= first < first + slots <= bottom + code.co_stacksize


def tallied(model, x, y):
    counts = Counter([x, y])
    model.add(counts[1] <= 1)


@pytest.mark.parametrize(
    "state", [lambda m, x, y: m.add(len({x, y}) == 2), lambda m, x, y: m.minimize(len({x, y})), tallied]
)
def test_variables_are_counted_as_their_values(solver, state):
    check_refused(solver, state, "model.all_different")


def as_keys(model, x, y):
    weights, uses, seen = {x: 1, y: 2}, defaultdict(list), set()
    by_day, choices = {0: {x: 1}, 1: {}}, dict(zip([x, y], {1, 2}, strict=True))
    for variable in [x, y, x]:
        if variable not in seen:
            seen.add(variable)
            uses[variable, 0].append(by_day[0].get(variable, {1, 2}))
    model.add(sum(weights[v] * v for v in weights if v in seen and v in choices) == 4)
    model.add(sum([]) <= Counter([x, x])[x] + y)
    model.add(True)


def among_numbers(model, x, y):
    items, labels = {1}, {"total": "all", x: "first"}
    items.add(x)
    if labels.get(y) is None and x not in {"a", 7}:
        model.add(maximum(items) == y)


def test_variables_as_keys(solver):
    check(solver, as_keys, lambda x, y: x + 2 * y == 4)
    check(solver, among_numbers, lambda x, y: max(1, x) == y)


# Conditions that are thrown away


def apart(a, b):
    return a != b


def alone(m, x, y):
    x != y


def implied(m, x, y):
    (x == 1).implies(y == 1)


def joined(m, x, y):
    (x == 1) | ~(y > x)


def after_a_rule(m, x, y):
    for _ in range(2):
        m.add(x > 0)
        x + y == 2


def in_a_list(m, x, y):
    [v > 0 for v in (x, y)]


def in_a_tuple(m, x, y):
    x > 0, y > 0


def in_a_branch(m, x, y):
    x > 0 if m else y > 0


def from_a_helper(m, x, y):
    apart(x, y)


def of_objects(m, x, y):
    x.attribute(str) == "1"


@pytest.mark.parametrize(
    "state",
    [alone, implied, joined, after_a_rule, in_a_list, in_a_tuple, in_a_branch, from_a_helper, of_objects],
)
def test_a_condition_as_a_statement(solver, state):
    check_refused(solver, state, "model.add")


def test_conditions_that_are_kept_or_spare(solver):
    def with_flags(model, x):
        flags = [x == 0, x == 1]
        model.add(~flags[0])
        return flags

    def state(model, x, y):
        later, spare = [x != y, x < y], y == 2
        later.pop()
        with_flags(model, x)
        for first in [y > 0, y > 1]:  # noqa: B007
            break
        for condition in [*later, first]:
            model.add(condition)
        return spare

    check(solver, state, lambda x, y: 0 != x != y > 0)


def test_conditions_that_outlive_the_library():
    code = "import sys; from nondet.domains import solve; solve(lambda m: sys.path.append(m.variable([1]) > 0)).all()"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=ROOT)
    assert (finished.returncode, finished.stderr) == (0, b"")


# Functions whose data changes


@dataclass
class Settings:
    limit: int = 0

    def allows(self, value):
        return value == self.twice // 2

    @property
    def twice(self):
        return 2 * self.limit

    __call__ = allows


def late_name(require_of):
    for k in (1, 2):
        require_of(lambda v: v == k)


def late_global(require_of):
    global LIMIT
    for LIMIT in (1, 2):
        require_of(lambda v: any(v == LIMIT for _ in "a"))


def late_in_a_helper(require_of):
    def helper(v):
        return v == k

    for k in (1, 2):  # noqa: B007
        require_of(lambda v: helper(v))


def changed_in_place(make, change, predicate_of):
    def state(require_of):
        data = make()
        for k in (1, 2):
            change(data, k)
            require_of(predicate_of(data))
        change(data, 0)

    return state


def replace_all(data, k):
    data.clear()
    data.add(k) if isinstance(data, set) else data.append(k)


def set_limit(data, k):
    data.limit = k


CHANGES_IN_PLACE = [
    changed_in_place(list, replace_all, lambda data: lambda v: v in data),
    changed_in_place(set, replace_all, lambda data: data.__contains__),
    changed_in_place(deque, replace_all, lambda data: partial(operator.contains, data)),
    changed_in_place(list, list.append, lambda data: lambda v, data=data: v == data[-1]),
    changed_in_place(list, list.append, lambda data: lambda v, *, data=data: v == data[-1]),
    changed_in_place(Counter, lambda d, k: (d.clear(), d.update([k])), lambda data: lambda v: data[v]),
    changed_in_place(
        lambda: {0: ([],)}, lambda d, k: d[0][0].append(k), lambda d: lambda v: v == d[0][0][-1]
    ),
    changed_in_place(SimpleNamespace, set_limit, lambda data: lambda v: v == data.limit),
    changed_in_place(Settings, set_limit, lambda data: data.allows),
    changed_in_place(Settings, set_limit, lambda data: data),
    changed_in_place(Settings, set_limit, lambda data: lambda v: data.allows(v)),
]


def stating(changes):
    def state(model, *variables):
        left = iter(variables)
        changes(lambda predicate: model.require(predicate, [next(left)]))

    return state


@pytest.mark.parametrize("changes", [late_name, late_global, late_in_a_helper])
def test_a_predicate_sees_its_names_as_they_were(solver, changes):
    check(solver, stating(changes), lambda x, y: (x, y) == (1, 2))


@pytest.mark.parametrize("changes", CHANGES_IN_PLACE)
def test_a_change_in_place_that_matters_is_refused(solver, changes):
    check_refused(solver, stating(changes), "could be meant either way")


def test_a_table_that_is_filled_after_its_rule_is_refused(solver):
    def state(model, x, y):
        allowed = {}
        model.require(lambda value: allowed[value], [x])
        allowed.update(dict.fromkeys(range(99), True))

    with pytest.raises(UsageError, match=r"test_slips.py:\d+: .*Fill it before"):
        solver(over_two(state))


def test_a_cache_may_fill_after_its_rule(solver):
    def state(model, x, y):
        squares = {}

        def square(value):
            return squares.setdefault(value, value * value)

        for k, variable in enumerate([x, y], 1):
            model.require(lambda value: square(value) == k * k, [variable])
            square(k)

    check(solver, state, lambda x, y: (x, y) == (1, 2))


def test_a_propagator_sees_its_names_as_they_were(strategy):
    def state(model, x, y):
        allowed = []
        for variable in (x, y):
            allowed = [*allowed, len(allowed)]
            model.propagator(lambda domains: domains.keep(variable, allowed), [variable])

    assert sorted(strategy(solve(over_two(state)))) == [(0, 0), (0, 1)]


def test_a_propagator_whose_data_changes_in_place_is_refused():
    def state(model, x, y):
        allowed = []
        model.propagator(lambda domains: domains.keep(x, allowed), [x])
        allowed.append(1)

    with pytest.raises(UsageError, match=r"test_slips.py:\d+: .*either way"):
        solve(over_two(state)).first()


def test_workers_see_the_data_as_it_was():
    def rules(model):
        global LIMIT
        variables = [model.variable(range(9)) for _ in range(5)]
        for LIMIT, (low, high) in enumerate(combinations(variables, 2)):
            model.require(lambda a, b: (a + b) % 10 != LIMIT, [low, high])
        return tuple(variables)

    def holds(values):
        return all((a + b) % 10 != k for k, (a, b) in enumerate(combinations(values, 2)))

    assert sorted(solve(rules).parallel(2)) == list(filter(holds, product(range(9), repeat=5)))


def test_what_has_not_changed_stays_shared(solver):
    class Nurse:
        @cached_property
        def grade(self):
            return 1

    ada, bo, log, calls = Nurse(), Nurse(), [], 0

    def rules(model):
        def is_ada(nurse, day):
            nonlocal calls
            calls += 1
            log.append(nurse)
            return nurse is ada and ada.grade == ada.load - 1 and day == k == later

        nurse, day, k, ada.load = model.variable([ada, bo]), model.variable(range(3)), 1, 0
        model.require(is_ada, [nurse, day])
        k, later, ada.load = 2, ada.grade, 2
        return nurse, day

    assert solver(rules) == [(ada, 1)] and len(log) == calls > 0


def test_a_changed_function_that_calls_itself(solver):
    def state(model, x, y):
        def reaches(value):
            return value == k or (value > 0 and reaches(value - 1))

        for k, variable in enumerate([x, y]):  # noqa: B007
            model.require(reaches, [variable])

    check_refused(solver, state, "k=k")


@pytest.mark.parametrize("change", [None, list.append, lambda table, k: table.__setitem__(0, k)])
def test_a_large_table(change):
    def rules(model):
        table, variables = [0] * 100_000, [model.variable(range(9)) for _ in range(6)]
        for k, variable in enumerate(variables):
            if change:
                change(table, k)
            model.require(lambda value: value == table[0] + table[-1], [variable])
        return variables

    if change is None:
        assert solve(rules).one() == [0] * 6
    else:
        with pytest.raises(UsageError, match=r"test_slips.py:\d+: .*(too large|either way)"):
            solve(rules).one()


class Person:
    is_senior = True


PEOPLE = [Person() for _ in range(6)]


def is_first(person):
    return person is PEOPLE[0]


def test_values_that_a_worker_could_not_tell_from_their_copies():
    def rules(model, predicate):
        people = [model.variable(PEOPLE) for _ in range(6)]
        model.require(predicate, people[:1])

    def shipped(predicate):
        """A short parallel search may never send its first stage to another process, so this asks for that."""
        stage = solve(rules, predicate).detailed().first().path.outcomes[-1].value
        return stage.__nondet_ship__()[-1]["problem"]

    assert len(shipped(lambda person: person.is_senior).variables) == 6
    with pytest.raises(UsageError, match=r"test_slips.py:\d+: .*frozen dataclasses"):
        shipped(is_first)


# Constants that match nothing


@pytest.mark.parametrize(
    "state",
    [
        lambda m, x, y: m.add(m.variable(["early", "night"]) != "nigth"),
        lambda m, x, y: m.add(m.variable(["early", "night"]) != "Night"),
        lambda m, x, y: m.add(m.variable([Shift("night", 8)]) != "night"),
        lambda m, x, y: m.add(m.variable([Shift("night", 8)]).attribute("name") != Shift("night", 8)),
        lambda m, x, y: m.add(m.variable([Shift("night", 8)]).attribute("name") != "nights"),
        lambda m, x, y: m.add(x != "1"),
        lambda m, x, y: m.add(x + y != "1"),
        lambda m, x, y: m.add(x != [1, 2]),
        lambda m, x, y: m.add(x.attribute(str) != (1,)),
    ],
)
def test_a_constant_that_can_only_be_a_mistake(solver, state):
    check_refused(solver, state, "is never")


def test_constants_that_a_variable_merely_cannot_take(solver):
    def rules(model):
        days, resting = model.variable(["day 1"]), model.variable([None, 0])
        full, part = model.variable(["night", "nights"]), model.variable(["night"])
        for number in range(2, 4):
            model.add((days != f"day {number}") & (days != number) & (resting != number))
        model.add((part != "nights") & (full != "nights") & (part != "early") & (resting != "night"))
        model.add((days != None) & (resting != None))  # noqa: E711
        return days, resting, full, part

    assert solver(rules) == [("day 1", 0, "night", "night")]


# Interchangeable variables


def with_three(state):
    def rules(model):
        variables = [model.variable(range(6)) for _ in range(3)]
        model.all_different(variables, interchangeable=True)
        state(model, *variables)
        return tuple(variables)

    return rules


@pytest.mark.parametrize(
    "state",
    [
        lambda m, a, b, c: m.add(a == 4),
        lambda m, a, b, c: m.add(a > b),
        lambda m, a, b, c: m.add(b < m.variable(range(6))),
        lambda m, a, b, c: m.sum([a, b], c),
        lambda m, a, b, c: m.sum([a, c], at_most=4),
        lambda m, a, b, c: m.table([c], [[0], [1]]),
        lambda m, a, b, c: m.require(lambda p, q, r: p * q > r, [a, b, c]),
        lambda m, a, b, c: m.all_different([a, m.variable(range(6))]),
        lambda m, a, b, c: m.no_overlap([(a, 1), (b, 2), (c, 3)]),
        lambda m, a, b, c: m.minimize(3 * a + b + c),
        lambda m, a, b, c: m.cost([a]),
    ],
)
def test_variables_that_are_not_interchangeable(solver, state):
    line = with_three.__code__.co_firstlineno + 3
    with pytest.raises(UsageError, match=rf"test_slips.py:{line}: .*not interchangeable"):
        solver(with_three(state))


def with_prices(model, *variables):
    prices = [model.variable(range(10)) for _ in variables]
    for variable, price in zip(variables, prices, strict=True):
        model.add(element([5, 3, 8, 1, 9, 2], variable) == price)
    model.add(sum(prices) <= 10)
    model.minimize(sum(prices) + maximum(variables))


@pytest.mark.parametrize(
    ("state", "holds"),
    [
        (lambda m, *v: m.sum(v, 7), lambda *v: sum(v) == 7),
        (
            lambda m, *v: [m.add(abs(p - q) > 1) for p, q in combinations(v, 2)],
            lambda a, b, c: a + 1 < b < c - 1,
        ),
        (lambda m, *v: m.require(lambda *w: sum(w) % 2, v), lambda *v: sum(v) % 2),
        (lambda m, *v: m.table(v, permutations([0, 2, 3])), lambda *v: v == (0, 2, 3)),
        (lambda m, *v: [m.require(lambda w: w and 6 // w, [each]) for each in v], lambda *v: all(v)),
        (with_prices, lambda *v: sum([5, 3, 8, 1, 9, 2][each] for each in v) <= 10),
    ],
)
def test_variables_that_are_interchangeable(solver, state, holds):
    expected = [values for values in combinations(range(6), 3) if holds(*values)]
    assert sorted(solve(with_three(state))) == expected and solver(with_three(state))[0] in expected


def test_deduce_refuses_slips_too():
    check_refused(deduce, alone, "model.add")


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (lambda model, x, y: model.sum({0: x, 1: y}, equals=1), "dict"),
        (lambda model, x, y: model.variable("z", range(3)), "values come first"),
        (lambda model, x, y: model.circuit([model.variable([1, 2, 3]) for _ in "abc"]), "indices from 0"),
        (lambda model, x, y: model.table([x, y], [("0", "1"), ("1", "2")]), "is never '1'"),
    ],
)
def test_arguments_of_the_wrong_kind(solver, state, message):
    check_refused(solver, state, message)
